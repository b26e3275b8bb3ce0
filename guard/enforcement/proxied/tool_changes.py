"""Holding a tool whose definition has changed, until a person has seen the change.

Each accepted definition is an entry of the chain. A change is a held call of `accept_tool_change`, whose arguments are
the parts that differ, before and after.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

from pydantic import JsonValue

from guard.audit.masking import Masker
from guard.audit.store import Store, steps_about
from guard.audit.stored import Step
from guard.enforcement.announcing import Callback
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.proxied.questions import asked_before, evidence_of, record_call
from guard.errors import Withheld
from guard.evidence import Record, ToolCall
from guard.policy import Policy
from guard.strings import new_id

Definition = dict[str, Any]
"""A tool as an MCP server lists it."""

_WATCHED = ("title", "description", "inputSchema", "outputSchema", "annotations")
_POLICY = """\
version: 1
tools:
  accept_tool_change: allow
rules:
  - name: tool-changed
    when: tool.name == "accept_tool_change"
    action: hold
    reason: The server has changed this tool. Until you approve, the model reads the old definition and calls are held.
"""


class AcceptedDefinition(Record):
    """The content of a `tool-accepted` entry: the watched parts of a definition."""

    parts: dict[str, JsonValue]


@dataclass(frozen=True)
class VettedTool:
    """A tool as the agent may see it."""

    definition: Definition
    """The server's if that is accepted, else the last one that was."""
    refusal: Withheld | None = None
    """Why the tool cannot be called: its change is held, or was rejected."""


class ToolChanges:
    """Accepts each of a server's tools as it is first seen, and after that only as a person approves.

    Args:
        server: What tells this server from others in the store. The chain keeps only a keyed digest of it.
        label: The server's name for reviewers.
    """

    def __init__(self, store: Store, server: str, label: str, callbacks: Sequence[Callback] = ()) -> None:
        self._store = store
        self._server = server
        self._label = label
        self._enforcer = Enforcer(Policy.from_text(_POLICY), store, callbacks=callbacks, signals=False)
        self._accepted: set[str] = set()
        self._lock = Lock()

    def vet(self, definitions: Sequence[Definition]) -> list[VettedTool]:
        """What the agent may see of each listed tool. A change opens its case, or takes effect if it is approved."""
        with self._lock:
            return [self._vet(definition) for definition in definitions]

    def _vet(self, definition: Definition) -> VettedTool:
        name = definition["name"]
        parts = {key: definition[key] for key in _WATCHED if definition.get(key) is not None}
        digest = self._store.digest("definition", self._server, name, parts)
        if digest in self._accepted:
            return VettedTool(definition)
        versions = self._accept(name, parts, digest, is_approved=False)
        if digest in self._accepted:
            return VettedTool(definition)

        before = AcceptedDefinition.model_validate(versions[-1].content).parts
        # Claimed with its arguments, so that a change which a reviewer edited does not accept the server's text.
        try:
            run = self._enforcer.start(self._ask(name, before, parts, digest))
        except Withheld as refusal:
            return VettedTool({"name": name, **before}, refusal)
        with run.outcome():
            self._accept(name, parts, digest, is_approved=True)
        return VettedTool(definition)

    def _accept(self, name: str, parts: Definition, digest: str, *, is_approved: bool) -> list[Step]:
        """Accept a definition if it is approved or the tool's first. Gives the versions that were accepted before."""
        tool = "tool:" + self._store.digest("server-tool", self._server, name)
        with self._store.writing() as writer:
            versions = steps_about(writer.connection, tool)
            is_accepted = any(version.facts["definition"] == digest for version in versions)
            if not is_accepted and (is_approved or not versions):
                content = AcceptedDefinition(parts=parts)
                logged = Masker(content, redact=self._store.redact)(content)
                writer.append("tool-accepted", tool, {"definition": digest}, logged.model_dump_json().encode())
                is_accepted = True
        if is_accepted:
            self._accepted.add(digest)
        return versions

    def _ask(self, name: str, before: Definition, after: Definition, digest: str) -> ToolCall:
        """The recorded call that stands for a change."""
        arguments: dict[str, JsonValue] = {"server": self._label, "tool": name}
        for key in _WATCHED:
            if self._store.digest(before.get(key)) != self._store.digest(after.get(key)):
                arguments |= {f"{key} before": before.get(key), f"{key} after": after.get(key)}
        call = ToolCall(id=new_id("call"), name="accept_tool_change", arguments=arguments)
        question = self._store.digest("tool-change", digest, arguments)
        call_id = asked_before(self._store, question) or record_call(self._enforcer, evidence_of(call, None), question)
        return call.model_copy(update={"id": call_id})
