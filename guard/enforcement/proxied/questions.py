"""Asking a person once: a held call that is made again finds the case that it opened."""

import time
from collections.abc import Collection
from importlib.metadata import version

from sqlalchemy import select

from guard.audit.approval_state import ApprovalState
from guard.audit.schema import cases, repeats
from guard.audit.store import Store
from guard.enforcement.direct_calls import REJECTION_SECONDS
from guard.enforcement.enforcer import Enforcer
from guard.evidence import Evidence, Provenance, Request, Response, Signals, ToolCall

_VERSION = version("depthguard")


def evidence_of(call: ToolCall, request: Request | None, signals: Signals | None = None) -> Evidence:
    """The evidence of a call with no generation behind it."""
    response = Response(tool_calls=(call,), finish_reason="tool_calls")
    provenance = Provenance(library_version=_VERSION, capture="none")
    return Evidence(request=request, response=response, provenance=provenance, signals=signals)


def record_call(enforcer: Enforcer, evidence: Evidence, key: str) -> str:
    """Decide and record the one call of `evidence`, and give its id. If it is held, `key` will find it again."""
    result = enforcer.record(evidence)
    if result.decision.action == "hold":
        with enforcer.store.database.write() as connection:
            connection.execute(repeats.delete().where(repeats.c.digest == key))
            connection.execute(repeats.insert(), {"digest": key, "record_id": result.id})
    return result.decision.calls[0].call_id


def last_held(store: Store, key: str) -> str | None:
    """The id of the latest record whose call was held under `key`."""
    with store.database.read() as connection:
        record_id: str | None = connection.scalar(select(repeats.c.record_id).where(repeats.c.digest == key))
    return record_id


def asked_before(store: Store, key: str, holds: Collection[str] = ()) -> str | None:
    """The id of the call that was held under `key`, if that question or its verdict still stands.

    Args:
        holds: The names of the rules that hold the call now. A case that did not show them all is superseded.
    """
    record_id = last_held(store, key)
    if record_id is None:
        return None
    with store.writing() as writer:
        state = ApprovalState(writer.connection, record_id)
        item = state.items[state.content.decision.calls[0].call_id]
        case = state.case_of(item)
        if case and case.state in ("rejected", "revoked"):
            return item.id if is_within(REJECTION_SECONDS, case.decided_at or 0) else None
        if item.state == "claimed":
            return item.id
        if item.state != "ready" or case is None:
            return None
        shown = {rule.name for rule in state.rules_shown(item)}
        if shown.issuperset(holds):
            return item.id
        state.put(case, state="superseded")
        state.refuse(item)
        state.commit(writer, "superseded", {"item": item.id, "case": case.id})
    return None


def is_pending(store: Store, review_id: str) -> bool:
    """Whether a case still waits for a person. Looking takes no write lock."""
    with store.database.read() as connection:
        state: str | None = connection.scalar(select(cases.c.state).where(cases.c.id == review_id))
    return state == "pending"


def micros_ago(seconds: float) -> int:
    """The time that many seconds ago, as the tables hold it."""
    return int((time.time() - seconds) * 1_000_000)


def is_within(seconds: float, moment: int) -> bool:
    """Whether a time from the tables lies no more than `seconds` back."""
    return moment >= micros_ago(seconds)
