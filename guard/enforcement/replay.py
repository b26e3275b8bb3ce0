"""What another policy would have decided about the logged records. No model is needed."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from typing import Literal

from guard.audit.store import Filter, Store
from guard.audit.stored import StoredRecord
from guard.enforcement.deciding import apply_rules, logged_policy, with_missing_checks, with_origins
from guard.enforcement.limits import has_masked_key, uses_of
from guard.enforcement.offline import OfflineDecider
from guard.enforcement.ordering import in_order
from guard.errors import PolicyError
from guard.evidence import CONCEPT_PREFIX, Check, Decision, Evidence, Record, Signals, finding_type
from guard.policy import Policy, sample_draw
from guard.policy.builtin import SAMPLED


class Change(Record):
    """A text or a call that would get another action."""

    item: str
    """`text`, or the name of the tool that was called."""
    before: str
    """An action. Where only the text's redaction changes, `redact` and the names of its checks."""
    after: str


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
    """Decide the records that match `where` again under `policy`, oldest first.

    Limits are counted in memory. Records before `where.since` count as they were decided at the time.
    """
    replayer = _Replayer(policy, store)
    if policy.limits and where and where.since:
        for record in store.records(Filter(until=where.since)):
            replayer.count_as_logged(record)
    for record in store.records(where):
        try:
            yield replayer.replayed(record)
        except _Undecided as why:
            replayer.count_as_logged(record)
            yield Replayed(record_id=record.id, created_at=record.created_at, outcome="undecided", reason=str(why))


class _Replayer:
    """Decides the records of one log, in order."""

    def __init__(self, policy: Policy, store: Store) -> None:
        self._policy = policy
        self._logged_policy = cache(partial(logged_policy, store))
        self._counts = OfflineDecider(policy)
        self._without_signals: Policy | None = None
        with suppress(PolicyError):
            self._without_signals = Policy.load(policy, signals=False)

    def replayed(self, record: StoredRecord) -> Replayed:
        """What the policy makes of a record. Raises `_Undecided` if the log cannot tell."""
        evidence, logged = record.evidence, record.decision
        if evidence is None or logged is None:
            raise _Undecided("the record was purged")
        new = self._without_signals if evidence.signals is None else self._policy
        if new is None:
            raise _Undecided("signals were off, and this policy needs them")
        if record.policy_digest == new.digest:
            decision = logged
            self.count_as_logged(record)
        else:
            _require_unmasked(new, record, evidence)
            old = self._logged_policy(record.policy_digest)
            evidence = with_missing_checks(new, evidence if evidence.origins else with_origins(new, evidence))
            decision = _decide(new, old, evidence, _draw(record.id, logged, old))
            decision = in_order(self._counts.count(evidence, decision, record.created_at, _approved(record, logged)))
        changes = _changes(logged, decision)
        return Replayed(
            record_id=record.id,
            created_at=record.created_at,
            outcome="changed" if changes else "same",
            changes=changes,
            rules=tuple(dict.fromkeys(rule.name for rule in decision.rules)),
        )

    def count_as_logged(self, record: StoredRecord) -> None:
        """Count the calls that the log shows as released or approved. Those of a purged record are unknown."""
        if record.evidence and record.decision:
            released = {call.call_id for call in record.decision.calls if call.action in ("allow", "review")}
            released |= _approved(record, record.decision)
            self._counts.suppose_released(record.evidence, released, record.created_at)


def _approved(record: StoredRecord, decision: Decision) -> set[str]:
    """The ids of the calls that a person approved, or that waited for such a call."""
    approved = [step.facts["case"] for step in record.steps if step.kind == "approved"]
    revoked = [step.facts["case"] for step in record.steps if step.kind == "revoked"]
    return {call.call_id for call in decision.calls if call.review_id in approved and call.review_id not in revoked}


def _require_unmasked(policy: Policy, record: StoredRecord, evidence: Evidence) -> None:
    recorded = [check.name for check in evidence.checks] + (["origins"] if evidence.origins else [])
    for rule in policy.rules:
        if rule.reads_text_of(record.masked, recorded) and (record.tools or not rule.per_call):
            raise _Undecided(f"rule '{rule.match.name}' reads text that was masked")
    for uses in uses_of(policy, evidence).values() if record.masked else ():
        for use in uses:
            if has_masked_key(use):
                raise _Undecided(f"the key of limit '{use.limit.match.name}' was masked")


def _draw(record_id: str, logged: Decision, old: Policy | None) -> float:
    """The record's draw for `sample`, on the side of the old policy's share on which the log shows it.

    That is the draw of its id, except in a log from release 0.3, whose draws cannot be made again.
    """
    draw = sample_draw(record_id)
    share = old.sample if old else 0.0
    was_sampled = any(rule.name == SAMPLED.name for rule in logged.rules)
    if old is None:
        return 0.0 if was_sampled else draw
    if was_sampled == (draw < share):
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
        return apply_rules(new, evidence, draw)

    def supposing(status: Literal["not_applicable", "unavailable"]) -> Decision:
        flagged = False if status == "not_applicable" else None
        checks = (*evidence.checks, *(Check(name=name, status=status, flagged=flagged) for name in verifiers))
        findings = {name: finding_type(name).without_values(status, "") for name in unknown_signals}
        signals = evidence.signals and Signals.from_named(evidence.signals.named() | findings)
        return apply_rules(new, evidence.model_copy(update={"checks": checks, "signals": signals}), draw)

    # A rule that depends on the unknown evidence cannot be evaluated without it, so the two decisions differ in it.
    quiet, absent = supposing("not_applicable"), supposing("unavailable")
    differing = {match.name for match in set(quiet.rules) ^ set(absent.rules)}
    if any(rule.match.name in differing for rule in new.rules):
        if old is None and unknown_signals:
            raise _Undecided("the policy that decided it was masked in the log or no longer loads")
        raise _Undecided(f"the record has no {' or '.join(unknown)}")
    return quiet


def _changes(before: Decision, after: Decision) -> tuple[Change, ...]:
    changes = []
    if before.text_action != after.text_action:
        changes.append(Change(item="text", before=before.text_action, after=after.text_action))
    elif before.redacted != after.redacted and after.text_action != "block":
        changes.append(Change(item="text", before=_redaction(before), after=_redaction(after)))
    for old, new in zip(before.calls, after.calls, strict=True):
        if old.action != new.action:
            changes.append(Change(item=old.tool, before=old.action, after=new.action))
    return tuple(changes)


def _redaction(decision: Decision) -> str:
    return f"redact {', '.join(decision.redacted)}" if decision.redacted else decision.text_action
