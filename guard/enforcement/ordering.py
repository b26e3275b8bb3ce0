"""The calls of one answer are a sequence: a later one may rely on an earlier one having run."""

from collections.abc import Sequence

from guard.evidence import ACTIONS, Action, CallDecision, Decision, RuleMatch

WAITING = RuleMatch(name="after-held-call", action="hold", reason="An earlier call of this answer is held.")
CANCELLED = RuleMatch(name="after-refused-call", action="block", reason="An earlier call of this answer was refused.")


def in_order(decision: Decision) -> Decision:
    """A policy's decision, with the calls after a held one waiting and those after a blocked one cancelled."""
    calls: list[CallDecision] = []
    earlier: Action = "allow"
    for call in decision.calls:
        cause = {"hold": WAITING, "block": CANCELLED}.get(earlier)
        earlier = strictest([earlier, call.action])
        calls.append(tightened(call, cause) if cause and earlier != call.action else call)
    return with_calls(decision, calls) if calls else decision


def strictest(actions: Sequence[Action]) -> Action:
    """The strictest of some actions; `allow` if there are none."""
    return max(actions, key=ACTIONS.index, default="allow")


def tightened(call: CallDecision, rule: RuleMatch) -> CallDecision:
    """A call's decision with one more rule that applies to it."""
    rules = tuple(dict.fromkeys((rule, *call.rules)))
    return call.model_copy(update={"action": strictest([call.action, rule.action]), "rules": rules})


def with_calls(decision: Decision, calls: Sequence[CallDecision]) -> Decision:
    """`decision` with other decisions for its calls, and its summary made to match."""
    rules = dict.fromkeys((*decision.rules, *(rule for call in calls for rule in call.rules)))
    action = strictest([decision.text_action, *(call.action for call in calls)])
    return decision.model_copy(update={"calls": tuple(calls), "rules": tuple(rules), "action": action})
