"""Review cases and unfinished calls as people read them, and how they are put together from the store's rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, select

from guard.audit import schema
from guard.audit.approval_state import rules_of
from guard.audit.chain import TEXT, CaseRow, CaseState, ItemRow, from_micros
from guard.audit.item_status import ItemStatus, RecordRows
from guard.audit.stored import Step, StoredRecord, records_of
from guard.evidence import Record, RuleMatch, Suspect, ToolCall

QueueState = Literal[CaseState, "dismissed"]
"""The lists that a case can be in. A released case that is closed with no verdict is `dismissed`."""
VERDICTS = ("approved", "rejected", "revoked", "dismissed")
"""The kinds of step by which a person decides a case."""


class Case(Record):
    """A question to a person about one answer or one call."""

    id: str
    state: Literal[QueueState, "unknown", "succeeded", "failed"]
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
    """As logged; None for an answer, and once purged."""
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
    def verdict(self) -> str | None:
        """The latest verdict that a person gave, if any. It stays when the case is cancelled or superseded."""
        return next((step.kind for step in reversed(self.history) if step.kind in VERDICTS), None)

    @property
    def suspects(self) -> tuple[Suspect, ...]:
        """The suspected injections that no reviewer had cleared when the record was made."""
        evidence = self.record.evidence
        if evidence is None or evidence.signals is None:
            return ()
        injection = evidence.signals.injection
        cleared = {(passage.message_index, passage.span) for passage in injection.cleared}
        return tuple(one for one in injection.suspects if (one.message_index, one.span) not in cleared)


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
    for row in connection.execute(select(schema.items).where(schema.items.c.record_id.in_(steps))):
        items[row.record_id].append(ItemRow(**row._mapping))
    of_records = select(schema.cases).where(schema.cases.c.record_id.in_(steps))
    for row in connection.execute(of_records.order_by(schema.cases.c.opened_at)):
        cases[row.record_id].append(CaseRow(**row._mapping))
    return {record_id: RecordRows(items[record_id], cases[record_id], own) for record_id, own in steps.items()}


def read_cases(connection: Connection, ids: Sequence[str]) -> list[Case]:
    """The cases with these ids, in the same order. An id that no case has is left out."""
    found = connection.execute(select(schema.cases).where(schema.cases.c.id.in_(ids)))
    by_id = {row.id: CaseRow(**row._mapping) for row in found}
    records = records_of(connection, [row.record_id for row in by_id.values()])
    rows = rows_of_records(connection, {record.id: record.steps for record in records.values()})
    wanted = [by_id[case_id] for case_id in ids if case_id in by_id]
    return [_case(row, rows[row.record_id], records[row.record_id]) for row in wanted]


def read_claims(connection: Connection, limit: int, offset: int) -> list[Claim]:
    """Calls that were claimed and have no outcome, oldest first."""
    claimed = select(schema.items).where(schema.items.c.state == "claimed").order_by(schema.items.c.seq)
    items = [ItemRow(**row._mapping) for row in connection.execute(claimed.limit(limit).offset(offset))]
    records = records_of(connection, [item.record_id for item in items])
    return [_claim(item, records[item.record_id]) for item in items]


def _logged_call(item: ItemRow, record: StoredRecord) -> ToolCall | None:
    if record.evidence is None or item.position == TEXT:
        return None
    return record.evidence.response.tool_calls[item.position]


def _claim(item: ItemRow, record: StoredRecord) -> Claim:
    call = _logged_call(item, record)
    return Claim(
        call_id=item.id,
        tool=call.name if call else item.tool,
        record_id=record.id,
        review_id=item.case_id,
        started_at=next(step.at for step in record.steps if step.seq == item.seq),
        call=call,
    )


def _case(row: CaseRow, rows: RecordRows, record: StoredRecord) -> Case:
    item = rows.item(row.item_id)
    call = _logged_call(item, record)
    state: Any = row.state
    if row.held and row.state == "approved" and item.state != "ready":
        state = "unknown" if item.state == "claimed" else item.state
    verdicts = [step for step in record.steps if step.kind in VERDICTS and step.facts["case"] == row.id]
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
