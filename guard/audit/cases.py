"""Review cases and unfinished calls as people read them, and how they are put together from the store's rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, select

from guard.audit import schema
from guard.audit.approval_state import rules_of
from guard.audit.chain import TEXT, CaseRow, CaseState, ItemRow, from_micros
from guard.audit.corrections import LoggedCorrection, corrected_response, corrections_in
from guard.audit.item_status import ItemStatus, RecordRows
from guard.audit.outlines import Outline, read_outlines, read_prompts
from guard.audit.stored import Step, StoredRecord, records_of
from guard.evidence import Record, Response, RuleMatch, Suspect, ToolCall

VERDICTS = ("approved", "rejected", "revoked", "dismissed")
"""The kinds of step by which a person decides a case."""

# In the order of the classes' fields, since building many rows by position is several times faster than by name.
_ITEMS = select(*(schema.items.c[field.name] for field in fields(ItemRow)))
_CASES = select(*(schema.cases.c[field.name] for field in fields(CaseRow)))


class Case(Record):
    """A question to a person about one answer or one call."""

    id: str
    state: Literal[CaseState, "unknown", "succeeded", "failed"]
    """`unknown` is an approved call that was claimed and has no outcome: it is running, or its process died."""
    held: bool
    """False when the item was released and is only looked at afterwards."""
    status: ItemStatus
    """What has become of the answer or the call."""
    risk: float
    opened_at: datetime
    item_id: str
    """The call's id, or for an answer the record's."""
    tool: str | None
    """None for an answer."""
    call: ToolCall | None
    """As logged, with a reviewer's correction; None for an answer, and once purged. `record` has it uncorrected."""
    rules: tuple[RuleMatch, ...]
    reviewer: str | None
    """Who gave the latest verdict, to which `decided_at` and `note` belong too. `history` has every verdict."""
    decided_at: datetime | None
    note: str
    marks: dict[str, bool]
    """Whether the reviewer found each signal right."""
    record: StoredRecord

    @property
    def history(self) -> list[Step]:
        """The steps about this case or about its answer or call, oldest first."""
        return steps_concerning(self.record.steps, self.item_id, [self.id])

    @property
    def corrections(self) -> list[LoggedCorrection]:
        """The versions of its call or answer that reviewers approved, oldest first. The last is the one released."""
        return corrections_in(self.record.steps, self.item_id)

    @property
    def response(self) -> Response | None:
        """The record's answer and calls as logged, with reviewers' corrections. None once purged."""
        return _present(self.record.evidence.response if self.record.evidence else None, self.record.steps)

    @property
    def verdict(self) -> str | None:
        """The latest verdict that a person gave, if any. It stays when the case is cancelled or superseded."""
        verdicts = _verdicts(self.record.steps, self.id)
        return verdicts[-1].kind if verdicts else None

    @property
    def suspects(self) -> tuple[Suspect, ...]:
        """The suspected injections that no reviewer had cleared when the record was made."""
        evidence = self.record.evidence
        if evidence is None or evidence.signals is None:
            return ()
        injection = evidence.signals.injection
        cleared = {(passage.message_index, passage.span) for passage in injection.cleared}
        return tuple(one for one in injection.suspects if (one.message_index, one.span) not in cleared)


@dataclass(frozen=True)
class CaseSummary:
    """What a list shows of a case. Unlike a `Case`, it costs the same however long the conversation is."""

    row: CaseRow
    status: ItemStatus
    rules: tuple[RuleMatch, ...]
    verdict: str | None
    tool: str | None
    call: ToolCall | None
    text: str | None
    """The answer; None once purged."""
    prompt: str
    """The last message from the user."""

    @property
    def opened_at(self) -> datetime:
        """When the case was opened."""
        return from_micros(self.row.opened_at)


class Claim(Record):
    """A call that was started and has no outcome."""

    call_id: str
    tool: str | None
    record_id: str
    review_id: str | None
    started_at: datetime
    call: ToolCall | None
    """As logged; None once purged."""


def steps_concerning(steps: Sequence[Step], item_id: str, case_ids: Sequence[str]) -> list[Step]:
    """Those of a record's steps that name this item or one of these cases."""
    return [step for step in steps if step.facts.get("item") == item_id or step.facts.get("case") in case_ids]


def rows_of_records(connection: Connection, steps: Mapping[str, Sequence[Step]]) -> dict[str, RecordRows]:
    """The items and cases of several records, whose steps are given by record id."""
    items, cases = defaultdict(list), defaultdict(list)
    for row in connection.execute(_ITEMS.where(schema.items.c.record_id.in_(steps))).all():
        item = ItemRow(*row)
        items[item.record_id].append(item)
    of_records = _CASES.where(schema.cases.c.record_id.in_(steps))
    for row in connection.execute(of_records.order_by(schema.cases.c.opened_at)).all():
        case = CaseRow(*row)
        cases[case.record_id].append(case)
    return {record_id: RecordRows(items[record_id], cases[record_id], own) for record_id, own in steps.items()}


def read_cases(connection: Connection, ids: Sequence[str]) -> list[Case]:
    """The cases with these ids, in the same order. An id that no case has is left out."""
    wanted = _case_rows(connection, ids)
    records = records_of(connection, [row.record_id for row in wanted])
    rows = rows_of_records(connection, {record.id: record.steps for record in records.values()})
    return [_case(row, rows[row.record_id], records[row.record_id]) for row in wanted]


def read_summaries(connection: Connection, ids: Sequence[str]) -> list[CaseSummary]:
    """The summaries of the cases with these ids, in the same order."""
    wanted = _case_rows(connection, ids)
    outlines = read_outlines(connection, [row.record_id for row in wanted])
    prompts = read_prompts(connection, outlines.values())
    rows = rows_of_records(connection, {outline.id: outline.steps for outline in outlines.values()})
    return [_summary(row, rows[row.record_id], outlines[row.record_id], prompts[row.record_id]) for row in wanted]


def read_claims(connection: Connection, limit: int, offset: int) -> list[Claim]:
    """Calls that were claimed and have no outcome, oldest first."""
    claimed = _ITEMS.where(schema.items.c.state == "claimed").order_by(schema.items.c.seq)
    items = [ItemRow(*row) for row in connection.execute(claimed.limit(limit).offset(offset))]
    claims = select(schema.entries.c.seq, schema.entries.c.at).where(
        schema.entries.c.seq.in_([item.seq for item in items])
    )
    started = {seq: from_micros(at) for seq, at in connection.execute(claims)}
    outlines = read_outlines(connection, [item.record_id for item in items])
    return [_claim(item, outlines[item.record_id], started[item.seq]) for item in items]


def _case_rows(connection: Connection, ids: Sequence[str]) -> list[CaseRow]:
    found = connection.execute(_CASES.where(schema.cases.c.id.in_(ids)))
    by_id = {row.id: CaseRow(*row) for row in found}
    return [by_id[case_id] for case_id in ids if case_id in by_id]


def _present(response: Response | None, steps: Sequence[Step]) -> Response | None:
    return response and corrected_response(response, corrections_in(steps))


def _logged_call(item: ItemRow, response: Response | None) -> ToolCall | None:
    return None if response is None or item.position == TEXT else response.tool_calls[item.position]


def _verdicts(steps: Sequence[Step], case_id: str) -> list[Step]:
    return [step for step in steps if step.kind in VERDICTS and step.facts["case"] == case_id]


def _summary(row: CaseRow, rows: RecordRows, record: Outline, prompt: str) -> CaseSummary:
    item = rows.item(row.item_id)
    verdicts = _verdicts(record.steps, row.id)
    response = _present(record.response, record.steps)
    return CaseSummary(
        row=row,
        status=rows.status(item),
        rules=rules_of(row, record.decision, record.steps) if record.decision else (),
        verdict=verdicts[-1].kind if verdicts else None,
        tool=item.tool,
        call=_logged_call(item, response),
        text=response.text if response else None,
        prompt=prompt,
    )


def _claim(item: ItemRow, record: Outline, started_at: datetime) -> Claim:
    call = _logged_call(item, _present(record.response, record.steps))
    return Claim(
        call_id=item.id,
        tool=call.name if call else item.tool,
        record_id=record.id,
        review_id=item.case_id,
        started_at=started_at,
        call=call,
    )


def _case(row: CaseRow, rows: RecordRows, record: StoredRecord) -> Case:
    item = rows.item(row.item_id)
    call = _logged_call(item, _present(record.evidence.response if record.evidence else None, record.steps))
    state: Any = row.state
    if row.held and row.state == "approved" and item.state != "ready":
        state = "unknown" if item.state == "claimed" else item.state
    verdicts = _verdicts(record.steps, row.id)
    marks: Any = verdicts[0].facts.get("marks", {}) if verdicts else {}
    return Case(
        id=row.id,
        state=state,
        held=row.held,
        status=rows.status(item),
        risk=row.risk,
        opened_at=from_micros(row.opened_at),
        item_id=item.id,
        tool=call.name if call else item.tool,
        call=call,
        rules=rules_of(row, record.decision, record.steps) if record.decision else (),
        reviewer=row.reviewer,
        decided_at=None if row.decided_at is None else from_micros(row.decided_at),
        note=str(verdicts[-1].content.get("note", "")) if verdicts else "",
        marks=marks,
        record=record,
    )
