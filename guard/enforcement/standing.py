"""A record as it stands after verdicts and later policies, in the form that a caller may see."""

from guard.audit.approval_state import ApprovalState, item_rules, matches_of, redacted_checks
from guard.audit.chain import ItemRow, from_micros
from guard.audit.recording import call_binding
from guard.audit.store import Store
from guard.enforcement.defaults import with_arguments, without_defaults
from guard.enforcement.ordering import CANCELLED, WAITING, with_calls
from guard.enforcement.release import refusal, result_of
from guard.errors import Blocked, Held, Withheld
from guard.evidence import Action, Result, RuleMatch, ToolCall

CORRECTED = RuleMatch(name="corrected", action="allow", reason="A reviewer edited it before approving it.")


def written_call(state: ApprovalState, call_id: str) -> ToolCall:
    """A recorded call without the defaults that were filled in. It is unmasked if the store still has it so."""
    call = (state.original() or state.content.evidence).response.tool_calls[state.items[call_id].position]
    return call.model_copy(update={"arguments": without_defaults(call.arguments, state.binding(call_id).defaults)})


class RecordView:
    """Builds results and refusals from a record's present state. Nothing masked is ever put in them."""

    def __init__(self, store: Store, state: ApprovalState) -> None:
        self._store = store
        self._state = state
        original = state.original()
        self.evidence = original or state.content.evidence
        """As it was decided, with defaults."""
        self.masked = state.content.masked if original is None else ()
        """The fields of `evidence` that differ from what the policy saw."""
        self.redacted = set(redacted_checks(state.content.decision, state.steps))
        """The checks whose findings are cut out of the text."""

    def is_intact(self, item_id: str) -> bool:
        """Whether the text, or a call's arguments, are at hand as their author wrote them."""
        state = self._state
        if item_id != state.record_id:
            call, binding = written_call(state, item_id), state.binding(item_id)
            return binding.written == call_binding(self._store, call.name, call.arguments)
        if item_id in state.content.bindings:
            return state.content.bindings[item_id] == self._store.digest("text", self.evidence.response.text)
        return "response" not in self.masked

    def result(self, done: set[str], review_id: str | None) -> Result:
        """The record's result. The items in `done` are not handed over, and `review_id` is the case to wait for."""
        state, evidence = self._state, self.evidence
        decision, calls = state.content.decision, []
        shared = item_rules(state.record_id, decision)
        for call in decision.calls:
            action, rules, case_id = self._present(state.items[call.call_id])
            calls.append(call.model_copy(update={"action": action, "rules": rules, "review_id": case_id}))
        text_action, text = decision.text_action, state.items.get(state.record_id)
        told = {call.call_id for call in decision.calls if call.action != "hold"}
        if text_action != "hold":
            told.add(state.record_id)
        if text:
            text_action, shared, _ = self._present(text)
        elif text_action == "hold" and not evidence.response.text.strip():
            text_action = "allow"
        update = {"text_action": text_action, "rules": (*shared, *decision.rules), "review_id": review_id}
        decision = with_calls(decision.model_copy(update={**update, "redacted": tuple(sorted(self.redacted))}), calls)

        call_ids = [call.call_id for call in calls]
        omit = {item_id for item_id in (state.record_id, *call_ids) if not self.is_intact(item_id)}
        omit |= {call_id for call_id in call_ids if state.binding(call_id).hidden}
        if text and state.was_withheld(text) and text.state == "ready" and state.record_id in done:
            # An approved answer is handed over by `resume` alone, which records that.
            omit.add(state.record_id)
        if state.corrections or ("response" in self.masked and evidence.response.reasoning):
            # It can quote what a reviewer took out, and no digest tells whether the masking touched it.
            omit.add("reasoning")
        written = with_arguments(evidence, {call_id: written_call(state, call_id).arguments for call_id in call_ids})
        created_at = from_micros(state.decided_at)
        return result_of(state.record_id, created_at, written, decision, done=done, omit=omit, told=told)

    def refusal(self, item: ItemRow) -> Withheld:
        """Why a call cannot run now, as the exception to raise."""
        action, rules, review_id = self._present(item)
        result = self.result({self._state.record_id, *self._state.items}, review_id)
        if action == "hold":
            return Held(f"The call to {item.tool} is held for review as case {review_id}.", result, review_id)
        if action == "block":
            return Blocked(refusal(f"The call to {item.tool}", rules), result, review_id)
        if item.state == "claimed":
            problem = f"is running or was cut off. If it was cut off, a person can run: guard review settle {item.id}"
        else:
            problem = f"has already run and {item.state}. A call runs at most once."
        return Blocked(f"Call {item.id} {problem}", result, review_id)

    def _present(self, item: ItemRow) -> tuple[Action, tuple[RuleMatch, ...], str | None]:
        """An item's action, rules and case as things stand."""
        state = self._state
        rules = item_rules(item.id, state.content.decision)
        for step in state.steps:
            if step.kind == "recheck" and step.facts["item"] == item.id:
                rules = matches_of(step)
        rules = tuple(rule for rule in rules if rule != WAITING)
        case, standing = state.case_of(item), state.standing(item)
        pending = state.waits_for(item)
        if standing == "held" and pending:
            return "hold", rules if pending is case else (WAITING, *rules), pending.id
        if standing != "refused":
            rules = (*rules, CORRECTED) if state.correction(item.id) else rules
            return "review" if case and not case.held else "allow", rules, item.case_id
        if case and case.state in ("rejected", "revoked"):
            reason = "A reviewer rejected it." if case.state == "rejected" else "A reviewer revoked the approval."
            for step in state.steps:
                if step.kind == "rejected" and step.facts["case"] == case.id and "reason" in step.content:
                    reason += f" Their reason: {step.content['reason']}"
            rules = (RuleMatch(name=case.state, action="block", reason=reason), *rules)
        elif item.state == "cancelled":
            rules = (CANCELLED, *rules)
        return "block", rules, item.case_id
