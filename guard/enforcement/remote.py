"""What an agent in another program needs of the gate: waiting for a verdict, and reporting how a claimed call ended."""

import asyncio
import time

from guard.audit.approval_state import ApprovalState
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.release import RELEASED
from guard.errors import ReviewError
from guard.evidence import Result


class ReportedFailure(Exception):
    """The log names a failed call's error by its type."""


def report(enforcer: Enforcer, call_id: str, *, succeeded: bool) -> None:
    """Record how a claimed call ended. The claim may have been made through another replica."""
    with enforcer.store.database.read() as connection:
        approval = ApprovalState.of_item(connection, call_id)
    if approval is None or approval.items[call_id].state != "claimed":
        raise ReviewError(f"Call {call_id!r} is not waiting for an outcome. Claim it first, and report once.")
    enforcer.gate.finish(call_id, approval.items[call_id].seq, None if succeeded else ReportedFailure())


def awaited_case(result: Result) -> str | None:
    """The case that must be decided next. The overall action does not tell: a block outranks a hold beside it."""
    decision = result.decision
    return decision.review_id if "hold" in (decision.text_action, *(call.action for call in decision.calls)) else None


async def decided(enforcer: Enforcer, held: Result, timeout: float) -> Result:
    """A held result that nobody has been given yet, as it stands once all its cases are decided or the time is up."""
    deadline, result = time.monotonic() + timeout, held
    calls, text = {call.id: call for call in held.tool_calls}, held.evidence.response.text
    case = awaited_case(result)
    while case and time.monotonic() < deadline:
        result = await enforcer.aresume(case, max(0, deadline - time.monotonic()))
        calls |= {call.id: call for call in result.tool_calls}
        text = result.evidence.response.text or text
        case = awaited_case(result)
    # Resuming leaves out the calls that were released from the start, and text of which the log has a masked copy.
    if result.decision.text_action in RELEASED:
        response = result.evidence.response.model_copy(update={"text": text})
        evidence = result.evidence.model_copy(update={"response": response})
        result = result.model_copy(update={"text": text, "evidence": evidence})
    released = [call.call_id for call in result.decision.calls if call.action in RELEASED and call.call_id in calls]
    if released:
        # They reach the client like allowed calls, which it claims with their arguments.
        await asyncio.to_thread(enforcer.gate.delivered, held.id, released)
    return result.model_copy(update={"tool_calls": tuple(calls[call_id] for call_id in released)})
