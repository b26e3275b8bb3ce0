"""Reading many records quickly, by leaving out their messages and their signals until those are asked for."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import AliasPath, BaseModel, Field, ValidationError
from sqlalchemy import Connection, select

from guard.audit import bodies, parts, schema
from guard.audit.chain import Label, from_micros
from guard.audit.stored import ENTRIES, Step, step_of
from guard.errors import StoreError
from guard.evidence import Decision, Response, Signals

MessageJson = dict[str, Any]
"""A `Message` as plain JSON values. It is shared between records, and must not be changed."""

_PARTS_AT_ONCE = 8
_OUTLINED = ENTRIES.where(
    schema.entries.c.kind.in_(("decision", "recheck")) | schema.entries.c.facts.contains('"reviewer":')
)


class _OutlinedContent(BaseModel):
    """The parts of a decision's content that an outline has. The rest, mostly token scores, is passed over."""

    request: dict[str, Any] | None = Field(validation_alias=AliasPath("evidence", "request"))
    response: Response = Field(validation_alias=AliasPath("evidence", "response"))
    decision: Decision


@dataclass
class Outline:
    """One record's answer, decision and verdicts. Once it is purged, `response` and `decision` are None."""

    id: str
    created_at: datetime
    labels: list[Label]
    steps: list[Step]
    """Only those that a person took, and later looks by a policy."""
    response: Response | None = None
    decision: Decision | None = None
    request: dict[str, Any] = field(default_factory=dict)
    """As plain JSON values, if there is one. It has its messages only if format 1 wrote it."""
    messages_root: bytes | None = None
    """The part under which its messages are stored otherwise."""
    body: bytes | None = None
    """The JSON of its content."""

    @cached_property
    def signals(self) -> Signals | None:
        """What the signals read."""
        with _reading(self.id):
            found = self.body and json.loads(self.body)["evidence"]["signals"]
            return Signals.model_validate(found) if found else None


def read_outlines(connection: Connection, ids: Sequence[str]) -> dict[str, Outline]:
    """The outlines of the records with these ids, oldest first."""
    outlines = {}
    steps: dict[str, list[Step]] = defaultdict(list)
    query = _OUTLINED.where(schema.entries.c.subject.in_(ids)).order_by(schema.entries.c.seq)
    for row in connection.execute(query).all():
        if row.kind != "decision":
            steps[row.subject].append(step_of(row))
            continue
        with _reading(row.subject):
            labels = [(facet, value) for facet, value in json.loads(row.facts)["labels"]]
            outline = Outline(row.subject, from_micros(row.at), labels, steps[row.subject])
            if row.body is not None:
                content = _outlined(row.body)
                outline.body = row.body
                outline.request = content.request or {}
                outline.response = content.response
                outline.decision = content.decision
                outline.messages_root = next(iter(bodies.roots_of(row.header)), None)
        outlines[outline.id] = outline
    return outlines


def read_messages(connection: Connection, outlines: Sequence[Outline]) -> dict[str, list[MessageJson]]:
    """Each record's messages, by record id. What several records share is read and put together once."""
    loaded = parts.load(connection, [outline.messages_root for outline in outlines if outline.messages_root])
    known = {digest: [value] for digest, value in loaded.items() if isinstance(value, dict)}

    def under(digest: bytes) -> list[MessageJson]:
        if digest not in known:
            messages = []
            for member in loaded[digest]:
                messages += under(member)
            known[digest] = messages
        return known[digest]

    found = {}
    for outline in outlines:
        with _reading(outline.id):
            root = outline.messages_root
            found[outline.id] = under(root) if root else outline.request.get("messages", [])
    return found


def read_prompts(connection: Connection, outlines: Iterable[Outline]) -> dict[str, str]:
    """Each record's last message from the user, by record id. It reads back from the end, and no further than that."""
    prompts = {}
    unread: dict[str, list[bytes | MessageJson]] = {}
    for outline in outlines:
        prompts[outline.id] = ""
        root = outline.messages_root
        unread[outline.id] = [root] if root else list(outline.request.get("messages", ()))
    while any(unread.values()):
        wanted = [one for left in unread.values() for one in left[-_PARTS_AT_ONCE:] if isinstance(one, bytes)]
        query = select(schema.parts.c.digest, schema.parts.c.body).where(schema.parts.c.digest.in_(wanted))
        stored = dict.fromkeys(wanted) | {row.digest: row.body for row in connection.execute(query)}
        for record_id, left in unread.items():
            with _reading(record_id):
                prompts[record_id] += _read_back(left, stored)
    return prompts


def _outlined(body: bytes) -> _OutlinedContent:
    try:
        return _OutlinedContent.model_validate_json(body)
    except ValidationError:
        # Pydantic's parser is several times faster here, but refuses nesting that its serialiser writes.
        return _OutlinedContent.model_validate(json.loads(body))


def _read_back(left: list[bytes | MessageJson], stored: dict[bytes, Any]) -> str:
    """Take messages off the end of `left` as far as `stored` has their parts. The user's empties it, and is given."""
    while left and (isinstance(left[-1], dict) or left[-1] in stored):
        last = left.pop()
        if isinstance(last, bytes):
            data = parts.sound_data(last, stored[last])
            if data is None:
                raise ValueError("a lost or edited part")
            left += parts.members_of(data) if parts.is_list(data) else [json.loads(data)]
        elif last["role"] == "user":
            left.clear()
            return str(last["content"])
    return ""


@contextmanager
def _reading(record_id: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError):
        raise StoreError(f"Record {record_id} is damaged. Run: guard log verify") from None
