"""Calls that come with no id: those of a decorated function, and those in code that a model wrote."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version

from sqlalchemy import select

from guard.audit.approval_state import ApprovalState, CallBinding, append_bindings
from guard.audit.chain import Writer, from_micros
from guard.audit.recording import call_binding
from guard.audit.schema import repeats
from guard.audit.store import Store
from guard.enforcement.announcing import Announcer
from guard.enforcement.approvals import Approvals, Claimed
from guard.enforcement.arguments import Invocation
from guard.enforcement.checks import Verifier
from guard.enforcement.deciding import apply_rules, completed, with_cases, with_origins
from guard.enforcement.defaults import added_positions, with_arguments, with_recorded_defaults
from guard.enforcement.gate import Gate
from guard.enforcement.limits import count, uses_of
from guard.enforcement.ordering import tightened, with_calls
from guard.enforcement.policy_in_force import PolicyInForce
from guard.enforcement.release import RELEASED, result_of
from guard.enforcement.standing import written_call
from guard.errors import Held
from guard.evidence import (
    CONCEPT_PREFIX,
    Decision,
    Evidence,
    Provenance,
    Response,
    Result,
    RuleMatch,
    Signals,
    Tool,
    ToolCall,
)
from guard.policy import Policy
from guard.strings import new_id

REJECTION_SECONDS = 24 * 3600
"""For this long, repeating a rejected call that has no id gets the rejection. Later it is a new question."""
_VERSION = version("depthguard")
# While a call is held, no other object may take the address of one that its fingerprint knows by address.
_KEPT_ALIVE: dict[str, list[object]] = {}


class DirectCalls:
    """Finds the record of a call that has no id, or makes one, and claims it.

    Args:
        signals: Whether signals are on. A call with no generation behind it then has them as unavailable.
    """

    def __init__(
        self,
        store: Store,
        policies: PolicyInForce,
        verifiers: Sequence[Verifier],
        announce: Announcer,
        gate: Gate,
        *,
        signals: bool,
    ) -> None:
        self._store = store
        self._policies = policies
        self._verifiers = verifiers
        self._announce = announce
        self._gate = gate
        self._signals = signals

    def claim(self, invocation: Invocation, latest: Sequence[Result], *, only_look: bool = False) -> Claimed:
        """Claim a call as one that the latest generation made, as one that was held before, or else as a new one.

        Args:
            latest: The results of the generation that led to the call, if any did.
            only_look: Raise `Held` or `Blocked` as usual, but leave the claim for `Gate.claim_again`.
        """
        fingerprint = self._gate.fingerprint(invocation)
        parsed = self._parsed_call(invocation, latest)
        if parsed is None:
            # With several sequences there is no telling whose call it is, and so no evidence behind it.
            return self._claim_own(invocation, fingerprint, latest[0] if len(latest) == 1 else None, only_look)
        claimed = self._gate.confirm(self._gate.claim(parsed.id, parsed.name, parsed.arguments), invocation)
        if only_look:
            self._gate.give_back(claimed)
        return claimed

    def _claim_own(self, invocation: Invocation, fingerprint: str, source: Result | None, only_look: bool) -> Claimed:
        policy, store, record_id = self._policies.current, self._store, new_id("rec")
        call = ToolCall(id=new_id("call"), name=invocation.name, arguments=invocation.given)
        written = self._evidence_of(call, source, policy)
        real = with_arguments(written, {call.id: invocation.arguments})
        evidence = _with_checks_of(source, completed(policy, real, store, self._verifiers, written.response))
        decision = _with_source(apply_rules(policy, evidence), source)
        logged = with_arguments(evidence, {call.id: invocation.logged})
        if invocation.logged != invocation.arguments:
            # Origins quote the values, of which some must not be logged.
            logged = with_origins(policy, logged)
        prepare = partial(with_cases, store, record_id, logged, ask_about_text=False)
        entry, uses = prepare(decision), uses_of(policy, evidence)
        binding = self._binding(invocation, fingerprint)
        conversation = evidence.request and evidence.request.conversation_id
        key = store.digest("repeat", conversation, call_binding(store, call.name, invocation.logged), fingerprint)

        with self._policies.releasing(policy) as writer:
            state = self._asked_before(writer, key, decision.calls[0].rules, policy)
            is_new = state is None
            if state is None:
                limited = count(writer, decision, uses)
                if limited != decision:
                    decision, entry = limited, prepare(limited)
                entry.append_to(writer)
                if decision.action == "hold" or binding.hidden:
                    append_bindings(writer, record_id, {call.id: binding})
                if decision.action == "hold":
                    writer.connection.execute(repeats.delete().where(repeats.c.digest == key))
                    writer.connection.execute(repeats.insert(), {"digest": key, "record_id": record_id})
                writer.flush()
                state = ApprovalState(writer.connection, record_id)
            approvals = Approvals(store, writer, state, policy)
            recorded = call.model_copy(update={"id": next(iter(state.items))})
            outcome = approvals.take(recorded, invocation.arguments, only_look=only_look)
        if isinstance(outcome, Held) and invocation.by_identity:
            _KEPT_ALIVE[key] = invocation.by_identity
        elif isinstance(outcome, Claimed):
            _KEPT_ALIVE.pop(key, None)
        if is_new:
            self._announce(result_of(record_id, from_micros(writer.now), logged, entry.decision))
        return self._gate.granted(outcome, approvals)

    def _binding(self, invocation: Invocation, fingerprint: str) -> CallBinding:
        given = {key: invocation.logged[key] for key in invocation.given}
        return CallBinding(
            defaults=list(added_positions(given, invocation.logged)),
            written=call_binding(self._store, invocation.name, given),
            fingerprint=fingerprint if invocation.function else None,
            hidden=given != invocation.given,
        )

    def _parsed_call(self, invocation: Invocation, latest: Sequence[Result]) -> ToolCall | None:
        """The first unused call like this one that the model wrote, else a used one."""
        used = None
        for result in latest:
            for verdict in result.decision.calls:
                if verdict.tool != invocation.name:
                    continue
                with self._store.database.read() as connection:
                    state = ApprovalState(connection, result.id)
                    call = self._matching(invocation, result, state, verdict.call_id)
                if call and state.standing(state.items[call.id]) != "used":
                    return call
                used = used or call
        return used

    def _matching(self, invocation: Invocation, result: Result, state: ApprovalState, call_id: str) -> ToolCall | None:
        """A recorded call with its real arguments, if `invocation` makes it."""
        call = next((each for each in result.tool_calls if each.id == call_id), None) or written_call(state, call_id)
        filled = (state.original() or state.content.evidence).response.tool_calls[state.items[call_id].position]
        binding = state.binding(call_id)
        # The logged values may be masked, but the keys tell which of the caller's values the model wrote.
        at_hand = {key: value for key, value in invocation.arguments.items() if key in call.arguments}
        for written in (call.arguments, at_hand):
            decided = with_recorded_defaults(written, filled.arguments, binding.defaults)
            is_bound = call_binding(self._store, invocation.name, written) == binding.written
            if is_bound and invocation.is_call(invocation.name, written, decided):
                return call.model_copy(update={"name": invocation.name, "arguments": written})
        return None

    def _evidence_of(self, call: ToolCall, source: Result | None, policy: Policy) -> Evidence:
        if source is not None:
            evidence, request = source.evidence, source.evidence.request
            if request and not request.tools:
                # The tools of watched code are described in its prompt; decorating one is what offers it.
                request = request.model_copy(update={"tools": (Tool(name=call.name),)})
            response = evidence.response.model_copy(update={"tool_calls": (call,)})
            return evidence.model_copy(update={"request": request, "response": response})
        names = [*(CONCEPT_PREFIX + name for name in policy.concepts), *sorted(policy.extra_signals)]
        signals = Signals.without_values(names, "unavailable", "A direct call has no generation behind it.")
        return Evidence(
            request=None,
            response=Response(tool_calls=(call,), finish_reason="tool_calls"),
            provenance=Provenance(library_version=_VERSION, capture="none"),
            signals=signals if self._signals else None,
        )

    def _asked_before(
        self, writer: Writer, key: str, rules: Sequence[RuleMatch], policy: Policy
    ) -> ApprovalState | None:
        """The record in which a person was asked about the same call, if that question still stands."""
        record_id = writer.connection.scalar(select(repeats.c.record_id).where(repeats.c.digest == key))
        if record_id is None or any(rule.action == "block" for rule in rules):
            return None
        state = ApprovalState(writer.connection, record_id)
        (item,) = state.items.values()
        case = state.case_of(item)
        if case and case.state in ("rejected", "revoked"):
            return state if writer.now - (case.decided_at or 0) < REJECTION_SECONDS * 1e6 else None
        if item.state == "claimed":
            return state
        if item.state != "ready":
            return None
        if Approvals(self._store, writer, state, policy).covers(item, rules):
            return state
        # There is a new reason to hold it. The new case replaces the old, so that the call cannot run once for each.
        if case:
            state.put(case, state="superseded")
        state.refuse(item)
        state.commit(writer, "superseded", {"item": item.id, "case": item.case_id})
        return None


def _with_checks_of(source: Result | None, evidence: Evidence) -> Evidence:
    """The caller read this call from the answer's text itself, so only that answer's own check says if one was lost."""
    if source is None:
        return evidence
    checks = [check for check in evidence.checks if check.name != "unparsed_call"]
    checks += [check for check in source.evidence.checks if check.name == "unparsed_call"]
    return evidence.model_copy(update={"checks": tuple(checks)})


def _with_source(decision: Decision, source: Result | None) -> Decision:
    """A call is no freer than the answer that led to it."""
    if source is None or source.decision.text_action in RELEASED:
        return decision
    reason = "The answer behind it was withheld."
    inherited = RuleMatch(name="answer-withheld", action=source.decision.text_action, reason=reason)
    return with_calls(decision, [tightened(decision.calls[0], inherited)])
