"""Runs the examples in a policy file through the real checks and the real decision."""

from datetime import UTC, datetime
from importlib.metadata import version
from operator import itemgetter

from guard.enforcement.deciding import apply_rules, checked
from guard.enforcement.defaults import with_defaults
from guard.enforcement.offline import OfflineDecider
from guard.enforcement.redacting import blocked_reply, redacted_text
from guard.evidence import (
    BUILT_IN_FINDINGS,
    CONCEPT_PREFIX,
    Action,
    Check,
    Evidence,
    Finding,
    Provenance,
    Record,
    Request,
    Response,
    RuleMatch,
    Signals,
    Tool,
    ToolCall,
    finding_type,
)
from guard.policy import Policy
from guard.policy.document import PolicyExample, SupposedCheck, SupposedFinding, duration
from guard.policy.rules import PROFILE_CONCEPTS
from guard.policy.view import FAILED

_SUPPOSED = "Supposed by the example."


class ExampleResult(Record):
    """What one example expected, and what it got."""

    name: str
    passed: bool
    expected: Action
    expected_rules: tuple[str, ...] | None
    expected_text: str | None
    action: Action
    rules: tuple[RuleMatch, ...]
    text: str
    """What the caller would get."""


def run_examples(policy: Policy) -> list[ExampleResult]:
    """Decide each of the policy's examples. No model is needed."""
    return [_run(example, policy) for example in policy.examples]


def _run(example: PolicyExample, policy: Policy) -> ExampleResult:
    if policy.limits and "conversation_id" not in example.model_fields_set:
        example = example.model_copy(update={"conversation_id": "example"})
    now = datetime.now(UTC)
    evidence = _evidence(example, policy)
    decision = _after_earlier_calls(example, policy, now).count(evidence, apply_rules(policy, evidence), now)

    text = ""
    if decision.text_action == "block":
        text = blocked_reply(decision)
    elif decision.text_action != "hold":
        text = redacted_text(example.answer, decision.redacted)
    same_rules = example.rules is None or set(example.rules) == {rule.name for rule in decision.rules}
    return ExampleResult(
        name=example.name,
        passed=decision.action == example.expect and same_rules and example.text in (None, text),
        expected=example.expect,
        expected_rules=example.rules,
        expected_text=example.text,
        action=decision.action,
        rules=decision.rules,
        text=text,
    )


def _after_earlier_calls(example: PolicyExample, policy: Policy, now: datetime) -> OfflineDecider:
    """A decider that has counted the example's earlier calls."""
    decider = OfflineDecider(policy)
    timed = [(now - duration(call.ago) if call.ago else now, call) for call in example.earlier]
    for at, call in sorted(timed, key=itemgetter(0)):
        own = call.model_dump(include={"metadata", "conversation_id"}, exclude_none=True)
        evidence = _evidence(example.model_copy(update={**own, "calls": (call,)}), policy)
        decider.suppose_released(evidence, [evidence.response.tool_calls[0].id], at)
    return decider


def _evidence(example: PolicyExample, policy: Policy) -> Evidence:
    calls = tuple(
        ToolCall(id=f"call_{number}", name=call.name, arguments=call.arguments)
        for number, call in enumerate(example.calls)
    )
    tools = tuple(Tool(name=call.name) for call in calls) if example.tools is None else example.tools
    request = Request(
        messages=example.messages, tools=tools, metadata=example.metadata, conversation_id=example.conversation_id
    )
    response = Response(
        text=example.answer,
        reasoning=example.reasoning,
        reasoning_span=(0, len(example.reasoning)) if example.reasoning else None,
        raw=example.reasoning + example.answer,
        tool_calls=calls,
        finish_reason="tool_calls" if calls else "stop",
    )
    provenance = Provenance(library_version=version("depthguard"), capture="none")
    written = Evidence(request=request, response=response, provenance=provenance, signals=_signals(example, policy))
    evidence = checked(policy, with_defaults(written, {}), (), response)
    return evidence.model_copy(update={"checks": _with_supposed_checks(evidence, example, policy)})


def _with_supposed_checks(evidence: Evidence, example: PolicyExample, policy: Policy) -> tuple[Check, ...]:
    supposed = dict.fromkeys(policy.verifiers, SupposedCheck()) | example.checks
    checks = [check for check in evidence.checks if check.name not in supposed]
    for name, outcome in supposed.items():
        flagged = None if outcome.status in FAILED else outcome.flagged
        for call_id in (None, *(call.id for call in evidence.response.tool_calls)):
            checks.append(Check(name=name, status=outcome.status, flagged=flagged, reason=_SUPPOSED, call_id=call_id))
    return tuple(checks)


def _signals(example: PolicyExample, policy: Policy) -> Signals:
    concepts = [CONCEPT_PREFIX + name for name in (*policy.concepts, *PROFILE_CONCEPTS)]
    quiet = dict.fromkeys([*BUILT_IN_FINDINGS, *concepts, *sorted(policy.extra_signals)], SupposedFinding())
    supposed = quiet | example.signals.named()
    return Signals.from_named({name: _finding(finding_type(name), given) for name, given in supposed.items()})


def _finding(kind: type[Finding], supposed: SupposedFinding) -> Finding:
    if supposed.status != "ok":
        return kind.without_values(supposed.status, _SUPPOSED)
    score = float(supposed.flagged) if supposed.score is None else supposed.score
    return kind(status="ok", score=score, threshold=0.5, flagged=supposed.flagged)
