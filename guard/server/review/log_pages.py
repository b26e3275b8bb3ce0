"""The pages about the log beyond one case: a conversation, the calls with no outcome, and the overview."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, cast, get_args

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from guard.audit.conversations import read_conversation
from guard.audit.overview import overview
from guard.audit.reviews import Outcome
from guard.audit.store import Store
from guard.errors import ReviewError
from guard.server.review.forms import OwnForm, StoreReviews, announce, handle_once, keep_note, note_of
from guard.server.review.queue_page import PAGE_SIZE
from guard.server.review.rendering import render, without_garbage_collection
from guard.server.review.transcript import transcript_of

router = APIRouter()


@router.get("/conversations/{record_id}")
@without_garbage_collection()
def conversation_page(request: Request, record_id: str) -> Response:
    """The conversation of a record, turn by turn."""
    store = request.app.state.store
    conversation = read_conversation(store, record_id)
    rows = transcript_of(store, conversation.turns)
    return render(request, "conversation.html", conversation=conversation, rows=rows)


@router.get("/calls")
def calls_page(request: Request, reviews: StoreReviews, page: Annotated[int, Query(ge=1, le=10**6)] = 1) -> Response:
    """The calls that were started and have no outcome."""
    total = reviews.count_unknown()
    claims = reviews.unknown(PAGE_SIZE, (page - 1) * PAGE_SIZE)
    store = _store_option(request.app.state.store)
    return render(
        request, "calls.html", claims=claims, total=total, page=page, pages=-(-total // PAGE_SIZE), store=store
    )


@router.get("/calls/{call_id}")
def back_to_calls(call_id: str) -> Response:
    """Where signing in leads after a call's form was sent with no session."""
    return RedirectResponse("/calls", 303)


@router.post("/calls/{call_id}")
def settle(request: Request, reviews: StoreReviews, call_id: str, form: OwnForm) -> Response:
    """Take a person's word for what became of a call."""

    def handle() -> Response:
        outcome = form.get("verdict")
        if outcome not in get_args(Outcome):
            raise HTTPException(400, "Choose what became of the call. Nothing was changed.")
        try:
            reviews.settle(call_id, request.state.session.reviewer, cast(Outcome, outcome), note=note_of(form))
        except ReviewError:
            keep_note(request, call_id, form)
            problem = "That call has an outcome by now, so it was not settled."
            return render(request, "problem.html", 409, problem)
        announce(request, f"Settled the call: {outcome}.")
        return RedirectResponse("/calls", 303)

    return handle_once(request, form, handle)


@router.get("/overview")
def overview_page(request: Request, days: Annotated[int, Query(ge=0, le=3650)] = 7) -> Response:
    """The figures of the last `days` days, or with 0 of all time."""
    now = datetime.now(UTC)
    since = now - timedelta(days) if days else None
    figures = overview(request.app.state.store, since)
    # Every date that the period touches has a bar, so that the bars add up to the total and a quiet day is a gap.
    dates = [(since or now).date(), now.date(), *figures.days]
    series = [min(dates) + timedelta(offset) for offset in range((max(dates) - min(dates)).days + 1)]
    return render(request, "overview.html", figures=figures, days=days, series=series)


def _store_option(store: Store) -> str | None:
    """What a shell needs as --store. A server's URL in GUARD_STORE is better left there, with its password."""
    if store.database.file:
        return str(store.database.file)
    return None if store.is_default else store.url
