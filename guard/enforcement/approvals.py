"""Using what a rule or a person allowed: the claim before a call runs, its outcome, and resuming a held record.

Each function here works inside one write transaction, so a claim cannot race a verdict or another claim.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from guard.audit.approval_state import ApprovalState, item_rules, matches_of, rules_of
from guard.audit.chain import TEXT, CaseRow, ItemRow, Writer, from_micros
from guard.audit.recording import call_binding, risk_of
from guard.audit.store import Store
from guard.enforcement.ordering import CANCELLED, WAITING, strictest, with_calls
from guard.enforcement.release import refusal, result_of
from guard.errors import Blocked, Held, ReviewError, Withheld
from guard.evidence import Action, Evidence, Result, RuleMatch, ToolCall
from guard.policy import Policy
from guard.strings import new_id

_MASKED = RuleMatch(
    name="masked-evidence",
    action="hold",
    reason="The policy changed, and reads text of which the log has only a masked copy.",
)


@dataclass(frozen=True)
class Claimed:
    """The right to run a call once."""

    call: ToolCall
    seq: int


class Approvals:
    """A record's held and allowed items under the policy in force."""

    def __init__(self, store: Store, writer: Writer, approval: ApprovalState, policy: Policy) -> None:
        self._store = store
        self._writer = writer
        self._approval = approval
        self._policy = policy
        self._original = approval.original()
        self._evidence = self._original or approval.content.evidence
        self.rechecked = False
        """Whether the policy in force changed anything."""

    def call(self, item: ItemRow) -> ToolCall:
        return self._evidence.response.tool_calls[item.position]

    def claim(self, item_id: str, name: str | None, arguments: dict[str, JsonValue] | None) -> Claimed | Withheld:
        """Without `name` and `arguments`, the stored ones. A refusal is returned, so that its entry is kept."""
        approval = self._approval
        item = approval.items[item_id]
        stored = self.call(item)
        given = {"name": name or stored.name, "arguments": stored.arguments if arguments is None else arguments}
        call = stored.model_copy(update=given)
        if approval.standing(item) in ("held", "released"):
            if not self._is_bound(call):
                approval.commit(self._writer, "mismatch", {"item": item_id})
                if arguments is None and self._original is None:
                    return Blocked(f"The log has only masked arguments of call {item_id}. Pass the call, not its id.")
                return Blocked(f"Call {item_id} was recorded with another tool or other arguments. It did not run.")
            self._recheck([other for other in approval.items.values() if TEXT < other.position <= item.position], call)
        item = approval.items[item_id]
        if approval.standing(item) != "released":
            return self._withheld(item)
        approval.put(item, state="claimed")
        facts = {"item": item_id, "case": item.case_id, "policy": self._policy.digest}
        return Claimed(call, approval.commit(self._writer, "claimed", facts))

    def resume(self, review_id: str) -> tuple[Result, bool]:
        """The record as it stands, and whether this case's item is still waiting."""
        approval = self._approval
        asked = approval.cases[review_id].item_id
        fresh = [item for item in approval.items.values() if item.id == asked or approval.was_withheld(item)]
        self._recheck(fresh)
        fresh = [approval.items[item.id] for item in fresh]
        done = {approval.record_id, *approval.items} - {item.id for item in fresh if approval.standing(item) != "used"}
        text = approval.items.get(approval.record_id)
        item = approval.items[asked]
        wanted = approval.standing(item) == "released" or (item is text and item.state == "succeeded")
        if wanted and not (self._is_intact() if item is text else self._is_bound(self.call(item))):
            raise ReviewError(f"Case {review_id} was handed over before, and the log has only a masked copy of it.")
        # The case to wait for next: this one, the one that replaced it, or another of the record.
        waiting = (
            approval.waits_for(each) for each in (item, *approval.items.values()) if approval.standing(each) == "held"
        )
        result = self._result(done, next((case.id for case in waiting if case), review_id))
        if text and approval.standing(text) == "released" and approval.was_withheld(text):
            approval.put(text, state="succeeded")
            approval.commit(self._writer, "delivered", {"item": text.id, "policy": self._policy.digest})
        return result, approval.standing(approval.items[asked]) == "held"

    def covers(self, item: ItemRow, rules: Sequence[RuleMatch]) -> bool:
        """Whether the person who is asked about the item is shown every one of these holds."""
        case = self._approval.case_of(item)
        shown = rules_of(case, self._approval.content.decision, self._approval.steps) if case and case.held else ()
        return {rule.name for rule in rules if rule.action == "hold"} <= {rule.name for rule in shown}

    def snapshot(self, review_id: str | None) -> Result:
        """The record's standing, with nothing handed over."""
        return self._result({self._approval.record_id, *self._approval.items}, review_id)

    def _is_bound(self, call: ToolCall) -> bool:
        return self._approval.content.bindings[call.id] == call_binding(self._store, call.name, call.arguments)

    def _is_intact(self) -> bool:
        """Whether the text at hand is the model's own."""
        if (binding := self._approval.content.bindings.get(self._approval.record_id)) is not None:
            return binding == self._store.digest("text", self._evidence.response.text)
        return self._original is not None or "response" not in self._approval.content.masked

    def _recheck(self, items: Sequence[ItemRow], given: ToolCall | None = None) -> None:
        """Apply the policy in force to what is about to be released. It can only tighten."""
        approval, policy, evidence = self._approval, self._policy, self._evidence
        if policy.digest == approval.content.decision.policy_digest:
            return
        if given:
            calls = tuple(given if call.id == given.id else call for call in evidence.response.tool_calls)
            evidence = evidence.model_copy(
                update={"response": evidence.response.model_copy(update={"tool_calls": calls})}
            )
        decision = policy.decide(evidence)
        masked = approval.content.masked if self._original is None else ()
        blind = any(rule.match.action != "review" and rule.reads_text_of(masked) for rule in policy.rules)
        for item in items:
            item = approval.items[item.id]
            if approval.standing(item) == "released":
                self._tighten(item, (*item_rules(item.id, decision), *([_MASKED] if blind else [])), evidence)

    def _tighten(self, item: ItemRow, rules: Sequence[RuleMatch], evidence: Evidence) -> None:
        approval, writer = self._approval, self._writer
        action, old, new = strictest([rule.action for rule in rules]), approval.case_of(item), None
        if action == "block":
            approval.refuse(item, "blocked")
        elif not self.covers(item, rules) or (action == "review" and old is None):
            if old and old.state in ("pending", "approved"):
                approval.put(old, state="superseded")
            new = CaseRow(new_id("rev"), approval.record_id, item.id, action == "hold", risk_of(evidence), writer.now)
            approval.put(new)
            approval.put(item, case_id=new.id)
        else:
            return
        facts = {"item": item.id, "case": new and new.id, "policy": self._policy.digest, "action": action}
        approval.commit(writer, "recheck", facts | {"rules": [rule.model_dump() for rule in rules]})
        self.rechecked = True

    def _present(self, item: ItemRow) -> tuple[Action, tuple[RuleMatch, ...], str | None]:
        """An item's action, rules and case as things stand."""
        approval = self._approval
        rules = item_rules(item.id, approval.content.decision)
        for step in approval.steps:
            if step.kind == "recheck" and step.facts["item"] == item.id:
                rules = matches_of(step)
        rules = tuple(rule for rule in rules if rule != WAITING)
        case, standing = approval.case_of(item), approval.standing(item)
        if standing == "held" and (pending := approval.waits_for(item)):
            return "hold", rules if pending is case else (WAITING, *rules), pending.id
        if standing != "refused":
            return "review" if case and not case.held else "allow", rules, item.case_id
        if case and case.state in ("rejected", "revoked"):
            reason = "A reviewer rejected it." if case.state == "rejected" else "A reviewer revoked the approval."
            rules = (RuleMatch(name=case.state, action="block", reason=reason), *rules)
        elif item.state == "cancelled":
            rules = (CANCELLED, *rules)
        return "block", rules, item.case_id

    def _result(self, done: set[str], review_id: str | None) -> Result:
        approval, evidence = self._approval, self._evidence
        decision, calls = approval.content.decision, []
        shared = item_rules(approval.record_id, decision)
        for call in decision.calls:
            action, rules, case_id = self._present(approval.items[call.call_id])
            calls.append(call.model_copy(update={"action": action, "rules": rules, "review_id": case_id}))
        text_action = decision.text_action
        told = {call.call_id for call in decision.calls if call.action != "hold"}
        told |= set() if text_action == "hold" else {approval.record_id}
        if text := approval.items.get(approval.record_id):
            text_action, shared, _ = self._present(text)
        elif text_action == "hold" and not evidence.response.text.strip():
            text_action = "allow"
        update = {"text_action": text_action, "rules": (*shared, *decision.rules), "review_id": review_id}
        decision = with_calls(decision.model_copy(update=update), calls)
        masked = {call.id for call in evidence.response.tool_calls if not self._is_bound(call)}
        masked |= set() if self._is_intact() else {approval.record_id}
        if text and approval.was_withheld(text) and text.state == "ready" and approval.record_id in done:
            # An approved answer is handed over by `resume` alone, which records that.
            masked.add(approval.record_id)
        return result_of(
            approval.record_id,
            from_micros(approval.decided_at),
            evidence,
            decision,
            done=done,
            omit=masked,
            told=told,
            text_rules=shared,
        )

    def _withheld(self, item: ItemRow) -> Withheld:
        action, rules, review_id = self._present(item)
        result = self.snapshot(review_id)
        if action == "hold":
            return Held(f"The call to {item.tool} is held for review as case {review_id}.", result, review_id)
        if action == "block":
            return Blocked(refusal(f"The call to {item.tool}", rules), result, review_id)
        if item.state == "claimed":
            problem = f"is running or was cut off. If it was cut off, a person can run: guard review settle {item.id}"
        else:
            problem = f"has already run and {item.state}. A call runs at most once."
        return Blocked(f"Call {item.id} {problem}", result, review_id)


def append_outcome(store: Store, claimed: Claimed, error: BaseException | None) -> None:
    """A claim that a person has settled meanwhile keeps their word; the outcome is logged beside it."""
    outcome = "succeeded" if error is None else "failed"
    with store.writing() as writer:
        approval = ApprovalState.of_item(writer.connection, claimed.call.id)
        if approval is None:
            raise ReviewError(f"Call {claimed.call.id} is gone from the store. Run: guard log verify")
        if (item := approval.items[claimed.call.id]).seq == claimed.seq:
            approval.put(item, state=outcome)
        facts = {"item": item.id} | ({} if error is None else {"error": type(error).__name__})
        approval.commit(writer, outcome, facts)
