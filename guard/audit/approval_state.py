"""One record's items and cases: where each stands, and how a change to them enters the chain."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection, select

from guard.audit import schema
from guard.audit.chain import TEXT, CaseRow, ItemRow, Label, Writer, from_micros, key_text
from guard.audit.stored import ENTRIES, Content, Step, content_of, step_of
from guard.errors import ReviewError
from guard.evidence import Decision, Evidence, RuleMatch

Standing = Literal["released", "held", "refused", "used"]
_Row = TypeVar("_Row", ItemRow, CaseRow)


def rules_of(case: CaseRow, decision: Decision, steps: Sequence[Step]) -> tuple[RuleMatch, ...]:
    """The rules that opened a case: the decision's, or those of a later policy."""
    for step in steps:
        if step.kind == "recheck" and step.facts["case"] == case.id:
            return matches_of(step)
    return item_rules(case.item_id, decision)


def matches_of(recheck: Step) -> tuple[RuleMatch, ...]:
    rules: Any = recheck.facts["rules"]
    return tuple(RuleMatch(**rule) for rule in rules)


def item_rules(item_id: str, decision: Decision) -> tuple[RuleMatch, ...]:
    for call in decision.calls:
        if call.call_id == item_id:
            return call.rules
    # A rule for the text is also a rule of every call, and is no stricter than the text's action.
    return tuple(
        rule
        for rule in decision.rules
        if decision.text_action in (rule.action, "block") or (decision.text_action, rule.action) == ("hold", "review")
        if all(rule in call.rules for call in decision.calls)
    )


class ApprovalState:
    """Read in the transaction that changes it, so every step acts on the present state."""

    def __init__(self, connection: Connection, record_id: str) -> None:
        items, cases, entries = schema.items, schema.cases, schema.entries
        self._connection = connection
        self.record_id = record_id
        found = connection.execute(select(items).where(items.c.record_id == record_id).order_by(items.c.position))
        self.items = {row.id: ItemRow(**row._asdict()) for row in found}
        found = connection.execute(select(cases).where(cases.c.record_id == record_id))
        self.cases = {row.id: CaseRow(**row._asdict()) for row in found}
        rows = connection.execute(ENTRIES.where(entries.c.subject == record_id).order_by(entries.c.seq)).all()
        self.steps = [step_of(row) for row in rows if row.kind != "decision"]
        self._entry = next(row for row in rows if row.kind == "decision")
        self.decided_at: int = self._entry.at
        self._content = content_of(connection, self._entry)
        self._changed: dict[tuple[type, str], ItemRow | CaseRow] = {}

    @classmethod
    def of_case(cls, connection: Connection, review_id: str) -> "ApprovalState":
        cases = schema.cases
        record_id = connection.scalar(select(cases.c.record_id).where(cases.c.id == key_text(review_id)))
        if record_id is None:
            raise ReviewError(f"There is no review case {review_id!r} in this store. See: guard review list")
        return cls(connection, record_id)

    @classmethod
    def of_item(cls, connection: Connection, item_id: str) -> "ApprovalState | None":
        items = schema.items
        record_id = connection.scalar(select(items.c.record_id).where(items.c.id == key_text(item_id)))
        return None if record_id is None else cls(connection, record_id)

    @property
    def content(self) -> Content:
        if self._content is None:
            raise ReviewError(f"Record {self.record_id} was purged, so nothing in it can be released or judged.")
        return self._content

    def original(self) -> Evidence | None:
        """The evidence as the policy saw it, unless only a masked copy is left."""
        if not self.content.masked:
            return self.content.evidence
        payloads = schema.payloads
        body = self._connection.scalar(select(payloads.c.body).where(payloads.c.record_id == self.record_id))
        return None if body is None else Evidence.model_validate(json.loads(body))

    def case_of(self, item: ItemRow) -> CaseRow | None:
        return self.cases[item.case_id] if item.case_id else None

    def waits_for(self, item: ItemRow) -> CaseRow | None:
        """The pending hold in the item's way: its own, else that of an earlier call."""
        earlier = [other for other in self.items.values() if TEXT < other.position < item.position]
        cases = (self.case_of(other) for other in (item, *earlier))
        return next((case for case in cases if case and case.held and case.state == "pending"), None)

    def standing(self, item: ItemRow) -> Standing:
        if item.state in ("blocked", "cancelled"):
            return "refused"
        if item.state != "ready":
            return "used"
        return "held" if self.waits_for(item) else "released"

    def was_withheld(self, item: ItemRow) -> bool:
        """Whether the item was kept from the caller until a person had decided, at first or by a later policy."""
        decision = self.content.decision
        first = decision.text_action if item.position == TEXT else decision.calls[item.position].action
        return first == "hold" or any(case.held for case in self.cases.values() if case.item_id == item.id)

    def put(self, row: _Row, **changes: Any) -> _Row:
        row = replace(row, **changes)
        if isinstance(row, ItemRow):
            self.items[row.id] = row
        else:
            self.cases[row.id] = row
        self._changed[type(row), row.id] = row
        return row

    def refuse(self, item: ItemRow, state: Literal["blocked", "cancelled"] = "cancelled") -> None:
        """End an item if it is unused, and cancel the unused calls after it."""
        later = [other for other in self.items.values() if TEXT < item.position < other.position]
        for ended in [each for each in (item, *later) if each.state == "ready"]:
            self.put(ended, state=state if ended is item else "cancelled")
            case = self.case_of(ended)
            if case and case.held and case.state in ("pending", "approved"):
                self.put(case, state="cancelled")

    def commit(
        self, writer: Writer, kind: str, facts: dict[str, Any], body: bytes | None = None, labels: Iterable[Label] = ()
    ) -> int:
        """Append the step that made the changes so far, and erase a payload that nothing can need any more."""
        rows = list(self._changed.values())
        seq = writer.append(kind, self.record_id, facts, body, labels=labels, rows=rows)
        writer.flush()
        for row in rows:
            self.put(row, seq=seq)  # type: ignore[type-var]
        self._changed.clear()
        self.steps.append(Step(seq=seq, at=from_micros(writer.now), kind=kind, facts=json.loads(json.dumps(facts))))
        if self._content and self._content.masked:
            live = (item for item in self.items.values() if item.state in ("ready", "claimed"))
            if not any(map(self.was_withheld, live)):
                writer.connection.execute(schema.payloads.delete().where(schema.payloads.c.record_id == self.record_id))
        return seq
