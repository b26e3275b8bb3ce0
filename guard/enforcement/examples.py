"""Runs the examples in a policy file through the real checks and the real decision."""

from importlib.metadata import version

from guard.enforcement.checks import run_checks
from guard.enforcement.defaults import with_defaults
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
from guard.policy.document import PolicyExample, SupposedCheck, SupposedFinding
from guard.policy.rules import PROFILE_CONCEPTS
from guard.policy.view import FAILED

_SUPPOSED = "Supposed by the example."


class ExampleResult(Record):
    """What one example expected, and what it got."""

    name: str
    passed: bool
    expected: Action
    expected_rules: tuple[str, ...] | None
    action: Action
    rules: tuple[RuleMatch, ...]


def run_examples(policy: Policy) -> list[ExampleResult]:
    """Decide each of the policy's examples. No model is needed."""
    results = []
    for example in policy.examples:
        decision = policy.decide(with_defaults(_evidence(example, policy), {}))
        same_rules = example.rules is None or set(example.rules) == {rule.name for rule in decision.rules}
        results.append(
            ExampleResult(
                name=example.name,
                passed=decision.action == example.expect and same_rules,
                expected=example.expect,
                expected_rules=example.rules,
                action=decision.action,
                rules=decision.rules,
            )
        )
    return results


def _evidence(example: PolicyExample, policy: Policy) -> Evidence:
    calls = tuple(ToolCall(id=f"call_{n}", **call.model_dump()) for n, call in enumerate(example.calls))
    tools = tuple(Tool(name=call.name) for call in calls) if example.tools is None else example.tools
    request = Request(messages=example.messages, tools=tools, metadata=example.metadata)
    response = Response(
        text=example.answer,
        reasoning=example.reasoning,
        raw=example.reasoning + example.answer,
        tool_calls=calls,
        finish_reason="tool_calls" if calls else "stop",
    )
    return Evidence(
        request=request,
        response=response,
        provenance=Provenance(library_version=version("depthguard"), capture="none"),
        signals=_signals(example, policy),
        checks=_checks(example, policy, request, response),
    )


def _checks(example: PolicyExample, policy: Policy, request: Request, response: Response) -> tuple[Check, ...]:
    supposed = dict.fromkeys(policy.verifiers, SupposedCheck()) | example.checks
    checks = [check for check in run_checks(request, response) if check.name not in supposed]
    for name, outcome in supposed.items():
        flagged = None if outcome.status in FAILED else outcome.flagged
        for call_id in (None, *(call.id for call in response.tool_calls)):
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
