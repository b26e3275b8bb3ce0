"""The pages and their forms. The rules about who may decide what, and when, are those of `guard.audit.reviews`."""

import hmac
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from guard.audit.chain import CaseState
from guard.audit.overview import overview
from guard.audit.reviews import Case, Reviews
from guard.errors import GuardError, ReviewError
from guard.evidence import Passage
from guard.server.review.access import SESSION_SECONDS
from guard.server.review.rendering import render

PAGE_SIZE = 25
_LOOK_AHEAD = 200

router = APIRouter()


async def _fields(request: Request) -> dict[str, str]:
    async with request.form(max_files=0) as form:
        return {name: str(value) for name, value in form.items()}


async def _own_fields(request: Request) -> dict[str, str]:
    fields = await _fields(request)
    if not hmac.compare_digest(fields.get("csrf", "").encode(), request.state.session.csrf.encode()):
        raise HTTPException(403, "This form is not from your session, so nothing was changed. Reload the page.")
    return fields


def _reviews(request: Request) -> Reviews:
    reviews: Reviews = request.app.state.reviews
    return reviews


OwnForm = Annotated[dict[str, str], Depends(_own_fields)]
Queue = Annotated[Reviews, Depends(_reviews)]


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in.html")


@router.post("/sign-in")
def sign_in(request: Request, form: Annotated[dict[str, str], Depends(_fields)]) -> Response:
    # People paste the whole link as often as the token.
    cookie = request.app.state.reviewers.sign_in(form.get("token", "").rpartition("#")[2])
    if cookie is None:
        return render(request, "sign_in.html", 401, problem="That is not a reviewer's token.")
    wanted = form.get("next", "")
    response = RedirectResponse(wanted if re.fullmatch(r"/cases/\w+|/overview", wanted) else "/", 303)
    response.set_cookie(
        request.state.cookie, cookie, SESSION_SECONDS, httponly=True, samesite="lax", secure=request.state.secure
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request, form: OwnForm) -> Response:
    request.app.state.reviewers.sign_out(request.cookies[request.state.cookie])
    return RedirectResponse("/sign-in", 303)


@router.get("/")
def queue_page(
    request: Request, reviews: Queue, state: CaseState = "pending", page: Annotated[int, Query(ge=1, le=10**6)] = 1
) -> Response:
    cases = reviews.queue(state=state, limit=PAGE_SIZE, offset=(page - 1) * PAGE_SIZE)
    total = reviews.count(state)
    more = page * PAGE_SIZE < total
    states = get_args(CaseState)
    return render(request, "queue.html", cases=cases, total=total, state=state, states=states, page=page, more=more)


@router.get("/overview")
def overview_page(request: Request, reviews: Queue, days: Annotated[int, Query(ge=0, le=3650)] = 7) -> Response:
    figures = overview(request.app.state.store, datetime.now(UTC) - timedelta(days) if days else None)
    return render(request, "overview.html", figures=figures, days=days, unknown=reviews.unknown())


@router.get("/cases/{review_id}")
def case_page(request: Request, reviews: Queue, review_id: str, reveal: bool = False) -> Response:
    """Masking can hide the very value that is to be judged, so a reviewer can ask for what is held as it is."""
    exact = reviews.unmasked(review_id) if reveal else None
    problem = "Nothing here is held any more, so only the masked copy is left." if reveal and not exact else ""
    return render(request, "case.html", case=reviews.case(review_id), exact=exact, form={}, problem=problem)


@router.get("/cases/{review_id}/next")
def skip(reviews: Queue, review_id: str) -> Response:
    ids: list[str] = []
    while len(ids) < _LOOK_AHEAD and review_id not in ids[:-1]:
        if not (cases := reviews.queue(limit=PAGE_SIZE, offset=len(ids))):
            break
        ids += [case.id for case in cases]
    later = ids[ids.index(review_id) + 1 :] if review_id in ids else ids
    return RedirectResponse(f"/cases/{later[0]}" if later else "/", 303)


@router.post("/cases/{review_id}")
def decide(request: Request, reviews: Queue, review_id: str, form: OwnForm) -> Response:
    session = request.state.session
    try:
        case = _apply(reviews, review_id, session.reviewer, form)
    except GuardError as error:
        status = 409 if isinstance(error, ReviewError) else 503
        case = reviews.case(review_id)
        return render(request, "case.html", status, case=case, exact=None, form=form, problem=str(error))
    subject = f"the call to {case.tool}" if case.tool is not None else "the answer"
    session.notice = (f"Recorded your decision on {subject}: {case.state}.", case.id)
    for passage in _passages_to_clear(case, form):
        reviews.clear(review_id, session.reviewer, passage)
    following = reviews.queue(limit=1)
    return RedirectResponse(f"/cases/{following[0].id}" if following else "/", 303)


def _apply(reviews: Reviews, review_id: str, reviewer: str, form: dict[str, str]) -> Case:
    verdict, note = form.get("verdict"), form.get("note", "").replace("\r\n", "\n").strip()
    if verdict == "revoke":
        return reviews.revoke(review_id, reviewer, note=note)
    if verdict not in ("approve", "reject"):
        raise HTTPException(400, "Choose Approve or Reject. Nothing was changed.")
    marks = {
        name.removeprefix("mark:"): value == "right"
        for name, value in form.items()
        if name.startswith("mark:") and value in ("right", "wrong")
    }
    return (reviews.approve if verdict == "approve" else reviews.reject)(review_id, reviewer, note=note, marks=marks)


def _passages_to_clear(case: Case, form: dict[str, str]) -> list[Passage]:
    signals = case.record.evidence and case.record.evidence.signals
    suspects = signals.injection.suspects if signals else ()
    return [suspect for position, suspect in enumerate(suspects) if f"clear:{position}" in form]
