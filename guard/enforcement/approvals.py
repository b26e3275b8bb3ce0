"""Using what a rule or a person allowed: claiming a call, deciding it again, and resuming a held record.

All of it happens inside one write transaction, so a claim cannot race a verdict or another claim.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from guard.audit.approval_state import ApprovalState, callee_of
from guard.audit.chain import TEXT, ItemRow, Writer
from guard.audit.recording import call_binding
from guard.audit.store import Store
from guard.enforcement.arguments import Arguments
from guard.enforcement.checks import Verifier
from guard.enforcement.defaults import with_recorded_defaults
from guard.enforcement.ordering import strictest
from guard.enforcement.rechecks import MASKED, Rechecks
from guard.enforcement.standing import RecordView, written_call
from guard.enforcement.values import HIDDEN
from guard.errors import Blocked, ReviewError, Withheld
from guard.evidence import Result, RuleMatch, ToolCall
from guard.policy import Policy

_OTHER_VALUES = RuleMatch(
    name="other-values", action="hold", reason="The function gets other values than the reviewer was shown."
)


@dataclass(frozen=True)
class Claimed:
    """The right to run a call once."""

    call: ToolCall
    """With the arguments to pass to its function."""
    seq: int
    """The log entry that last changed the call's state. It tells this claim from a later one."""
    decided: Arguments
    """The values that the policy saw, defaults included."""
    is_approved: bool
    """Whether a person had to approve it."""
    fingerprint: str | None
    """For a call that was made directly and held, that of the only Python call that may use this claim."""
    correction: int | None = None
    """The log entry of the reviewer's correction that `call` has."""
    was_released: bool = False
    """Whether the caller was given the call at its first decision, and so has that version in its history."""


class Corrected(Blocked):
    """A reviewer replaced the arguments that the caller was about to use. `call` is the version that may run."""

    def __init__(self, approved: Claimed) -> None:
        super().__init__(
            f"A reviewer corrected call {approved.call.id}, so it did not run with these arguments. "
            "Fetch its case again, and run the call that this gives."
        )
        self.call = approved.call
        self.approved = approved
        """A claim on `call` that was only looked at."""


def fits(bound: str | None, fingerprint: Callable[[], str]) -> bool:
    """Whether a Python call, whose fingerprint is taken only if need be, is the one that an approval binds."""
    if bound is None:
        return True
    actual = fingerprint()
    return bound in (actual, callee_of(actual))


class Approvals:
    """A record's held and allowed items under the policy in force.

    A refusal is returned and not raised, so that the transaction keeps its entry.

    Args:
        verifiers: The user's checks, which a reviewer's correction has yet to pass. None if they are not at hand.
    """

    def __init__(
        self,
        store: Store,
        writer: Writer,
        state: ApprovalState,
        policy: Policy,
        verifiers: Sequence[Verifier] | None = None,
    ) -> None:
        self._store = store
        self._verifiers = verifiers
        self._writer = writer
        self._state = state
        self._policy = policy
        self._view = RecordView(store, state)
        self._rechecks = Rechecks(writer, state, self._view, policy, verifiers)

    @property
    def rechecked(self) -> bool:
        """Whether deciding again changed anything."""
        return self._rechecks.has_tightened

    def claim(
        self, call_id: str, name: str | None, arguments: Arguments | None, fingerprint: Callable[[], str] | None
    ) -> Claimed | Withheld:
        """Claim a call if what the caller is about to run is what was recorded.

        Args:
            name: None for the recorded one, like `arguments`.
            fingerprint: Gives that of the caller's Python call. None if it has none at hand.
        """
        state = self._state
        item, binding, stored = state.items[call_id], state.binding(call_id), written_call(state, call_id)
        given = {"name": name or stored.name, "arguments": stored.arguments if arguments is None else arguments}
        call = stored.model_copy(update=given)
        filled = self._view.evidence.response.tool_calls[item.position].arguments
        decided = with_recorded_defaults(call.arguments, filled, binding.defaults)
        is_bound = self._is_present_version(call, decided)
        if state.standing(item) not in ("held", "released"):
            return self._view.refusal(item)
        if not is_bound and call_binding(self._store, call.name, call.arguments) in state.replaced_digests(call_id):
            return self._offer_correction(call_id, decided)
        if not is_bound and arguments is None:
            problem = f"The log has only masked arguments of call {call_id}. Pass the call, not its id."
        elif not is_bound:
            problem = f"Call {call_id} was recorded with another tool or other arguments. It did not run."
        elif binding.hidden or (fingerprint and not fits(binding.fingerprint, fingerprint)):
            problem = (
                f"Call {call_id} was made directly, with a function, an object or values that its JSON does not give. "
                "It did not run. Make the same call again."
            )
        else:
            return self.take(call, decided)
        state.commit(self._writer, "mismatch", {"item": call_id})
        return Blocked(problem)

    def take(
        self, call: ToolCall, decided: Arguments, *, only_look: bool = False, correction: int | None = None
    ) -> Claimed | Withheld:
        """Claim a call that is known to be the recorded one. If it was corrected since, the refusal is `Corrected`.

        Args:
            only_look: Just tell whether it could be claimed.
            correction: The log entry of the correction that `call` is known to have.
        """
        state = self._state
        item, latest = state.items[call.id], state.correction(call.id)
        may_be_replaced = latest is not None and latest.seq != correction
        if may_be_replaced and (self._verifiers is None or not self._is_present_version(call, decided)):
            return self._offer_correction(call.id, decided)
        if state.standing(item) in ("held", "released"):
            up_to_it = [other for other in state.items.values() if TEXT < other.position <= item.position]
            self._rechecks.apply(up_to_it, {call.id: decided})
        item = state.items[call.id]
        if state.standing(item) != "released":
            return self._view.refusal(item)
        if not only_look:
            state.put(item, state="claimed")
            state.commit(
                self._writer, "claimed", {"item": item.id, "case": item.case_id, "policy": self._policy.digest}
            )
        case, seq = state.case_of(item), state.items[call.id].seq
        return Claimed(
            call,
            seq,
            decided,
            is_approved=bool(case and case.held),
            fingerprint=state.binding(call.id).fingerprint,
            correction=latest.seq if latest else None,
            was_released=state.content.decision.calls[item.position].action != "hold",
        )

    def confirm(
        self, claimed: Claimed, values: Arguments, rules: Sequence[RuleMatch], note: str, *, contradicts: bool
    ) -> Claimed | Withheld:
        """Keep a claim whose function gets other values than were decided, or undo it if they are held or blocked.

        Args:
            values: All that the function gets.
            rules: Those that apply to these values.
            note: The difference, for the log and the reviewer.
            contradicts: Whether a value is another than the decided one, and not merely one more.
        """
        state, call_id = self._state, claimed.call.id
        item = state.items[call_id]
        if item.seq != claimed.seq:
            return Blocked(f"A person has settled call {call_id} meanwhile. It did not run.")
        digest, shown = call_binding(self._store, claimed.call.name, values), self._values_shown(item)
        rules = [*rules, *self._rechecks.limits_passed(call_id, {call_id: values})]
        if claimed.is_approved and shown != digest and (contradicts or shown is not None):
            rules.append(_OTHER_VALUES)
        masked = [part for part in self._view.masked if part != "response"]
        for rule in self._policy.rules:
            if rule.match.action != "review" and rule.reads_text_of(["response"]) and rule.reads_text_of(masked):
                rules.append(MASKED)
                break
        # Reasons count too: a rule that could not be evaluated without a value was another question than its match.
        holds = {rule for rule in rules if rule.action == "hold"}
        is_covered = holds <= set(state.rules_shown(item)) and _OTHER_VALUES not in holds
        action = strictest([rule.action for rule in rules])
        body = self._store.text_body(state.original() or state.content.evidence, note=note)
        if action == "block" or (action == "hold" and not is_covered):
            self._rechecks.tighten(state.unclaim(call_id), rules, digest, body)
            return self._view.refusal(state.items[call_id])
        if action == "review" and item.case_id is None:
            self._rechecks.tighten(item, rules, digest, body)
        else:
            state.commit(self._writer, "confirmed", {"item": call_id, "policy": self._policy.digest}, body)
        return replace(claimed, seq=state.items[call_id].seq, decided=values)

    def resume(self, review_id: str) -> tuple[Result, bool]:
        """The record as it stands, and whether this case's item is still waiting."""
        state = self._state
        asked = state.cases[review_id].item_id
        fresh = [item.id for item in state.items.values() if item.id == asked or state.was_withheld(item)]
        self._rechecks.apply([state.items[item_id] for item_id in fresh], {})
        unused = {item_id for item_id in fresh if state.standing(state.items[item_id]) != "used"}
        item, text = state.items[asked], state.items.get(state.record_id)
        wanted = state.standing(item) == "released" or (item is text and item.state == "succeeded")
        if wanted and not self._view.is_intact(asked):
            raise ReviewError(f"Case {review_id} was handed over before, and the log has only a masked copy of it.")
        # The case to wait for next: this one, the one that replaced it, or another of the record.
        waiting = (state.waits_for(each) for each in (item, *state.items.values()) if state.standing(each) == "held")
        next_case = next((case.id for case in waiting if case), review_id)
        result = self._view.result({state.record_id, *state.items} - unused, next_case)
        if text and state.standing(text) == "released" and state.was_withheld(text):
            state.put(text, state="succeeded")
            facts = {"item": text.id, "policy": self._policy.digest, "redacted": result.decision.redacted}
            state.commit(self._writer, "delivered", facts)
        state.hand_over(self._writer, [call.id for call in result.tool_calls], for_good=False)
        return result, state.standing(state.items[asked]) == "held"

    def covers(self, item: ItemRow, rules: Sequence[RuleMatch]) -> bool:
        """Whether the person who is asked about the item is shown every one of these holds."""
        return self._rechecks.covers(item, rules)

    def _is_present_version(self, call: ToolCall, decided: Arguments) -> bool:
        state = self._state
        if call_binding(self._store, call.name, call.arguments) == state.binding(call.id).written:
            return True
        return call_binding(self._store, call.name, decided) == state.content.bindings[call.id]

    def _offer_correction(self, call_id: str, callers_values: Arguments) -> Withheld:
        """The refusal of a version that a reviewer replaced. It has the corrected call, if that may run now."""
        state = self._state
        item, correction = state.items[call_id], state.correction(call_id)
        assert correction is not None
        if state.standing(item) != "released":
            return self._view.refusal(item)
        if not self._view.is_intact(call_id):
            return Blocked(f"A reviewer corrected call {call_id}, and the log has only a masked copy. It did not run.")
        decided = dict(self._view.evidence.response.tool_calls[item.position].arguments)
        if state.binding(call_id).hidden:
            # Only the caller has these secrets, and no edit can have changed an argument that holds one.
            decided |= {key: value for key, value in callers_values.items() if HIDDEN in json.dumps(decided.get(key))}
        looked_at = self.take(written_call(state, call_id), decided, only_look=True, correction=correction.seq)
        return Corrected(looked_at) if isinstance(looked_at, Claimed) else looked_at

    def _values_shown(self, item: ItemRow) -> object:
        """The digest of the real values for which the item's case was opened, if it was opened for any."""
        correction = self._state.correction(item.id)
        for step in self._state.steps:
            if step.kind == "recheck" and step.facts["case"] == item.case_id:
                return None if correction and correction.seq > step.seq else step.facts.get("values")
        return None
