"""Finding the decision that another guard on the same store made about a call, when the model wrote it.

The call reaches the proxy without its id, so it is known by its tool and its exact arguments.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection, Row, exists, or_, select, union

from guard.audit.approval_state import ApprovalState
from guard.audit.recording import call_binding
from guard.audit.schema import cases, contents, entries, items, labels
from guard.audit.store import Store
from guard.enforcement.arguments import Arguments
from guard.enforcement.direct_calls import REJECTION_SECONDS
from guard.enforcement.proxied.questions import is_within, micros_ago
from guard.evidence import Evidence, Request, Tool

ALLOWED_SECONDS = 600
"""For this long a call that needed no person may be used. An agent runs a call soon after its model wrote it."""
VERDICT_SECONDS = REJECTION_SECONDS
"""For this long a verdict or a block stands. A case that is pending stands until it is decided."""


@dataclass(frozen=True)
class DecidedCall:
    """A recorded call that has not run, and is the one at hand."""

    id: str
    name: str
    """As the model wrote it, with any prefix that the client gave the tool."""
    arguments: Arguments
    """The form of the arguments at hand that the record binds."""
    evidence: Evidence
    policy_digest: str
    is_refused: bool
    has_reviewer: bool
    """Whether the call waits, or waited, for a verdict of its own."""


class EarlierDecisions:
    """Looks among the store's recent decisions for the calls to one server. One thread uses it at a time.

    Args:
        server_name: The name that clients put before the server's tools, if it is known.
    """

    def __init__(self, store: Store, server_name: str | None) -> None:
        self._store = store
        self._server_name = server_name
        # So that a long queue of calls to one tool is read once, and not for each call.
        self._bindings: LRUCache[tuple[str, int, int | None], frozenset[str]] = LRUCache(50_000)

    def find(self, tool: Tool, forms: Sequence[Arguments], siblings: Collection[str]) -> DecidedCall | None:
        """The newest decision about this call that is neither used nor too old.

        Args:
            forms: The call's arguments as written, and with their defaults.
            siblings: The names of all the server's tools.
        """
        bound: dict[str, dict[str, Arguments]] = {}
        with self._store.database.read() as connection:
            for row in _unused_calls(connection, tool.name):
                if row.tool != tool.name and row.tool in siblings:
                    continue
                if row.tool not in bound:
                    bound[row.tool] = {call_binding(self._store, row.tool, form): form for form in forms}
                bindings = self._bindings_of(connection, row)
                matching = [form for digest, form in bound[row.tool].items() if digest in bindings]
                if not matching:
                    continue
                call = _decided_call(ApprovalState(connection, row.record_id), row.id, row.tool, matching[0])
                if call and self._is_for(tool, call):
                    return call
        return None

    def _bindings_of(self, connection: Connection, row: Row[*tuple[Any, ...]]) -> frozenset[str]:
        """The digests by which a recorded call is known, corrected or not. There are none if no model wrote it."""
        key = (row.id, row.seq, row.case_seq)
        if key not in self._bindings:
            state = ApprovalState(connection, row.record_id)
            is_direct = state.content.evidence.provenance.capture == "none"
            digests = [state.binding(row.id).written, state.content.bindings[row.id], *state.replaced_digests(row.id)]
            self._bindings[key] = frozenset(() if is_direct else digests)
        return self._bindings[key]

    def _is_for(self, tool: Tool, call: DecidedCall) -> bool:
        """Whether the model meant this server's tool, and not one of another server that has the same name."""
        prefix = _prefix(call.name, tool.name)
        if not prefix:
            return prefix is not None
        if self._server_name is not None:
            name = _plain(self._server_name)
            return prefix in (name, f"mcp_{name}")
        offered = (call.evidence.request or Request(messages=())).tools
        alike = [each.name for each in offered if _prefix(each.name, tool.name) is not None and _agree(each, tool)]
        # Where it could be either server's, a refusal is kept and a permission is not.
        return call.name in alike and (len(alike) == 1 or call.is_refused)


def _unused_calls(connection: Connection, tool: str) -> Sequence[Row[*tuple[Any, ...]]]:
    """The calls that may be to `tool`, have not run, and whose decision still stands. The newest record is first."""
    verdicts_since = micros_ago(VERDICT_SECONDS)
    is_decision = entries.c.kind == "decision"
    recent = select(entries.c.subject).where(is_decision, entries.c.at >= micros_ago(ALLOWED_SECONDS))
    blocked = select(entries.c.subject).join(labels, labels.c.seq == entries.c.seq)
    blocked = blocked.where(labels.c.facet == "action", labels.c.value == "block", labels.c.at >= verdicts_since)
    is_open = (cases.c.state == "pending") & cases.c.held
    is_approved = (cases.c.state == "approved") & cases.c.held & (cases.c.decided_at >= verdicts_since)
    is_rejected = cases.c.state.in_(["rejected", "revoked"]) & (cases.c.decided_at >= verdicts_since)
    asked = select(cases.c.record_id).where(or_(is_open, is_approved, is_rejected))

    query = select(items.c.id, items.c.record_id, items.c.tool, items.c.seq, cases.c.seq.label("case_seq"))
    query = query.join(entries, (entries.c.subject == items.c.record_id) & is_decision)
    query = query.outerjoin(cases, cases.c.id == items.c.case_id)
    # In LIKE, an underscore stands for any character.
    ending = "%" + re.sub(r"[^A-Za-z0-9]", "_", tool)
    query = query.where(items.c.record_id.in_(union(recent, blocked, asked)), items.c.tool.like(ending))
    is_purged = exists().where(contents.c.seq == entries.c.seq, contents.c.purged_by.is_not(None))
    query = query.where(items.c.state.not_in(["claimed", "succeeded", "failed"]), ~is_purged)
    return connection.execute(query.order_by(entries.c.seq.desc(), items.c.position)).all()


def _decided_call(state: ApprovalState, call_id: str, name: str, arguments: Arguments) -> DecidedCall | None:
    """None for a call that was allowed too long ago, in a record that still stands for another of its calls."""
    item = state.items[call_id]
    is_refused = state.standing(item) == "refused"
    if not (is_refused or state.was_withheld(item) or is_within(ALLOWED_SECONDS, state.decided_at)):
        return None
    case = state.case_of(item)
    return DecidedCall(
        id=call_id,
        name=name,
        arguments=arguments,
        evidence=state.original() or state.content.evidence,
        policy_digest=state.content.decision.policy_digest,
        is_refused=is_refused,
        has_reviewer=bool(case and case.held),
    )


def _plain(name: str) -> str:
    """A name without the differences that clients make to fit a model's rules for names."""
    return re.sub(r"[\W_]+", "_", name).strip("_")


def _prefix(written: str, name: str) -> str | None:
    """What stands before the tool's `name` in the name that the model wrote. None if that is another name."""
    written, name = _plain(written), _plain(name)
    if written == name:
        return ""
    return written.removesuffix(f"_{name}") if written.endswith(f"_{name}") else None


def _agree(offered: Tool, served: Tool) -> bool:
    """Whether two descriptions can be of one tool. Clients add to a description, or cut it short."""
    one, other = offered.description.strip(), served.description.strip()
    return one in other or other in one
