"""Tool calls that run in another program, which claims each one first and reports its outcome afterwards."""

import time

from pydantic import JsonValue

from guard.audit.docket import Docket
from guard.enforcement.approvals import Claimed, append_outcome
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.release import RELEASED
from guard.errors import ReviewError
from guard.evidence import Result, ToolCall


class ReportedFailure(Exception):
    """The log names a failed call's error by its type."""


def claim(enforcer: Enforcer, call_id: str, name: str | None, arguments: dict[str, JsonValue] | None) -> ToolCall:
    """Take the one right to run a call, or raise `Held` or `Blocked`. What is given must be what was decided on."""
    return enforcer._claim(call_id, name, arguments).call


def report(enforcer: Enforcer, call_id: str, *, succeeded: bool) -> None:
    """Record how a claimed call ended. The claim may have been made through another replica."""
    with enforcer.store.database.read() as connection:
        docket = Docket.of_item(connection, call_id)
    if docket is None or docket.items[call_id].state != "claimed":
        raise ReviewError(f"Call {call_id!r} is not waiting for an outcome. Claim it first, and report once.")
    item = docket.items[call_id]
    claimed = Claimed(ToolCall(id=call_id, name=item.tool or ""), item.seq)
    append_outcome(enforcer.store, claimed, None if succeeded else ReportedFailure())


async def decided(enforcer: Enforcer, held: Result, timeout: float) -> Result:
    """A held result that nobody has been given yet, as it stands once all its cases are decided or the time is up."""
    deadline, result = time.monotonic() + timeout, held
    calls = {call.id: call for call in held.tool_calls}
    while result.decision.action == "hold" and result.decision.review_id and time.monotonic() < deadline:
        result = await enforcer.aresume(result.decision.review_id, max(0, deadline - time.monotonic()))
        calls |= {call.id: call for call in result.tool_calls}
    # Resuming leaves out the calls that were released from the start.
    released = [call.call_id for call in result.decision.calls if call.action in RELEASED and call.call_id in calls]
    return result.model_copy(update={"tool_calls": tuple(calls[call_id] for call_id in released)})
