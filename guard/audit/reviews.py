"""The review queue, and the steps that people take in it. Each step is an entry in the chain."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, Select, func, select

from guard.audit.approval_state import ApprovalState, rules_of
from guard.audit.chain import TEXT, CaseRow, CaseState, ItemRow, Label, from_micros, key_text
from guard.audit.credentials import mask
from guard.audit.recording import flags_of
from guard.audit.schema import cases, items
from guard.audit.store import Store
from guard.audit.stored import StoredRecord, records_of
from guard.errors import ReviewError
from guard.evidence import Passage, Record, Response, RuleMatch, ToolCall

State = CaseState | Literal["unknown", "succeeded", "failed"]
Outcome = Literal["succeeded", "failed", "retry"]


class Case(Record):
    """A question to a person about one answer or one call."""

    id: str
    state: State
    """`unknown` is an approved call that was claimed and has no outcome: it is running, or its process died."""
    held: bool
    """False when the item was released and is only looked at afterwards."""
    risk: float
    opened_at: datetime
    tool: str | None
    """None for an answer."""
    call: ToolCall | None
    """As logged; None for an answer, and once purged."""
    rules: tuple[RuleMatch, ...]
    reviewer: str | None
    decided_at: datetime | None
    note: str
    marks: dict[str, bool]
    """Whether the reviewer found each signal right."""
    record: StoredRecord


class Claim(Record):
    """A call that was started and has no outcome."""

    call_id: str
    tool: str | None
    record_id: str
    review_id: str | None


class Reviews:
    def __init__(self, store: Store) -> None:
        self._store = store

    def queue(self, *, state: CaseState = "pending", limit: int = 50, offset: int = 0) -> list[Case]:
        """Pending cases: those held first, then by falling risk, then the oldest. Others: the last changed first."""
        urgency = [cases.c.held.desc(), cases.c.risk.desc(), cases.c.opened_at]
        order = urgency if state == "pending" else [cases.c.seq.desc(), cases.c.id]
        query = select(cases).where(cases.c.state == state).order_by(*order).limit(limit).offset(offset)
        with self._store.database.read() as connection:
            return _cases(connection, query)

    def count(self, state: CaseState = "pending") -> int:
        with self._store.database.read() as connection:
            return connection.execute(select(func.count()).where(cases.c.state == state)).scalar_one()

    def case(self, review_id: str) -> Case:
        with self._store.database.read() as connection:
            found = _cases(connection, select(cases).where(cases.c.id == key_text(review_id)))
        if not found:
            raise ReviewError(f"There is no review case {review_id!r} in this store. See: guard review list")
        return found[0]

    def unmasked(self, review_id: str) -> Response | None:
        """A case's answer and calls with their credentials, for as long as something held in them is open."""
        with self._store.database.read() as connection:
            evidence = ApprovalState.of_case(connection, review_id).original()
        return evidence.response if evidence else None

    def approve(
        self, review_id: str, reviewer: str, *, note: str = "", marks: Mapping[str, bool] | None = None
    ) -> Case:
        """`marks` says of signals, by name, whether each was right. Of two verdicts on a case, the second raises."""
        return self._decide(review_id, "approved", reviewer, note, marks or {})

    def reject(self, review_id: str, reviewer: str, *, note: str = "", marks: Mapping[str, bool] | None = None) -> Case:
        """Like `approve`. An unused call is cancelled with those after it, also when it was not held."""
        return self._decide(review_id, "rejected", reviewer, note, marks or {})

    def revoke(self, review_id: str, reviewer: str, *, note: str = "") -> Case:
        """Take back an approval that has not been used."""
        with self._store.writing() as writer:
            approval = ApprovalState.of_case(writer.connection, review_id)
            case = approval.cases[review_id]
            item = approval.items[case.item_id]
            if case.state != "approved":
                raise ReviewError(f"Case {review_id} is {case.state}; only an approval can be revoked.")
            if item.state != "ready" or (item.position == TEXT and not case.held):
                raise ReviewError(f"The approval of case {review_id} was already used and cannot be revoked.")
            facts = {"case": review_id, "reviewer": reviewer_name(reviewer)}
            approval.put(case, state="revoked", reviewer=facts["reviewer"], decided_at=writer.now)
            approval.refuse(item)
            approval.commit(writer, "revoked", facts, self._store.text_body(note=note))
        return self.case(review_id)

    def clear(self, review_id: str, reviewer: str, passage: Passage | None = None, *, note: str = "") -> list[Passage]:
        """Stop one of a case's suspect spans, or all of them, from flagging later turns of its conversation.

        It lasts while the message is exactly the same, and does not decide the case.
        """
        with self._store.writing() as writer:
            approval = ApprovalState.of_case(writer.connection, review_id)
            signals = approval.content.evidence.signals
            suspects = signals.injection.suspects if signals else ()
            chosen = [Passage(message_index=suspect.message_index, span=suspect.span) for suspect in suspects]
            if passage:
                chosen = [
                    one for one in chosen if (one.message_index, one.span) == (passage.message_index, passage.span)
                ]
            if not chosen:
                raise ReviewError(f"Case {review_id} has no such flagged span. See: guard review show {review_id}")
            for one in chosen:
                facts = {"case": review_id, "reviewer": reviewer_name(reviewer), **one.model_dump()}
                label = ("cleared", approval.content.passages[one.message_index])
                approval.commit(writer, "cleared", facts, self._store.text_body(note=note), [label])
        return chosen

    def unknown(self, limit: int = 50) -> list[Claim]:
        """Calls that were claimed and have no outcome, oldest first, whether or not they were ever held."""
        query = select(items).where(items.c.state == "claimed").order_by(items.c.seq).limit(limit)
        with self._store.database.read() as connection:
            rows = connection.execute(query).all()
        return [Claim(call_id=row.id, tool=row.tool, record_id=row.record_id, review_id=row.case_id) for row in rows]

    def settle(self, call_or_review_id: str, reviewer: str, outcome: Outcome, *, note: str = "") -> None:
        """Say what became of a claim with no outcome. `retry` lets the call be claimed once more."""
        if outcome not in ("succeeded", "failed", "retry"):
            raise ReviewError(f"An outcome is succeeded, failed or retry, not {outcome!r}.")
        with self._store.writing() as writer:
            approval = ApprovalState.of_item(writer.connection, call_or_review_id)
            approval = approval or ApprovalState.of_case(writer.connection, call_or_review_id)
            item = approval.items.get(call_or_review_id) or approval.items[approval.cases[call_or_review_id].item_id]
            if item.state != "claimed":
                raise ReviewError(f"{call_or_review_id} has no claim that lacks an outcome. See: guard review list")
            item = approval.put(item, state="ready" if outcome == "retry" else outcome)
            if (case := approval.case_of(item)) and case.state == "rejected":
                approval.refuse(item)
            facts = {"item": item.id, "outcome": outcome, "reviewer": reviewer_name(reviewer)}
            approval.commit(writer, "settled", facts, self._store.text_body(note=note))

    def _decide(self, review_id: str, verdict: CaseState, reviewer: str, note: str, marks: Mapping[str, bool]) -> Case:
        with self._store.writing() as writer:
            approval = ApprovalState.of_case(writer.connection, review_id)
            case = approval.cases[review_id]
            if case.state != "pending":
                by = f" by {case.reviewer}" if case.reviewer and case.state != "cancelled" else ""
                raise ReviewError(f"Case {review_id} was already {case.state}{by}. Nothing was changed.")
            scored = flags_of(approval.content.evidence)
            if unknown := sorted(set(marks) - set(scored)):
                known = ", ".join(scored) or "none"
                raise ReviewError(f"Case {review_id} has no signal {unknown[0]!r} to mark. Its signals: {known}.")
            name = reviewer_name(reviewer)
            approval.put(case, state=verdict, reviewer=name, decided_at=writer.now)
            if verdict == "rejected":
                approval.refuse(approval.items[case.item_id])
            marked: list[Label] = [("right" if right else "wrong", signal) for signal, right in marks.items()]
            facts = {"case": review_id, "reviewer": name, "marks": {signal: bool(marks[signal]) for signal in marks}}
            approval.commit(writer, verdict, facts, self._store.text_body(note=note), marked)
        return self.case(review_id)


def reviewer_name(reviewer: str) -> str:
    if not reviewer.strip():
        raise ReviewError("A reviewer needs a name, which the log keeps. Give one with --reviewer.")
    return key_text(mask(reviewer.strip()))


def _cases(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Case]:
    rows = [CaseRow(**row._asdict()) for row in connection.execute(query)]
    records = records_of(connection, [row.record_id for row in rows])
    found = connection.execute(select(items).where(items.c.id.in_([row.item_id for row in rows])))
    by_id = {item.id: ItemRow(**item._asdict()) for item in found}
    return [_case(row, by_id[row.item_id], records[row.record_id]) for row in rows]


def _case(row: CaseRow, item: ItemRow, record: StoredRecord) -> Case:
    state: Any = row.state
    if row.held and row.state == "approved" and item.state != "ready":
        state = "unknown" if item.state == "claimed" else item.state
    verdicts = [
        step
        for step in record.steps
        if step.kind in ("approved", "rejected", "revoked") and step.facts["case"] == row.id
    ]
    marks: Any = verdicts[0].facts["marks"] if verdicts else {}
    return Case(
        id=row.id,
        state=state,
        held=row.held,
        risk=row.risk,
        opened_at=from_micros(row.opened_at),
        tool=item.tool,
        call=record.evidence.response.tool_calls[item.position] if record.evidence and item.position != TEXT else None,
        rules=rules_of(row, record.decision, record.steps) if record.decision else (),
        reviewer=row.reviewer,
        decided_at=None if row.decided_at is None else from_micros(row.decided_at),
        note=str(verdicts[-1].content.get("note", "")) if verdicts else "",
        marks=marks,
        record=record,
    )
