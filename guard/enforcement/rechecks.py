"""Deciding an item again just before its release: under a new policy, as corrected, and against limits."""

from collections.abc import Mapping, Sequence

from guard.audit.approval_state import REAL_VALUES, ApprovalState, item_rules, rules_of
from guard.audit.chain import TEXT, CaseRow, ItemRow, Writer
from guard.audit.recording import risk_of
from guard.enforcement.arguments import Arguments
from guard.enforcement.checks import Verifier
from guard.enforcement.corrections import checked_again
from guard.enforcement.deciding import apply_rules, decide_again
from guard.enforcement.defaults import with_arguments
from guard.enforcement.limits import recount
from guard.enforcement.ordering import strictest
from guard.enforcement.standing import RecordView
from guard.evidence import Decision, RuleMatch
from guard.policy import Policy
from guard.strings import new_id

MASKED = RuleMatch(
    name="masked-evidence",
    action="hold",
    reason="The call is decided again by a rule that reads text of which the log has only a masked copy.",
)


class Rechecks:
    """The later looks at one record, inside a write transaction. They can only tighten.

    Args:
        verifiers: The user's checks. Without them a correction is not decided, and so must not be released.
    """

    def __init__(
        self,
        writer: Writer,
        state: ApprovalState,
        view: RecordView,
        policy: Policy,
        verifiers: Sequence[Verifier] | None,
    ) -> None:
        self._writer = writer
        self._state = state
        self._view = view
        self._policy = policy
        self._verifiers = verifiers
        self.has_tightened = False

    def apply(self, items: Sequence[ItemRow], arguments: Mapping[str, Arguments]) -> None:
        """Apply the policy in force to these items in order, with these real arguments by call id."""
        state = self._state
        is_new_policy = self._policy.digest != state.content.decision.policy_digest
        decision = None
        if is_new_policy or any(map(self._is_unverified, items)):
            decision = self._decide(arguments)
        for item in items:
            if decision and (is_new_policy or self._is_unverified(state.items[item.id])):
                self._apply_rules(state.items[item.id], decision, has_arguments=item.id in arguments)
            if item.position != TEXT and state.standing(state.items[item.id]) == "released":
                self._apply_limits(state.items[item.id], arguments)

    def covers(self, item: ItemRow, rules: Sequence[RuleMatch]) -> bool:
        """Whether the person who is asked about the item is shown every one of these holds."""
        shown = {rule.name for rule in self._state.rules_shown(item)}
        return all(rule.name in shown for rule in rules if rule.action == "hold")

    def limits_passed(self, call_id: str, arguments: Mapping[str, Arguments]) -> tuple[RuleMatch, ...]:
        """Count a call with these real arguments, and give the limits that it passes."""
        if not self._policy.limits:
            return ()
        return recount(self._writer, self._policy, with_arguments(self._view.evidence, arguments), call_id)

    def tighten(
        self, item: ItemRow, rules: Sequence[RuleMatch], values: str | None = None, body: bytes | None = None
    ) -> None:
        """Block an item, or open a new case for it. `values` is the digest of the real values that `body` shows."""
        state, writer = self._state, self._writer
        action, old, case_id = strictest([rule.action for rule in rules]), state.case_of(item), None
        if action == "block":
            state.refuse(item, "blocked")
        elif state.standing(item) != "refused":
            if old and old.state in ("pending", "approved"):
                state.put(old, state="superseded")
            case_id, risk = new_id("rev"), risk_of(self._view.evidence)
            state.put(CaseRow(case_id, state.record_id, item.id, action == "hold", risk, writer.now))
            state.put(item, case_id=case_id)
        facts = {"item": item.id, "case": case_id, "policy": self._policy.digest, "action": action}
        more = {"values": values} if values else {}
        state.commit(writer, "recheck", facts | more | {"rules": [rule.model_dump() for rule in rules]}, body)
        self.has_tightened = True

    def _decide(self, arguments: Mapping[str, Arguments]) -> Decision | None:
        evidence = with_arguments(self._view.evidence, arguments)
        if not self._state.corrections:
            decision = decide_again(self._policy, evidence)
        elif self._verifiers is not None:
            decision = apply_rules(self._policy, checked_again(self._policy, evidence, self._state, self._verifiers))
        else:
            return None
        self._view.redacted.update(decision.redacted)
        return decision

    def _apply_rules(self, item: ItemRow, decision: Decision, *, has_arguments: bool) -> None:
        state, policy = self._state, self._policy
        if state.standing(item) != "released":
            return
        blind = any(rule.match.action != "review" and rule.reads_text_of(self._view.masked) for rule in policy.rules)
        rules = (*item_rules(item.id, decision), *([MASKED] if blind else []))
        action = strictest([rule.action for rule in rules])
        needs_case = not self.covers(item, rules) or (action == "review" and item.case_id is None)
        is_unverified = self._is_unverified(item)
        if is_unverified:
            # Reasons count too: the reviewer may have been told only that a rule could not be evaluated.
            needs_case |= not {rule for rule in rules if rule.action == "hold"} <= set(state.rules_shown(item))
        if action == "block" or needs_case:
            self.tighten(item, rules)
        elif is_unverified and (has_arguments or self._has_all_values(item)):
            facts = {"item": item.id, "policy": policy.digest, "redacted": decision.redacted}
            state.commit(self._writer, "verified", facts)

    def _apply_limits(self, item: ItemRow, arguments: Mapping[str, Arguments]) -> None:
        state = self._state
        passed = self.limits_passed(item.id, arguments)
        if not passed:
            return
        case = state.case_of(item)
        shown = state.rules_shown(item)
        if case and not case.held:
            shown = [rule for rule in rules_of(case, state.content.decision, state.steps) if rule.action == "review"]
        new = [rule for rule in passed if rule.action == "block" or rule not in shown]
        if case and case.held:
            # A person has looked at this very call, and a case that only asks for a look would undo their approval.
            new = [rule for rule in new if rule.action != "review"]
        if new:
            # The new case takes the place of the old one, and so has its rules too.
            kept = [rule for rule in shown if rule.name != REAL_VALUES]
            self.tighten(item, list(dict.fromkeys([*new, *kept])))

    def _is_unverified(self, item: ItemRow) -> bool:
        """Whether an item is ready to go with a correction that the agent's own policy and verifiers have not seen."""
        state = self._state
        correction = state.correction(item.id)
        if correction is None or state.standing(item) != "released":
            return False
        later = (step for step in state.steps if step.seq > correction.seq)
        return not any(step.kind == "verified" and step.facts["item"] == item.id for step in later)

    def _has_all_values(self, item: ItemRow) -> bool:
        return self._view.is_intact(item.id) and (item.position == TEXT or not self._state.binding(item.id).hidden)
