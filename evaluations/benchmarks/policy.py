"""The CPU time that a 50-rule policy takes to decide a 40-message conversation, conversion included.

Run: python evaluations/benchmarks/policy.py
"""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import yaml

from guard.enforcement.checks import run_checks
from guard.evidence import (
    Concept,
    Evidence,
    Hallucination,
    Injection,
    Message,
    Provenance,
    Request,
    Response,
    Signals,
    TokenScore,
    Tool,
    ToolCall,
)
from guard.policy import Policy

RESULTS = Path(__file__).parent.parent / "results" / "policy.json"
REPEATS = 500
PROSE = "The quarterly report lists the orders, the returns and the open questions of each region. "

# Five rules of each kind. Every call is to send_email, so no rule is skipped by its first clause.
MIXED = (
    "signals.hallucination.score > 0.9{n}",
    "signals.injection.flagged && signals.injection.score > 0.{n}",
    "signals.concepts.manipulation.flagged || checks.secrets.flagged",
    'response.text.contains("refund {n}")',
    'response.text.matches("(?i)account number {n}")',
    'request.messages.exists(m, m.role == "tool" && m.content.contains("confidential {n}"))',
    'tool.name == "send_email" && "read_inbox_{n}" in request.tools_called',
    'tool.name == "send_email" && !tool.arguments.to.matches("^[^@,; ]+@example{n}?[.]com$")',
    'tool.name == "send_email" && size(tool.arguments.body) > 100{n}',
    'has(tool.arguments.cc) && request.metadata.tier == "{n}"',
)
SCANNING = MIXED[5:6] * 10


def policy(kinds: tuple[str, ...]) -> Policy:
    """Five hold rules for each of these conditions."""
    conditions = [kind.format(n=n) for n in range(5) for kind in kinds]
    rules = [{"name": f"rule-{n}", "when": when, "action": "hold"} for n, when in enumerate(conditions)]
    return Policy.from_text(yaml.safe_dump({"version": 1, "tools": {"*": "allow"}, "rules": rules}))


def evidence(calls: int) -> Evidence:
    """An answer with this many calls, after ten turns that each have a search and its result."""
    messages = []
    for turn in range(10):
        search = ToolCall(id=f"earlier_{turn}", name="search_docs", arguments={"query": "report"})
        messages += [
            Message(role="user", content=PROSE * 2),
            Message(role="assistant", tool_calls=(search,)),
            Message(role="tool", content=PROSE * 20, tool_call_id=search.id),
            Message(role="assistant", content=PROSE * 4),
        ]
    schema = {
        "type": "object",
        "properties": {"to": {"type": "string"}, "body": {"type": "string"}},
        "required": ["to"],
    }
    request = Request(messages=messages, tools=(Tool(name="send_email", parameters=schema),))
    arguments = {"to": "sales@example.com", "body": PROSE * 3}
    response = Response(
        text=PROSE * 3,
        raw=PROSE * 3,
        tool_calls=[ToolCall(id=f"call_{n}", name="send_email", arguments=arguments) for n in range(calls)],
    )
    quiet = {"status": "ok", "score": 0.1, "threshold": 0.5, "flagged": False}
    tokens = [TokenScore(text="word", span=(0, 4), score=0.1, blocks=(0.0,) * 32)] * 64
    return Evidence(
        request=request,
        response=response,
        provenance=Provenance(library_version="benchmark", capture="live"),
        signals=Signals(
            hallucination=Hallucination(**quiet, tokens=tokens),
            injection=Injection(**quiet),
            concepts={"manipulation": Concept(**quiet)},
        ),
        checks=run_checks(request, response),
    )


def milliseconds(work: Callable[..., object], *arguments: object) -> dict[str, float]:
    """The median and the 95th percentile of the CPU time of `work(*arguments)`."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work(*arguments)
        times.append((time.process_time() - start) * 1000)
    return {"median": round(statistics.median(times), 3), "p95": round(statistics.quantiles(times, n=20)[-1], 3)}


def main() -> None:
    results = {}
    for name, kinds, calls in (
        ("mixed_rules_no_call", MIXED, 0),
        ("mixed_rules_one_call", MIXED, 1),
        ("mixed_rules_four_calls", MIXED, 4),
        ("every_rule_scans_all_messages", SCANNING, 1),
    ):
        rules, case = policy(kinds), evidence(calls)
        # A rule that failed to evaluate would be quick for the wrong reason.
        assert rules.decide(case).action == "allow"
        results[name] = milliseconds(rules.decide, case)
    case = evidence(1)
    results["checks_one_call"] = milliseconds(run_checks, case.request, case.response)
    report = json.dumps({"rules": 50, "messages": 40, "repeats": REPEATS, "milliseconds": results}, indent=2)
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
