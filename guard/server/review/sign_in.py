"""Signing in and out. Signing in leads back to the page that was asked for, with the note that was being sent."""

import re
from typing import Annotated
from urllib.parse import parse_qsl, quote, urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from guard.server.review.access import SESSION_SECONDS, Reviewers
from guard.server.review.forms import OwnForm, note_of, read_fields
from guard.server.review.rendering import render

_OWN_PAGE = re.compile(r"/(overview|calls|(calls|cases|conversations)/[\w-]+)?(\?[!-~]*)?", re.ASCII)
_RETURN_SECONDS = 3600

router = APIRouter()


async def ask_to_sign_in(request: Request) -> Response:
    """The reply to a request with no session."""
    wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    response: Response
    if request.method == "GET":
        response = RedirectResponse(f"/sign-in?next={quote(wanted)}", 303)
    else:
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        problem = "You are not signed in, so nothing was changed. Sign in, and you are back where you were."
        response = render(request, "sign_in.html", 401, problem=problem, wanted=wanted, note=note_of(form))
    # A sign-in link replaces the address, and may open in another tab, so a cookie remembers the way back.
    if wanted != "/" and _OWN_PAGE.fullmatch(wanted):
        _set_cookie(request, response, f"{request.state.cookie}_next", wanted, _RETURN_SECONDS)
    return response


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    """The form that takes a token."""
    wanted = request.query_params.get("next") or request.cookies.get(f"{request.state.cookie}_next", "")
    return render(request, "sign_in.html", wanted=wanted, note="")


@router.post("/sign-in")
def sign_in(request: Request, form: Annotated[dict[str, str], Depends(read_fields)]) -> Response:
    """Exchange a token for a session."""
    reviewers: Reviewers = request.app.state.reviewers
    wanted = form.get("next", "")
    wanted = wanted if _OWN_PAGE.fullmatch(wanted) else "/"
    # People paste the whole link as often as the token.
    cookie = reviewers.sign_in(form.get("token", "").rpartition("#")[2])
    if cookie is None:
        problem = "That is not a reviewer's token."
        return render(request, "sign_in.html", 401, problem=problem, wanted=wanted, note=note_of(form))
    session = reviewers.session(cookie)
    if session and note_of(form):
        session.unsaved[urlsplit(wanted).path] = {"note": note_of(form)}
    response = RedirectResponse(wanted, 303)
    _set_cookie(request, response, request.state.cookie, cookie, SESSION_SECONDS)
    response.delete_cookie(f"{request.state.cookie}_next", secure=request.state.secure)
    return response


@router.post("/sign-out")
def sign_out(request: Request, form: OwnForm) -> Response:
    """End the session."""
    request.app.state.presence.move(request.state.session.reviewer, None)
    request.app.state.reviewers.sign_out(request.cookies[request.state.cookie])
    return RedirectResponse("/sign-in", 303)


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=request.state.secure)
