"""One case and its form. The rules about who may decide what, and when, are those of `guard.audit.reviews`."""

from collections.abc import Sequence
from typing import cast, get_args

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from guard.audit.conversations import call_reports
from guard.audit.invisible import visible
from guard.audit.reviews import Case, Outcome, Reviews, UnseenHolds
from guard.audit.store import Store
from guard.audit.value_sources import sources_of, why_untraced
from guard.errors import ReviewError
from guard.evidence import RuleMatch
from guard.server.review.editing import correction_of, edit_field, edit_of
from guard.server.review.forms import (
    OwnForm,
    StoreReviews,
    announce,
    handle_once,
    keep_note,
    note_of,
    note_with_unused,
    reason_of,
)
from guard.server.review.list_address import CurrentList, ListAddress
from guard.server.review.marking import add_source_marks, signal_marks
from guard.server.review.rendering import render, without_garbage_collection
from guard.server.review.transcript import history_of

_LOOK_AHEAD = 100
_VERDICTS = ("approve", "reject", "revoke", "note", *get_args(Outcome))

router = APIRouter()


@router.get("/cases/{review_id}")
def case_page(
    request: Request, reviews: StoreReviews, listing: CurrentList, review_id: str, reveal: bool = False
) -> Response:
    """Show a case. Masking can hide the very value that is to be judged, so `reveal` shows what is held as it is."""
    return _show(request, reviews, listing, review_id, reveal=reveal)


@router.get("/cases/{review_id}/next")
def skip(request: Request, reviews: StoreReviews, listing: CurrentList, review_id: str) -> Response:
    """Go on to the next case of the list."""
    return _go_on(request, listing, _following(reviews, listing, review_id))


@router.post("/cases/{review_id}/open")
def still_open(request: Request, reviews: StoreReviews, review_id: str, form: OwnForm) -> Response:
    """Hear from a page that is still open, and tell it what others have done meanwhile."""
    case = reviews.case(review_id)
    request.app.state.presence.report(request.state.session.reviewer, case.id)
    if case.state != form.get("state"):
        by = f" ({case.verdict} by {case.reviewer})" if case.verdict else ""
        return PlainTextResponse(visible(f"This case has changed{by}. Reload to see it; your note is kept."))
    return PlainTextResponse(visible(_company(request, case)))


@router.post("/cases/{review_id}")
def decide(request: Request, reviews: StoreReviews, listing: CurrentList, review_id: str, form: OwnForm) -> Response:
    """Take a verdict, an outcome or a note; or keep the form while credentials are shown or masked again."""

    def handle() -> Response:
        here = f"/cases/{reviews.case(review_id).id}"
        if "reveal" in form:
            query = listing.query()
            flag = ("&" if query else "?") + "reveal=true" if form["reveal"] == "true" else ""
            return RedirectResponse(here + query + flag, 303)
        if form.get("verdict") not in _VERDICTS:
            raise HTTPException(400, "Choose Approve or Reject. Nothing was changed.")
        # A verdict moves the case, so its place in the list is taken first.
        following = _following(reviews, listing, review_id)
        try:
            done = _apply(request.app.state.store, reviews, review_id, request.state.session.reviewer, form)
        except ReviewError as error:
            if form["verdict"] != "approve" or reviews.case(review_id).state != "pending":
                keep_note(request, review_id, form)
            holds = error.rules if isinstance(error, UnseenHolds) else ()
            return _show(request, reviews, listing, review_id, status=409, problem=str(error), new_holds=holds)
        if form["verdict"] == "note":
            announce(request, done)
            return RedirectResponse(here + listing.query(), 303)
        announce(request, done, review_id)
        return _go_on(request, listing, following)

    return handle_once(request, form, handle)


@without_garbage_collection()
def _show(
    request: Request,
    reviews: Reviews,
    listing: ListAddress,
    review_id: str,
    *,
    reveal: bool = False,
    status: int = 200,
    problem: str = "",
    new_holds: Sequence[RuleMatch] = (),
) -> Response:
    case = reviews.case(review_id)
    evidence = case.record.evidence
    exact = reviews.unmasked(review_id) if reveal and evidence else None
    if reveal and not exact:
        problem = "Nothing here is held any more, so only the masked copy is left."
    request.app.state.presence.move(request.state.session.reviewer, case.id)
    marks = signal_marks(evidence.signals if evidence else None)
    sources = sources_of(evidence, case.call.id if case.call else None) if evidence else []
    add_source_marks(marks, sources)
    messages = evidence.request.messages if evidence and evidence.request else ()
    calls = evidence.response.tool_calls if evidence else ()
    response = exact or case.response
    is_editable = case.state == "pending" and case.held and case.status.stage == "held"
    return render(
        request,
        "case.html",
        status,
        problem,
        case=case,
        listing=listing,
        exact=exact,
        sources=sources,
        untraced=why_untraced(evidence) if evidence else "",
        response=response,
        is_editable=is_editable,
        editor=edit_field(case, response) if is_editable and response else None,
        new_holds=new_holds,
        answer_marks=marks[None],
        rows=history_of(request.app.state.store, messages, marks),
        reports=call_reports(request.app.state.store, [call.id for call in calls]),
        company=_company(request, case),
    )


def _company(request: Request, case: Case) -> str:
    names = request.app.state.presence.others(request.state.session.reviewer).get(case.id)
    return f"Also open by {', '.join(names)}." if names else ""


def _following(reviews: Reviews, listing: ListAddress, review_id: str) -> list[str]:
    return reviews.case_ids(listing.state, listing.where, after=review_id, limit=_LOOK_AHEAD)


def _go_on(request: Request, listing: ListAddress, following: list[str]) -> Response:
    """The next case that nobody else has open, or at the end of the list the list itself."""
    free = request.app.state.presence.take_first_free(request.state.session.reviewer, following)
    return RedirectResponse((f"/cases/{free}" if free else "/") + listing.query(), 303)


def _apply(store: Store, reviews: Reviews, review_id: str, reviewer: str, form: dict[str, str]) -> str:
    """Take the step that the form asks for, and say what was done."""
    verdict, note = form["verdict"], note_of(form)
    if verdict == "note":
        reviews.add_note(review_id, reviewer, note)
        return "Your note was saved."
    if verdict in get_args(Outcome):
        reviews.settle(review_id, reviewer, cast(Outcome, verdict), note=note)
        return f"Settled the call: {verdict}."
    if verdict == "revoke":
        case = reviews.revoke(review_id, reviewer, note=note)
    else:
        case = _give_verdict(store, reviews, review_id, reviewer, form)
        for position, suspect in enumerate(case.suspects):
            if f"clear:{position}" in form:
                reviews.clear(review_id, reviewer, suspect)
    about = "the answer" if case.tool is None else f"the call to {case.tool}"
    with_edit = " with your edit" if verdict == "approve" and edit_of(form) is not None else ""
    return f"Recorded your decision on {about}: {case.verdict}{with_edit}."


def _give_verdict(store: Store, reviews: Reviews, review_id: str, reviewer: str, form: dict[str, str]) -> Case:
    if form["verdict"] == "reject":
        note = note_with_unused(form, reason=False, edit=True)
        return reviews.reject(review_id, reviewer, note=note, marks=_marks(form), reason=reason_of(form))
    return reviews.approve(
        review_id,
        reviewer,
        note=note_with_unused(form, reason=True, edit=False),
        marks=_marks(form),
        correction=correction_of(store, reviews.case(review_id), form),
        accept=[name.removeprefix("accept:") for name in form if name.startswith("accept:")],
    )


def _marks(form: dict[str, str]) -> dict[str, bool]:
    return {
        name.removeprefix("mark:"): value == "right"
        for name, value in form.items()
        if name.startswith("mark:") and value in ("right", "wrong")
    }
