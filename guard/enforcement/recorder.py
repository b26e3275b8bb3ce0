"""Deciding answers and writing them to the log."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from guard.audit.approval_state import CallBinding, append_bindings, erase_expired_copies
from guard.audit.chain import Writer, from_micros
from guard.audit.recording import PreparedDecision, call_binding, is_decided
from guard.audit.store import Store
from guard.enforcement.announcing import Announcer
from guard.enforcement.checks import Verifier
from guard.enforcement.conversation_checks import note_flagged
from guard.enforcement.deciding import apply_rules, completed, with_cases
from guard.enforcement.defaults import added_positions, with_defaults
from guard.enforcement.limits import Uses, count, uses_of
from guard.enforcement.policy_in_force import PolicyInForce
from guard.enforcement.release import result_of
from guard.errors import InputError
from guard.evidence import Decision, Evidence, Response, Result
from guard.policy import Policy, sample_draw
from guard.strings import new_id

_SWEEP_SECONDS = 60


@dataclass(frozen=True)
class _DecidedAnswer:
    """One answer, ready to be appended if it passes no limit."""

    evidence: Evidence
    written: Response
    """The response without the defaults that were filled in."""
    decision: Decision
    """That of the policy's rules."""
    uses: Uses
    entry: PreparedDecision
    bindings: dict[str, CallBinding]


@dataclass(frozen=True)
class Decided:
    """Decisions that are not yet in the log, and so release nothing."""

    policy: Policy
    stream_id: str | None
    answers: Sequence[_DecidedAnswer]


class Recorder:
    """Checks an answer, decides it, writes the record, and gives the caller what is released.

    Args:
        functions: The decorated tools by name, whose defaults belong to the calls that are decided.
    """

    def __init__(
        self,
        store: Store,
        policies: PolicyInForce,
        verifiers: Sequence[Verifier],
        announce: Announcer,
        functions: Mapping[str, Callable[..., Any]],
    ) -> None:
        self._store = store
        self._policies = policies
        self._verifiers = verifiers
        self._announce = announce
        self._functions = functions
        self._next_sweep = 0.0

    def foresee(self, evidence: Evidence) -> Decision:
        """What `record` would decide, limits aside. Nothing is written."""
        policy = self._policies.current
        return apply_rules(policy, self._as_decided(policy, evidence))

    def decide(self, evidences: Sequence[Evidence], policy: Policy, stream_id: str | None = None) -> Decided:
        """Check answers and apply `policy`. `stream_id` is the id of the one answer's start, if it was streamed."""
        answers = []
        for written in evidences:
            record_id = stream_id or new_id("rec")
            evidence = self._as_decided(policy, written)
            decision = apply_rules(policy, evidence, sample_draw(record_id))
            entry = with_cases(self._store, record_id, evidence, decision)
            uses, bindings = uses_of(policy, evidence), self._bindings(written, evidence)
            answers.append(_DecidedAnswer(evidence, written.response, decision, uses, entry, bindings))
        return Decided(policy, stream_id, answers)

    def record(self, decided: Decided) -> list[Result]:
        """Write decisions in one transaction, and only then give what they release."""
        policy, stream_id = decided.policy, decided.stream_id
        with self._policies.recording(policy) as writer:
            if stream_id and is_decided(writer.connection, stream_id):
                raise InputError(f"Record {stream_id} is already decided. Call begin() for each stream.")
            entries = [self._append(writer, policy, answer) for answer in decided.answers]
            if time.monotonic() >= self._next_sweep:
                self._next_sweep = time.monotonic() + _SWEEP_SECONDS
                erase_expired_copies(writer)

        created_at = from_micros(writer.now)
        results = []
        for answer, entry in zip(decided.answers, entries, strict=True):
            as_written = answer.evidence.model_copy(update={"response": answer.written})
            results.append(result_of(entry.id, created_at, as_written, entry.decision))
        for result in results:
            self._announce(result)
        return results

    def _append(self, writer: Writer, policy: Policy, answer: _DecidedAnswer) -> PreparedDecision:
        """Limits are applied here, since only the transaction that counts a call knows what is counted before it."""
        entry, limited = answer.entry, count(writer, answer.decision, answer.uses)
        if limited != answer.decision:
            entry = with_cases(self._store, entry.id, answer.evidence, limited)
        entry.append_to(writer)
        append_bindings(writer, entry.id, answer.bindings)
        note_flagged(self._store, writer, answer.evidence, policy.untrusted)
        return entry

    def _as_decided(self, policy: Policy, written: Evidence) -> Evidence:
        filled = with_defaults(written, self._functions)
        return completed(policy, filled, self._store, self._verifiers, written.response)

    def _bindings(self, written: Evidence, decided: Evidence) -> dict[str, CallBinding]:
        bindings = {}
        for call, filled in zip(written.response.tool_calls, decided.response.tool_calls, strict=True):
            defaults = list(added_positions(call.arguments, filled.arguments))
            if defaults:
                bindings[call.id] = CallBinding(defaults, call_binding(self._store, call.name, call.arguments))
        return bindings
