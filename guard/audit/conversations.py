"""A conversation as the log has it: each record's new messages, its answer and calls, and what became of them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from sqlalchemy import Connection, null, select

from guard.audit.approval_state import item_rules, redacted_checks
from guard.audit.cases import rows_of_records, steps_concerning
from guard.audit.chain import key_text
from guard.audit.corrections import corrected_response, corrections_in
from guard.audit.item_status import ItemStatus, RecordRows, Stage, answer_status
from guard.audit.outlines import MessageJson, Outline, read_messages, read_outlines
from guard.audit.schema import cases, entries, items, labels
from guard.audit.store import Filter, Store
from guard.audit.stored import Step
from guard.errors import ReviewError
from guard.evidence import Action, Message, Response, RuleMatch, ToolCall

TURNS_AT_ONCE = 250
# Text that is held and has no case of its own belongs to a direct call, and goes to nobody.
_STAGES_WITHOUT_CASE: dict[Action, Stage] = {"block": "blocked", "hold": "cancelled"}


@dataclass(frozen=True)
class ItemReport:
    """What the policy decided about a call or an answer, what people did, and where it stands."""

    action: Action
    rules: Sequence[RuleMatch]
    status: ItemStatus
    case_ids: Sequence[str]
    history: Sequence[Step]
    """What people did about it, and later looks by a policy."""
    call: ToolCall | None = None
    """With a reviewer's correction. None for an answer."""
    uncorrected: ToolCall | None = None
    """The call as it was first decided, if it was corrected."""


@dataclass(frozen=True)
class LoggedTurn:
    """One record of a conversation."""

    record: Outline
    messages: dict[int, Message]
    """Those that the record before it lacked, by their index in this record's request."""
    answer: ItemReport | None
    """None once purged."""
    calls: Sequence[ItemReport]
    response: Response | None = None
    """With reviewers' corrections, which `record.response` lacks."""
    redacted: Sequence[str] = ()
    """The checks whose findings the caller's copy of the text is without."""


@dataclass(frozen=True)
class LoggedConversation:
    """Up to `TURNS_AT_ONCE` consecutive records with one conversation id. A record with none stands alone."""

    id: str | None
    turns: Sequence[LoggedTurn]
    skipped: int
    """How many records come before these."""
    total: int
    earlier: str | None
    """The id of the record before these, like `later` after them."""
    later: str | None


def read_conversation(store: Store, record_id: str) -> LoggedConversation:
    """The stretch of its conversation in which a record stands."""
    with store.database.read() as connection:
        ids = _record_ids(connection, record_id)
        start = ids.index(record_id) // TURNS_AT_ONCE * TURNS_AT_ONCE
        end = start + TURNS_AT_ONCE
        earlier = ids[start - 1] if start else None
        outlines = read_outlines(connection, ids[max(0, start - 1) : end])
        messages = _new_messages(connection, list(outlines.values()))
        rows = rows_of_records(connection, {outline.id: outline.steps for outline in outlines.values()})
    turns = [_turn(outline, rows[outline.id], messages[outline.id]) for outline in outlines.values()]
    requests = [outline.request for outline in outlines.values() if outline.request]
    return LoggedConversation(
        id=requests[0]["conversation_id"] if requests else None,
        turns=turns[1:] if earlier else turns,
        skipped=start,
        total=len(ids),
        earlier=earlier,
        later=ids[end] if end < len(ids) else None,
    )


def call_reports(store: Store, call_ids: Sequence[str]) -> dict[str, ItemReport]:
    """What the log knows about the calls with these ids, such as those in a record's earlier messages."""
    owners = select(items.c.record_id).where(items.c.id.in_([key_text(call_id) for call_id in call_ids])).distinct()
    with store.database.read() as connection:
        outlines = read_outlines(connection, connection.scalars(owners).all())
        rows = rows_of_records(connection, {outline.id: outline.steps for outline in outlines.values()})
    reports = (report for outline in outlines.values() for report in _turn(outline, rows[outline.id], {}).calls)
    return {report.call.id: report for report in reports if report.call}


def find_by_id(store: Store, any_id: str) -> tuple[str | None, str | None]:
    """The case and the record that a case's, call's, record's or conversation's id leads to, where there are any."""
    key = key_text(any_id)
    of_case = select(cases.c.id, cases.c.record_id).where(cases.c.id == key)
    of_call = select(items.c.case_id, items.c.record_id).where(items.c.id == key)
    of_record = select(null(), entries.c.subject).where(entries.c.subject == key)
    with store.database.read() as connection:
        for query in (of_case, of_call, of_record):
            found = connection.execute(query).first()
            if found:
                return found[0], found[1]
    latest = next(store.records(Filter(conversation=any_id), newest_first=True, limit=1), None)
    return None, latest.id if latest else None


def _record_ids(connection: Connection, record_id: str) -> list[str]:
    outline = read_outlines(connection, [key_text(record_id)]).get(record_id)
    if outline is None:
        raise ReviewError(f"There is no record {record_id!r} in this store. See: guard log list")
    pseudonym = dict(outline.labels).get("conversation")
    if pseudonym is None:
        return [record_id]
    query = select(entries.c.subject).select_from(labels).join(entries, entries.c.seq == labels.c.seq)
    query = query.where(labels.c.facet == "conversation", labels.c.value == pseudonym, entries.c.kind == "decision")
    return list(connection.scalars(query.order_by(labels.c.seq)))


def _new_messages(connection: Connection, outlines: Sequence[Outline]) -> dict[str, dict[int, Message]]:
    found: dict[str, dict[int, Message]] = {}
    before: list[MessageJson] = []
    for record_id, now in read_messages(connection, outlines).items():
        found[record_id] = {index: Message.model_validate(now[index]) for index in _added(before, now)}
        before = now or before
    return found


def _added(before: list[MessageJson], now: list[MessageJson]) -> list[int]:
    """The positions of the messages in `now` that `before` lacks. A caller may drop or rewrite earlier ones."""
    if now[: len(before)] == before:
        return list(range(len(before), len(now)))
    matcher = SequenceMatcher(None, list(map(json.dumps, before)), list(map(json.dumps, now)), autojunk=False)
    changed = [
        index for kind, *_, start, end in matcher.get_opcodes() if kind != "equal" for index in range(start, end)
    ]
    # What follows the newest answer is new, even where it repeats earlier words such as "yes".
    newest = max((index for index in changed if now[index]["role"] == "assistant"), default=len(now))
    return sorted({*changed, *range(newest, len(now))})


def _turn(outline: Outline, rows: RecordRows, messages: dict[int, Message]) -> LoggedTurn:
    decision, response = outline.decision, outline.response
    if decision is None or response is None:
        return LoggedTurn(outline, messages, None, ())

    def report(item_id: str, action: Action, call: ToolCall | None, first: ToolCall | None) -> ItemReport:
        case_ids = [case.id for case in rows.cases if case.item_id == item_id]
        rules = () if action == "allow" else item_rules(item_id, decision)
        if call is None and not case_ids:
            return ItemReport(action, rules, answer_status(_STAGES_WITHOUT_CASE.get(action, "delivered")), (), ())
        history = steps_concerning(outline.steps, item_id, case_ids)
        status = rows.status(rows.item(item_id))
        return ItemReport(action, rules, status, case_ids, history, call, first if status.corrected_by else None)

    present = corrected_response(response, corrections_in(outline.steps))
    decided = zip(decision.calls, present.tool_calls, response.tool_calls, strict=True)
    calls = [report(verdict.call_id, verdict.action, call, first) for verdict, call, first in decided]
    answer = report(outline.id, decision.text_action, None, None)
    return LoggedTurn(outline, messages, answer, calls, present, redacted_checks(decision, outline.steps))
