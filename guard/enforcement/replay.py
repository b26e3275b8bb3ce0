"""What another policy would have decided about the logged records. No model is needed."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Literal

from guard.audit.store import Filter, Store
from guard.audit.stored import StoredRecord
from guard.enforcement.ordering import in_order
from guard.errors import PolicyError
from guard.evidence import CONCEPT_PREFIX, Action, Check, Decision, Evidence, Record, Signals, finding_type
from guard.policy import Policy, sample_draw
from guard.policy.builtin import SAMPLED


class Change(Record):
    """A text or a call that would get another action."""

    item: str
    """`text`, or the name of the tool that was called."""
    before: Action
    after: Action


class Replayed(Record):
    """What the new policy makes of one record."""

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
    """Decide the records that match `where` again under `policy`, oldest first, in constant memory."""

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
                old = logged(record.policy_digest)
                draw = _draw(record.id, record.decision, old)
                decision = in_order(_decide(new, old, record.evidence, draw))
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
            raise _Undecided(f"rule '{rule.match.name}' reads text that was masked")


def _draw(record_id: str, logged: Decision, old: Policy | None) -> float:
    """The record's draw for `sample`, on the side of the old policy's share on which the log shows it.

    That is the draw of its id, except in a log from release 0.3, whose draws cannot be made again.
    """
    draw = sample_draw(record_id)
    share = old.sample if old else 0.0
    was_sampled = any(rule.name == SAMPLED.name for rule in logged.rules)
    if old is None or was_sampled == (draw < share):
        return draw
    if was_sampled:
        return share * (draw - share) / (1 - share)
    return share + (1 - share) * draw / share


def _signals_not_gathered(new: Policy, old: Policy | None, signals: Signals | None) -> dict[str, str]:
    """The signals that the new policy would have read differently, or that the record lacks, each with its wording."""
    if signals is None:
        return {}
    old_concepts = old.concepts if old else {}
    names = sorted(new.extra_signals - signals.named().keys())
    for name in sorted({*new.concepts, *old_concepts}):
        if set(old_concepts.get(name, ())) != set(new.concepts.get(name, ())):
            names.append(CONCEPT_PREFIX + name)
    unknown = {name: f"signals.{name}" for name in names}
    if old is None or old.untrusted != new.untrusted:
        unknown["injection"] = "signals.injection on other text"
    return unknown


def _decide(new: Policy, old: Policy | None, evidence: Evidence, draw: float) -> Decision:
    """The new decision, provided that no rule depends on evidence that only the new policy would have gathered."""
    verifiers = sorted(new.verifiers - {check.name for check in evidence.checks})
    unknown_signals = _signals_not_gathered(new, old, evidence.signals)
    unknown = [*(f"checks.{name}" for name in verifiers), *unknown_signals.values()]
    if not unknown:
        return new.decide(evidence, draw)

    def supposing(status: Literal["not_applicable", "unavailable"]) -> Decision:
        flagged = False if status == "not_applicable" else None
        checks = (*evidence.checks, *(Check(name=name, status=status, flagged=flagged) for name in verifiers))
        findings = {name: finding_type(name).without_values(status, "") for name in unknown_signals}
        signals = evidence.signals and Signals.from_named(evidence.signals.named() | findings)
        return new.decide(evidence.model_copy(update={"checks": checks, "signals": signals}), draw)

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
