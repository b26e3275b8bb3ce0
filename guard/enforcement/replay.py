"""What another policy would have decided about the logged records. No model is needed."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Literal

from guard.audit.store import Filter, Store
from guard.audit.stored import StoredRecord
from guard.enforcement.ordering import in_order
from guard.errors import PolicyError
from guard.evidence import Action, Check, Concept, Decision, Evidence, Injection, Record
from guard.policy import Policy


class Change(Record):
    item: str
    """`text`, or the name of the tool that was called."""
    before: Action
    after: Action


class Replayed(Record):
    record_id: str
    created_at: datetime
    outcome: Literal["same", "changed", "undecided"]
    changes: tuple[Change, ...] = ()
    rules: tuple[str, ...] = ()
    """Those that match under the new policy."""
    reason: str = ""
    """Why the log cannot tell."""


class _Undecided(Exception):
    """The log lacks something that the new decision depends on."""


def replay(policy: Policy, store: Store, where: Filter | None = None) -> Iterator[Replayed]:
    """One result a record, oldest first, in constant memory."""

    @cache
    def logged(digest: str) -> Policy | None:
        try:
            return Policy.from_text(store.policy_text(digest))
        except PolicyError:
            return None

    try:
        without_signals = Policy.load(policy, signals=False)
    except PolicyError:
        without_signals = None

    for record in store.records(where):
        try:
            if record.evidence is None or record.decision is None:
                raise _Undecided("the record was purged")
            new = without_signals if record.evidence.signals is None else policy
            if new is None:
                raise _Undecided("signals were off, and this policy needs them")
            if record.policy_digest == new.digest:
                decision = record.decision
            else:
                _require_unmasked(new, record)
                decision = in_order(_decide(new, logged(record.policy_digest), record.evidence))
        except _Undecided as why:
            yield Replayed(record_id=record.id, created_at=record.created_at, outcome="undecided", reason=str(why))
            continue
        changes = _changes(record.decision, decision)
        yield Replayed(
            record_id=record.id,
            created_at=record.created_at,
            outcome="changed" if changes else "same",
            changes=changes,
            rules=tuple(dict.fromkeys(rule.name for rule in decision.rules)),
        )


def _require_unmasked(policy: Policy, record: StoredRecord) -> None:
    for rule in policy.rules:
        if rule.reads_text_of(record.masked) and (record.tools or not rule.per_call):
            raise _Undecided(f"rule '{rule.match.name}' reads text in which a credential was masked")


def _decide(new: Policy, old: Policy | None, evidence: Evidence) -> Decision:
    """The new decision, provided that no rule depends on evidence that only the new policy would have gathered."""
    signals = evidence.signals
    verifiers = sorted(new.verifiers - {check.name for check in evidence.checks})
    concepts = [
        name
        for name in sorted({*new.concepts, *(old.concepts if old else ())})
        if signals and (old is None or set(old.concepts.get(name, ())) != set(new.concepts.get(name, ())))
    ]
    injection = signals is not None and (old is None or old.untrusted != new.untrusted)
    unknown = [f"checks.{name}" for name in verifiers] + [f"signals.concepts.{name}" for name in concepts]
    unknown += ["signals.injection on other text"] * injection
    if not unknown:
        return new.decide(evidence)

    def supposing(status: Literal["not_applicable", "unavailable"]) -> Decision:
        flagged = False if status == "not_applicable" else None
        checks = (*evidence.checks, *(Check(name=name, status=status, flagged=flagged) for name in verifiers))
        supposed = signals and signals.model_copy(
            update={
                "concepts": signals.concepts | dict.fromkeys(concepts, Concept.without_values(status, "")),
                "injection": Injection.without_values(status, "") if injection else signals.injection,
            }
        )
        return new.decide(evidence.model_copy(update={"checks": checks, "signals": supposed}))

    # A rule that depends on the unknown evidence cannot be evaluated without it, so the two decisions differ in it.
    quiet, absent = supposing("not_applicable"), supposing("unavailable")
    differing = {match.name for match in set(quiet.rules) ^ set(absent.rules)}
    if any(rule.match.name in differing for rule in new.rules):
        raise _Undecided(f"the record has no {' or '.join(unknown)}")
    return quiet


def _changes(before: Decision, after: Decision) -> tuple[Change, ...]:
    pairs = [("text", before.text_action, after.text_action)]
    pairs += [(old.tool, old.action, new.action) for old, new in zip(before.calls, after.calls, strict=True)]
    return tuple(Change(item=item, before=old, after=new) for item, old, new in pairs if old != new)
