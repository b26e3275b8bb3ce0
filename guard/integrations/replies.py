"""An answer as a framework needs it: whole, also when parts of it were released at different times."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from guard.enforcement.release import refusal
from guard.evidence import Result


@dataclass(frozen=True)
class Call:
    """A call that is released or refused."""

    id: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    refusal: str | None = None
    """What the model is told in place of the call's result. A refused call has no arguments."""


def decided_calls(result: Result, earlier: Iterable[Call] = ()) -> list[Call]:
    """The released and the refused calls, in order. `earlier` has arguments of which the log may keep a masked copy."""
    released = {call.id: call.arguments for call in earlier}
    released |= {call.id: call.arguments for call in result.evidence.response.tool_calls}
    calls = []
    for verdict in result.decision.calls:
        call_id, name = verdict.call_id, verdict.tool or "malformed_call"
        if verdict.action == "block":
            calls.append(Call(call_id, name, refusal=refusal("The call did not run: it", verdict.rules)))
        elif verdict.action != "hold":
            gone = None if call_id in released else "The call did not run: it was handed over before."
            calls.append(Call(call_id, name, released.get(call_id, {}), gone))
    return calls
