"""Reading a form that changes the log, and handling it so that its note is never lost and it never counts twice."""

import hmac
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response

from guard.audit.reviews import Reviews
from guard.errors import ReviewError
from guard.server.review.access import Notice, Session
from guard.server.review.editing import edit_of


async def read_fields(request: Request) -> dict[str, str]:
    """A form's fields, with plain line ends."""
    async with request.form(max_files=0) as form:
        return {name: str(value).replace("\r\n", "\n") for name, value in form.items()}


async def _own_fields(request: Request) -> dict[str, str]:
    fields = await read_fields(request)
    session: Session = request.state.session
    if not hmac.compare_digest(fields.get("csrf", "").encode(), session.csrf.encode()):
        if note_of(fields):
            session.unsaved[request.url.path] = {"note": fields["note"]}
        raise HTTPException(403, "This form is not from your session, so nothing was changed. Open the page again.")
    return fields


def _reviews(request: Request) -> Reviews:
    reviews: Reviews = request.app.state.reviews
    return reviews


OwnForm = Annotated[dict[str, str], Depends(_own_fields)]
"""The fields of a form that this session's own page sent."""
StoreReviews = Annotated[Reviews, Depends(_reviews)]


def note_of(form: dict[str, str]) -> str:
    """The reviewer's note in a form."""
    return form.get("note", "").strip()


def reason_of(form: dict[str, str]) -> str:
    """The reason for the agent in a form."""
    return form.get("reason", "").strip()


def note_with_unused(form: dict[str, str], *, reason: bool, edit: bool) -> str:
    """The note, followed by the reason or the edit that was typed and that the verdict has no use for."""
    parts = [note_of(form)]
    if reason and reason_of(form):
        parts.append(f"A reason that was not sent to the agent: {reason_of(form)}")
    if edit and edit_of(form):
        parts.append(f"An edit that was not used: {edit_of(form)}")
    return "\n\n".join(part for part in parts if part)


def handle_once(request: Request, form: dict[str, str], handle: Callable[[], Response]) -> Response:
    """Handle a form, or repeat the reply if this very form was just handled, as after a double Enter.

    The form counts as unsaved until `handle` calls `announce`.
    """
    session: Session = request.state.session
    sent = (request.url.path, form)
    with session.lock:
        if session.last_form and session.last_form[0] == sent:
            _, reply, session.notice = session.last_form
            return reply
        session.unsaved[request.url.path] = form
        reply = handle()
        if request.url.path not in session.unsaved:
            session.last_form = (sent, reply, session.notice)
    return reply


def announce(request: Request, text: str, case_id: str | None = None) -> None:
    """Say on the next page what this form did. Call it only once its note is in the log."""
    session: Session = request.state.session
    session.unsaved.pop(request.url.path, None)
    session.notice = Notice(text, request.url.path, case_id)


def keep_note(request: Request, case_or_call_id: str, form: dict[str, str]) -> None:
    """Log all that was typed in a form that came too late, since someone else had acted first."""
    note = note_with_unused(form, reason=True, edit=True)
    if note:
        try:
            _reviews(request).add_note(case_or_call_id, request.state.session.reviewer, note)
        except ReviewError:
            # The record was purged, so the note stays unsaved and on the page.
            return
        announce(request, "Your note was saved all the same.")
