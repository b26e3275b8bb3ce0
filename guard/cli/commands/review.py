"""guard review list|show|approve|reject|revoke|dismiss|note|clear|settle|stats|serve"""

import shlex
from datetime import UTC, datetime
from typing import Annotated

import typer
from rich.text import Text

from guard.audit.chain import CaseState
from guard.audit.overview import overview
from guard.audit.reviews import Case, CaseFilter, Outcome, Reviews, UnseenHolds
from guard.audit.wording import duration, settle_commands
from guard.cli.audit_options import TIME_HELP, LimitOption, ReviewerOption, moment, open_store, person
from guard.cli.findings import source_lines
from guard.cli.records import (
    call_text,
    command,
    one_line,
    plain,
    record_lines,
    rule_text,
    show_lines,
    show_table,
    summary,
)
from guard.cli.review_page import serve
from guard.cli.terminal import JsonOption, StoreOption, print_json, printable
from guard.errors import InputError

app = typer.Typer(name="review", help="Work through the review queue.", no_args_is_help=True)
app.command()(serve)

Note = Annotated[str, typer.Option("--note", help="Why. It is kept in the log, and the agent never sees it.")]
Right = Annotated[list[str] | None, typer.Option("--right", metavar="SIGNAL", help="Mark a signal as right.")]
Wrong = Annotated[list[str] | None, typer.Option("--wrong", metavar="SIGNAL", help="Mark a signal as wrong.")]


@app.command("list")
def list_cases(
    state: Annotated[CaseState, typer.Option(case_sensitive=False)] = "pending",
    rule: Annotated[str | None, typer.Option(help="A rule that opened the case.")] = None,
    signal: Annotated[str | None, typer.Option(help="A signal that flagged its record.")] = None,
    tool: Annotated[str | None, typer.Option(help="The tool that it is about.")] = None,
    conversation: Annotated[str | None, typer.Option(help="The caller's conversation id.")] = None,
    held: Annotated[bool | None, typer.Option("--held/--released", help="Only cases of this kind.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=TIME_HELP)] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only cases opened before this time.")] = None,
    limit: LimitOption = 20,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """The queue: held cases first, then by risk."""
    reviews = Reviews(open_store(store))
    given = CaseFilter(rule, signal, tool, conversation, held, moment(since), moment(until))
    where = None if given == CaseFilter() else given
    cases = reviews.queue(state=state, where=where, limit=limit)
    if as_json:
        print_json([case.model_dump(mode="json") for case in cases])
        return
    if cases:
        show_table(["Case", "Now", "Risk", "Age", "Rules", "About"], map(_row, cases))
        print(f"Showing {len(cases)} of {reviews.count(state, where):,} {state}.")
    else:
        print(f"No {state} case matches." if where else f"No case is {state}.")
    for claim in reviews.unknown(limit):
        about = one_line(call_text(claim.call) if claim.call else str(claim.tool), 80)
        print(f"Outcome unknown for {about}. If it is not still running, settle it with one of:")
        for line in settle_commands(claim.call_id, store):
            print(" ", printable(line))


@app.command()
def show(
    review_id: str,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show what is held with its credentials unmasked.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """One case, with its whole record."""
    reviews = Reviews(open_store(store))
    case = reviews.case(review_id)
    exact = reviews.unmasked(review_id) if reveal else None
    if reveal and exact is None:
        raise InputError(f"Nothing in case {review_id} is held any more, so only the masked copy is left.")
    if exact and case.call:
        case = case.model_copy(update={"call": next(call for call in exact.tool_calls if call.id == case.call.id)})
    if as_json:
        print_json(case.model_dump(mode="json") | ({"unmasked_text": exact.text} if exact else {}))
        return
    corrected = f", as corrected by {case.status.corrected_by}" if case.status.corrected_by else ""
    lines = [("Case", plain(f"{case.id}: {case.state}")), ("Now", plain(case.status.label + corrected))]
    lines.append(("About", plain(call_text(case.call) if case.call else case.tool or "the answer")))
    if case.response and not case.call and not exact:
        lines.append(("", plain(case.response.text)))
    if exact and not case.call:
        lines.append(("Unmasked", plain(exact.text)))
    elif not exact and case.held and case.state == "pending" and "response" in case.record.masked:
        lines.append(("Unmask", command(f"guard review show {case.id} --reveal", store)))
    lines += [("Because", rule_text(rule)) for rule in case.rules]
    if case.record.evidence:
        if case.corrections:
            lines.append(("", Text("These are the values from before the correction:", "dim")))
        lines += source_lines(case.record.evidence, case.call.id if case.call else None)
    lines += [("", Text()), *record_lines(case.record)]
    if case.state == "pending":
        lines += [(step.title(), command(f"guard review {step} {case.id}", store)) for step in ("approve", "reject")]
    show_lines(lines)


@app.command()
def approve(
    review_id: str,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Correct one argument. Repeat it.")
    ] = None,
    arguments: Annotated[str | None, typer.Option(metavar="JSON", help="Replace all of a call's arguments.")] = None,
    text: Annotated[str | None, typer.Option(help="Replace a held answer.")] = None,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Approve an edit although this rule holds it.")
    ] = None,
    note: Note = "",
    right: Right = None,
    wrong: Wrong = None,
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Release a held answer, or let a held call run once: as it is, or as you correct it."""
    log = open_store(store)
    reviews, name, marks = Reviews(log), person(reviewer), _marks(right, wrong)
    correction = None
    if changes or arguments is not None or text is not None:
        # The policy takes a while to import, and a plain approval does not need it.
        from guard.cli.edits import correction_from

        correction = correction_from(log, reviews.case(review_id), changes or [], arguments, text)
    try:
        case = reviews.approve(review_id, name, note=note, marks=marks, correction=correction, accept=accept or ())
    except UnseenHolds as unseen:
        options = shlex.join(word for rule in unseen.rules for word in ("--accept", rule.name))
        raise InputError(f"{unseen} To approve it all the same, add: {options}") from None
    _report(case, as_json)


@app.command()
def reject(
    review_id: str,
    reason: Annotated[str, typer.Option(help="What the agent is told.")] = "",
    note: Note = "",
    right: Right = None,
    wrong: Wrong = None,
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refuse an answer, or a call and those after it."""
    reviews = Reviews(open_store(store))
    _report(reviews.reject(review_id, person(reviewer), note=note, marks=_marks(right, wrong), reason=reason), as_json)


@app.command()
def revoke(
    review_id: str,
    note: Note = "",
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take back an approval that has not been used."""
    _report(Reviews(open_store(store)).revoke(review_id, person(reviewer), note=note), as_json)


@app.command()
def dismiss(
    review_ids: Annotated[list[str], typer.Argument(help="Released cases that are pending.")],
    note: Note = "",
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
) -> None:
    """Close released cases with no verdict."""
    dismissed = Reviews(open_store(store)).dismiss(review_ids, person(reviewer), note=note)
    print(f"Cases dismissed: {len(dismissed):,}.")
    left = sorted(set(review_ids) - set(dismissed))
    if left:
        raise InputError(f"These are held or already decided, so they were left as they are: {', '.join(left)}.")


@app.command("note")
def add_note(
    review_id: Annotated[str, typer.Argument(help="The case, or a call.")],
    text: str,
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
) -> None:
    """Add a note to a case, and change nothing else."""
    Reviews(open_store(store)).add_note(review_id, person(reviewer), text)
    print("The note is saved.")


@app.command()
def clear(
    review_id: str,
    suspect: Annotated[int | None, typer.Option(min=1, help="Its number under injection. Default: all.")] = None,
    note: Note = "",
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
) -> None:
    """Stop a case's flagged spans from flagging later turns of its conversation."""
    reviews = Reviews(open_store(store))
    suspects = reviews.case(review_id).suspects
    if suspect and suspect > len(suspects):
        raise InputError(f"Case {review_id} has no suspect {suspect}. See: guard review show {review_id}")
    cleared = reviews.clear(review_id, person(reviewer), suspects[suspect - 1] if suspect else None, note=note)
    print(f"Spans cleared for the rest of the conversation: {len(cleared)}. The case itself is unchanged.")


@app.command()
def settle(
    call_id: Annotated[str, typer.Argument(help="The call, or its case.")],
    outcome: Annotated[
        Outcome | None, typer.Argument(help="What happened; asked if left out. With retry, the call may run once more.")
    ] = None,
    note: Note = "",
    reviewer: ReviewerOption = None,
    store: StoreOption = None,
) -> None:
    """Say what became of a call that was started and has no outcome."""
    reviews = Reviews(open_store(store))
    chosen: Outcome = outcome or typer.prompt("What became of it (succeeded, failed or retry)")
    reviews.settle(call_id, person(reviewer), chosen, note=note)
    print(printable(f"Settled {call_id}: {chosen}."))


@app.command()
def stats(
    since: Annotated[str | None, typer.Option(metavar="TIME", help=TIME_HELP)] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Volume, escalations by rule, the queue's age, and reviewers' agreement with each signal."""
    figures = overview(open_store(store), moment(since))
    if as_json:
        print_json(figures.model_dump(mode="json"))
        return
    actions = ", ".join(f"{count:,} {action}" for action, count in figures.actions.items())
    oldest = "" if figures.oldest_seconds is None else f", the oldest for {duration(figures.oldest_seconds)}"
    lines = [("Records", f"{figures.records:,}: {actions}")]
    lines += [("Rule", f"{name}: {one.records:,} ({one.rate:.1%})") for name, one in figures.rules.items()]
    lines += [("Queue", f"{figures.pending:,} pending, {figures.held:,} of them held{oldest}")]
    lines += [("Unknown", f"{figures.unknown:,} calls with no outcome")] if figures.unknown else []
    lines += [
        ("Signal", f"{name}: marked right {one.right}, wrong {one.wrong}") for name, one in figures.agreement.items()
    ]
    show_lines((label, plain(text)) for label, text in lines)


def _marks(right: list[str] | None, wrong: list[str] | None) -> dict[str, bool]:
    both = set(right or ()) & set(wrong or ())
    if both:
        raise InputError(f"{min(both)} is marked both --right and --wrong. Keep one.")
    return dict.fromkeys(right or (), True) | dict.fromkeys(wrong or (), False)


def _report(case: Case, as_json: bool) -> None:
    if as_json:
        print_json(case.model_dump(mode="json"))
    else:
        print(printable(f"Case {case.id}: {case.state} ({case.reviewer})."))
        if case.call and case.corrections and case.state == "approved":
            print(printable(f"The call is now: {call_text(case.call)}"))


def _row(case: Case) -> list[Text]:
    return [
        plain(case.id),
        Text(case.status.label, "bold magenta" if case.status.stage == "held" else ""),
        Text(f"{case.risk:.2f}"),
        Text(duration((datetime.now(UTC) - case.opened_at).total_seconds())),
        one_line(", ".join(rule.name for rule in case.rules), 28),
        one_line(call_text(case.call) if case.call else summary(case.record)),
    ]
