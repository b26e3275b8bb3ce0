"""Runs the examples in a policy file through the real checks and the real decision."""

from importlib.metadata import version
from typing import TypeVar

from guard.enforcement.checks import run_checks
from guard.evidence import (
    Action,
    Check,
    Concept,
    Evidence,
    Finding,
    Hallucination,
    Injection,
    Provenance,
    Record,
    Request,
    Response,
    RuleMatch,
    Signals,
    Tool,
    ToolCall,
)
from guard.policy import Policy
from guard.policy.document import Example, Outcome, Reading
from guard.policy.rules import PROFILE_CONCEPTS
from guard.policy.view import FAILED

_Signal = TypeVar("_Signal", bound=Finding)
_SUPPOSED = "Supposed by the example."


class ExampleResult(Record):
    name: str
    passed: bool
    expected: Action
    expected_rules: tuple[str, ...] | None
    action: Action
    rules: tuple[RuleMatch, ...]


def run_examples(policy: Policy) -> list[ExampleResult]:
    results = []
    for example in policy.examples:
        decision = policy.decide(_evidence(example, policy))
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


def _evidence(example: Example, policy: Policy) -> Evidence:
    calls = tuple(ToolCall(id=f"call_{n}", **call.model_dump()) for n, call in enumerate(example.calls))
    tools = tuple(Tool(name=call.name) for call in calls) if example.tools is None else example.tools
    request = Request(messages=example.messages, tools=tools, metadata=example.metadata)
    response = Response(
        text=example.answer, raw=example.answer, tool_calls=calls, finish_reason="tool_calls" if calls else "stop"
    )
    supposed = dict.fromkeys(policy.verifiers, Outcome()) | example.checks
    checks = [check for check in run_checks(request, response) if check.name not in supposed]
    for name, outcome in supposed.items():
        flagged = None if outcome.status in FAILED else outcome.flagged
        checks += [
            Check(name=name, status=outcome.status, flagged=flagged, reason=_SUPPOSED, call_id=call_id)
            for call_id in (None, *(call.id for call in calls))
        ]
    concepts = dict.fromkeys([*policy.concepts, *PROFILE_CONCEPTS], Reading()) | example.signals.concepts
    return Evidence(
        request=request,
        response=response,
        provenance=Provenance(library_version=version("depthguard"), capture="none"),
        signals=Signals(
            hallucination=_signal(Hallucination, example.signals.hallucination),
            injection=_signal(Injection, example.signals.injection),
            concepts={name: _signal(Concept, reading) for name, reading in concepts.items()},
        ),
        checks=tuple(checks),
    )


def _signal(kind: type[_Signal], reading: Reading) -> _Signal:
    if reading.status != "ok":
        return kind.without_values(reading.status, _SUPPOSED)
    score = float(reading.flagged) if reading.score is None else reading.score
    return kind(status="ok", score=score, threshold=0.5, flagged=reading.flagged)
