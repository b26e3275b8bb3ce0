"""One record's items and cases: where each stands, and how a change to them enters the chain."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection, exists, select

from guard.audit import schema
from guard.audit.chain import TEXT, CaseRow, ItemRow, Label, Writer, from_micros, key_text, to_micros
from guard.audit.corrections import LoggedCorrection, corrected_evidence, corrections_in
from guard.audit.stored import ENTRIES, Content, Step, content_of, step_of
from guard.errors import ReviewError, StoreError
from guard.evidence import Decision, Evidence, RuleMatch

Standing = Literal["released", "held", "refused", "used"]
_Row = TypeVar("_Row", ItemRow, CaseRow)

REAL_VALUES = "real-values"
"""The name under which a case shows the values that a function gets, as if they were a rule."""
HANDED_OVER_SECONDS = 3600
"""For this long after `resume` has given out a call, its unmasked copy is kept for a claim by id alone."""


@dataclass(frozen=True)
class CallBinding:
    """What an approval of a call binds beyond the logged arguments."""

    defaults: list[list[int]]
    """Where the logged arguments hold a default, and not a value that the call's author gave."""
    written: str
    """A keyed digest of the tool and the arguments without those defaults."""
    fingerprint: str | None = None
    """For a direct call, keyed digests of what is called and of its exact values. After a correction, the first."""
    hidden: bool = False
    """Whether a secret was left out of the log altogether, so that only the original caller can run the call."""


def callee_of(fingerprint: str | None) -> str | None:
    """The part of a direct call's fingerprint that stays the same when its plain values are corrected."""
    return fingerprint and fingerprint.partition(":")[0]


def append_bindings(writer: Writer, record_id: str, bindings: Mapping[str, CallBinding]) -> None:
    """Log the bindings of a record's calls, by call id, right after its decision. A purge erases them with it."""
    if bindings:
        body = json.dumps({call_id: asdict(binding) for call_id, binding in bindings.items()})
        writer.append("bound", record_id, {}, body.encode())


def erase_expired_copies(writer: Writer) -> None:
    """Erase the unmasked copies whose calls were handed over long enough ago, and were never claimed."""
    payloads, entries = schema.payloads, schema.entries
    is_old = entries.c.at <= writer.now - HANDED_OVER_SECONDS * 1_000_000
    handed_over = exists().where(entries.c.subject == payloads.c.record_id, entries.c.kind == "handed-over", is_old)
    for record_id in writer.connection.scalars(select(payloads.c.record_id).where(handed_over)).all():
        # One damaged record must not stop every other from being written. `guard log verify` reports it.
        with suppress(StoreError):
            ApprovalState(writer.connection, record_id).erase_unneeded_copy(writer)


def rules_of(case: CaseRow, decision: Decision, steps: Sequence[Step]) -> tuple[RuleMatch, ...]:
    """The rules that opened a case: the decision's, or those of a later look at its call.

    Only for reviewers: a call that was held again for the values that its function gets has those values here.
    """
    for step in steps:
        if step.kind == "recheck" and step.facts["case"] == case.id:
            note = step.content.get("note")
            values = [RuleMatch(name=REAL_VALUES, action="review", reason=str(note))] if note else []
            return (*matches_of(step), *values)
    return item_rules(case.item_id, decision)


def redacted_checks(decision: Decision, steps: Sequence[Step]) -> list[str]:
    """The checks whose findings are cut out of a record's text. A correction or a later policy can add some."""
    names = set(decision.redacted)
    for step in steps:
        later: Any = step.facts.get("redacted", ())
        names.update(later)
    return sorted(names)


def matches_of(recheck: Step) -> tuple[RuleMatch, ...]:
    """The rules that a `recheck` step found."""
    rules: Any = recheck.facts["rules"]
    return tuple(RuleMatch(**rule) for rule in rules)


def item_rules(item_id: str, decision: Decision) -> tuple[RuleMatch, ...]:
    """The rules that apply to one call, or to the text, whose id is the record's."""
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


def _corrected(content: Content, corrections: Sequence[LoggedCorrection]) -> Content:
    if not corrections:
        return content
    masked = content.masked
    if "response" not in masked and any(correction.is_masked for correction in corrections):
        masked += ("response",)
    bindings = content.bindings | {correction.item_id: correction.digests[1] for correction in corrections}
    evidence = corrected_evidence(content.evidence, corrections)
    return content.model_copy(update={"evidence": evidence, "masked": masked, "bindings": bindings})


class ApprovalState:
    """The items of one record, which are its calls and its text, with their cases and steps.

    It is read in the transaction that changes it, so every step acts on the present state. What a reviewer has
    corrected reads as corrected, so that nothing can release the version before.
    """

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
        self.corrections = corrections_in(self.steps)
        content = content_of(connection, self._entry)
        self.first_checks = content.evidence.checks if content else ()
        """The checks of what the model wrote, before any correction."""
        self._content = content and _corrected(content, self.corrections)
        self._unmasked: Evidence | None = None
        self._changed: dict[tuple[type, str], ItemRow | CaseRow] = {}

    @classmethod
    def of_case(cls, connection: Connection, review_id: str) -> "ApprovalState":
        """The state of the record that a case belongs to."""
        cases = schema.cases
        record_id = connection.scalar(select(cases.c.record_id).where(cases.c.id == key_text(review_id)))
        if record_id is None:
            raise ReviewError(f"There is no review case {review_id!r} in this store. See: guard review list")
        return cls(connection, record_id)

    @classmethod
    def of_item(cls, connection: Connection, item_id: str) -> "ApprovalState | None":
        """The state of the record that a call or a text belongs to, if there is one."""
        items = schema.items
        record_id = connection.scalar(select(items.c.record_id).where(items.c.id == key_text(item_id)))
        return None if record_id is None else cls(connection, record_id)

    @property
    def content(self) -> Content:
        """The evidence and the decision as logged, with corrections. Raises `ReviewError` once they are purged."""
        if self._content is None:
            raise ReviewError(f"Record {self.record_id} was purged, so nothing in it can be released or judged.")
        return self._content

    def original(self) -> Evidence | None:
        """The evidence as the policy saw it, unless only a masked copy is left."""
        if not self.content.masked:
            return self.content.evidence
        if self._unmasked is None:
            payloads = schema.payloads
            body = self._connection.scalar(select(payloads.c.body).where(payloads.c.record_id == self.record_id))
            self._unmasked = None if body is None else Evidence.model_validate(json.loads(body))
        return self._unmasked

    def binding(self, call_id: str) -> CallBinding:
        """What an approval of one of the record's calls binds."""
        binding = CallBinding(defaults=[], written=self.content.bindings[call_id])
        for step in self.steps:
            if step.kind == "bound" and call_id in step.content:
                fields: Any = step.content[call_id]
                binding = CallBinding(**fields)
        correction = self.correction(call_id)
        if correction is None:
            return binding
        return CallBinding(correction.defaults, correction.digests[0], callee_of(binding.fingerprint), binding.hidden)

    def correction(self, item_id: str) -> LoggedCorrection | None:
        """The latest correction of a call or of the text, if a reviewer made one."""
        return next((each for each in reversed(self.corrections) if each.item_id == item_id), None)

    def replaced_digests(self, item_id: str) -> set[str]:
        """The digests of an item's versions that reviewers have replaced."""
        own = [each for each in self.corrections if each.item_id == item_id]
        return {digest for each in own for digest in each.replaces if digest not in own[-1].digests}

    def pending_case(self, review_id: str) -> CaseRow:
        """A case that can still be decided. Raises `ReviewError` for one that is not."""
        case = self.cases[review_id]
        if case.state != "pending":
            by = f" by {case.reviewer}" if case.reviewer and case.state != "cancelled" else ""
            raise ReviewError(f"Case {review_id} was already {case.state}{by}. Nothing was changed.")
        return case

    def correctable_item(self, review_id: str) -> ItemRow:
        """What a pending case holds back. Raises `ReviewError` if it is too late to edit it."""
        case = self.pending_case(review_id)
        item = self.items[case.item_id]
        was_delivered = item.position == TEXT and self.content.decision.text_action != "hold"
        if not case.held or item.state != "ready" or was_delivered:
            raise ReviewError(f"Case {review_id} is about something that was already released, so it cannot be edited.")
        return item

    def rules_shown(self, item: ItemRow) -> list[RuleMatch]:
        """The rules that were put before the person who is asked about an item, or before those who corrected it."""
        corrections = [each for each in self.corrections if each.item_id == item.id]
        shown = [rule for correction in corrections for rule in correction.holds]
        for case in self.cases.values():
            if case.held and case.item_id == item.id and (corrections or case.id == item.case_id):
                shown += rules_of(case, self.content.decision, self.steps)
        return shown

    def case_of(self, item: ItemRow) -> CaseRow | None:
        """An item's present case, if a person was ever asked about it."""
        return self.cases[item.case_id] if item.case_id else None

    def waits_for(self, item: ItemRow) -> CaseRow | None:
        """The pending hold in the item's way: its own, else that of an earlier call."""
        earlier = [other for other in self.items.values() if TEXT < other.position < item.position]
        cases = (self.case_of(other) for other in (item, *earlier))
        return next((case for case in cases if case and case.held and case.state == "pending"), None)

    def standing(self, item: ItemRow) -> Standing:
        """Whether an item may be used now, waits for a person, was refused, or has been used."""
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
        """Add or change an item or a case. It reaches the store with the next `commit`."""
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

    def unclaim(self, call_id: str) -> ItemRow:
        """Make a claimed call that never started unused again. A rejection that came meanwhile now takes effect."""
        item = self.put(self.items[call_id], state="ready")
        case = self.case_of(item)
        if case and case.state == "rejected":
            self.refuse(item)
        return self.items[call_id]

    def hand_over(self, writer: Writer, call_ids: Collection[str], *, for_good: bool) -> None:
        """Log that a caller was given these calls unmasked, if there is an unmasked copy that waits for that.

        Args:
            for_good: The caller will not ask for them by id, so the copy need not wait for `HANDED_OVER_SECONDS`.
        """
        logged = self._handed_over(before=writer.now)
        new = [call_id for call_id in call_ids if for_good or call_id not in logged]
        if new and self._content and self._content.masked and self.original():
            self.commit(writer, "handed-over", {"calls": new, "for_good": for_good})

    def erase_unneeded_copy(self, writer: Writer) -> None:
        """Erase the unmasked copy once all that was held has been used, refused or handed over."""
        if not self._content or not self._content.masked:
            return
        expired = self._handed_over(before=writer.now - HANDED_OVER_SECONDS * 1_000_000)
        for item in self.items.values():
            is_open = item.state in ("ready", "claimed") and self.was_withheld(item)
            if is_open and (item.id not in expired or self.standing(item) == "held"):
                return
        writer.connection.execute(schema.payloads.delete().where(schema.payloads.c.record_id == self.record_id))
        self._unmasked = None

    def _handed_over(self, before: int) -> set[str]:
        """The calls that were handed over for good, or no later than this time in microseconds."""
        call_ids: set[str] = set()
        for step in self.steps:
            facts: Any = step.facts
            if step.kind == "handed-over" and (facts["for_good"] or to_micros(step.at) <= before):
                call_ids.update(facts["calls"])
            elif facts.get("corrected"):
                # The caller has another version.
                call_ids.discard(facts["item"])
        return call_ids

    def commit(
        self, writer: Writer, kind: str, facts: dict[str, Any], body: bytes | None = None, labels: Iterable[Label] = ()
    ) -> int:
        """Append the step that made the changes so far, and erase an unmasked copy that nothing needs any more."""
        rows = list(self._changed.values())
        seq = writer.append(kind, self.record_id, facts, body, labels=labels, rows=rows)
        writer.flush()
        for row in rows:
            self.put(row, seq=seq)  # type: ignore[type-var]
        self._changed.clear()
        self.steps.append(Step(seq=seq, at=from_micros(writer.now), kind=kind, facts=json.loads(json.dumps(facts))))
        self.erase_unneeded_copy(writer)
        return seq
