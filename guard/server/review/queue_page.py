"""The lists of cases: filtering them, finding one thing by its id, and dismissing released cases together."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from guard.audit.chain import CaseState
from guard.audit.conversations import find_by_id
from guard.audit.reviews import Reviews
from guard.server.review.forms import OwnForm, StoreReviews, announce, handle_once, note_of
from guard.server.review.list_address import CurrentList, ListAddress
from guard.server.review.rendering import render

PAGE_SIZE = 25
MAX_DISMISSED = 1000

router = APIRouter()


@router.get("/")
def queue_page(request: Request, reviews: StoreReviews, listing: CurrentList) -> Response:
    """One page of one list."""
    shown_at = datetime.now(UTC)
    offset = (listing.page - 1) * PAGE_SIZE
    cases = reviews.summaries(listing.state, listing.where, limit=PAGE_SIZE, offset=offset)
    is_whole_list = offset == 0 and len(cases) < PAGE_SIZE
    total = len(cases) if is_whole_list else reviews.count(listing.state, listing.where)
    reviewer = request.state.session.reviewer
    request.app.state.presence.move(reviewer, None)
    return render(
        request,
        "queue.html",
        listing=listing,
        cases=cases,
        total=total,
        pages=-(-total // PAGE_SIZE),
        states=get_args(CaseState),
        choices=reviews.filter_values(),
        open_by=request.app.state.presence.others(reviewer),
        unknown=reviews.count_unknown(),
        shown_at=shown_at,
        max_dismissed=MAX_DISMISSED,
    )


@router.post("/")
def dismiss(request: Request, reviews: StoreReviews, listing: CurrentList, form: OwnForm) -> Response:
    """Dismiss the ticked cases, or all released cases of the list."""

    def handle() -> Response:
        chosen = _to_dismiss(reviews, listing, form)
        dismissed = reviews.dismiss(chosen, request.state.session.reviewer, note=note_of(form))
        if not dismissed:
            raise HTTPException(409, "No released case that is still pending was chosen, so nothing was changed.")
        left = len(chosen) - len(dismissed)
        rest = f" Left as they were, since they are held or decided: {left:,}." if left else ""
        announce(request, f"Cases dismissed: {len(dismissed):,}.{rest}")
        return RedirectResponse(f"/{listing.query()}", 303)

    return handle_once(request, form, handle)


@router.get("/find")
def find(request: Request, id: str = "") -> Response:
    """Go to the case, record, call or conversation with this id."""
    case_id, record_id = find_by_id(request.app.state.store, id.strip())
    if case_id:
        return RedirectResponse(f"/cases/{case_id}", 303)
    if record_id:
        return RedirectResponse(f"/conversations/{record_id}#{record_id}", 303)
    raise HTTPException(404, f"No case, record, call or conversation has the id “{id}”. It must be given whole.")


def _to_dismiss(reviews: Reviews, listing: ListAddress, form: dict[str, str]) -> list[str]:
    if form.get("dismiss") != "all":
        return [name.removeprefix("case:") for name in form if name.startswith("case:")]
    try:
        shown_at = datetime.fromisoformat(form.get("shown_at", "")).replace(tzinfo=UTC)
    except ValueError:
        raise HTTPException(400, "The form does not say when its list was shown. Open the list again.") from None
    # A case that arrived after the list was shown is one that the reviewer knows nothing about.
    until = min(shown_at, listing.where.until or shown_at)
    released = replace(listing.where, held=False, until=until)
    return [] if listing.kind == "held" else reviews.case_ids("pending", released, limit=MAX_DISMISSED)
