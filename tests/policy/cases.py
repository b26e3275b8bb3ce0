"""Short ways to write a policy and the evidence for it."""

import yaml

from guard.enforcement.checks import run_checks
from guard.enforcement.origins import find_origins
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
    Tool,
    ToolCall,
)
from guard.policy import Policy
from guard.strings import new_id


def policy(*rules, **sections):
    """Each rule is (condition, action), and is named r0, r1 and so on. Every tool is allowed unless said otherwise."""
    entries = [{"name": f"r{n}", "when": when, "action": action} for n, (when, action) in enumerate(rules)]
    return Policy.from_text(yaml.safe_dump({"version": 1, "tools": {"*": "allow"}, "rules": entries, **sections}))


def signal(kind, state):
    """`state` is a score, flagged above 0.5, or a status without values."""
    if isinstance(state, str):
        return kind.without_values(state, "why")
    return kind(status="ok", score=state, threshold=0.5, flagged=state > 0.5)


def signals(hallucination=0.1, injection=0.1, manipulation=0.1):
    return Signals(
        hallucination=signal(Hallucination, hallucination),
        injection=signal(Injection, injection),
        concepts={"manipulation": signal(Concept, manipulation)},
    )


def call(name="send_email", **arguments):
    return ToolCall(id="", name=name, arguments=arguments)


def evidence(*calls, text="Hello.", messages=None, tools=None, verifiers=(), direct=False, metadata=None, **fields):
    calls = tuple(call.model_copy(update={"id": new_id("call")}) for call in calls)
    request = Request(
        messages=messages or [Message(role="user", content="Hi.")],
        tools=[Tool(name=call.name) for call in calls] if tools is None else tools,
        metadata=metadata or {},
    )
    request = None if direct else request
    response = Response(text=text, raw=text, tool_calls=calls)
    defaults = {"signals": signals(), "checks": run_checks(request, response, verifiers)}
    defaults["origins"] = find_origins(request and request.messages, response)
    provenance = Provenance(library_version="0", capture="live")
    return Evidence(request=request, response=response, provenance=provenance, **defaults | fields)


def action(when, **arguments):
    """What a block rule gives a call with these arguments: block for true, allow for false, hold for an error."""
    return policy((when, "block")).decide(evidence(call(**arguments))).action


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))
"""A short YAML file whose aliases expand without end."""
