"""Reading many records quickly, by leaving out their messages and their signals until those are asked for."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import AliasPath, BaseModel, Field, ValidationError
from sqlalchemy import Connection, bindparam, select

from guard.audit import bodies, parts, schema
from guard.audit.chain import Label, from_micros
from guard.audit.stored import Step, own_facts, reading
from guard.evidence import Decision, Response, Signals

MessageJson = dict[str, Any]
"""A `Message` as plain JSON values. It is shared between records, and must not be changed."""

_PARTS_AT_ONCE = 8
_FIRST_BYTES = 2000
_AFTER_THE_ANSWER = b',"provenance":{'
_ENTRY = schema.entries.c
_OUTLINED = (
    select(_ENTRY.subject, _ENTRY.seq, _ENTRY.at, _ENTRY.kind, _ENTRY.facts, schema.contents.c.body)
    .outerjoin_from(schema.entries, schema.contents, schema.contents.c.seq == _ENTRY.seq)
    .where(_ENTRY.subject.in_(bindparam("ids", expanding=True)))
    .where(_ENTRY.kind.in_(("decision", "recheck", "delivered")) | _ENTRY.facts.contains('"reviewer":'))
    .order_by(_ENTRY.seq)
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
    facts: str
    """Those of its entry, as stored."""
    steps: list[Step]
    """Only those that a person took, later looks by a policy, and an answer's delivery."""
    response: Response | None = None
    decision: Decision | None = None
    request: dict[str, Any] = field(default_factory=dict)
    """As plain JSON values, if there is one. It has its messages only if format 1 wrote it."""
    messages_root: bytes | None = None
    """The part under which its messages are stored otherwise."""
    body: bytes | None = None
    """Its content, as stored."""

    @cached_property
    def labels(self) -> list[Label]:
        """What filters find it by."""
        with reading(self.id):
            return [(facet, value) for facet, value in json.loads(self.facts)["labels"]]

    @cached_property
    def flagged_signals(self) -> Signals | None:
        """What the signals read, if any of them was flagged."""
        is_flagged = '"signal"' in self.facts and "signal" in dict(self.labels)
        return self.signals if is_flagged else None

    @cached_property
    def signals(self) -> Signals | None:
        """What the signals read."""
        with reading(self.id):
            found = self.body and json.loads(bodies.json_of(self.body))["evidence"]["signals"]
            return Signals.model_validate(found) if found else None


def read_outlines(connection: Connection, ids: Sequence[str]) -> dict[str, Outline]:
    """The outlines of the records with these ids, oldest first."""
    outlines = {}
    steps: dict[str, list[Step]] = defaultdict(list)
    for record_id, seq, at, kind, facts, body in connection.execute(_OUTLINED, {"ids": list(ids)}).all():
        with reading(record_id):
            if kind != "decision":
                content = json.loads(body or b"{}")
                steps[record_id].append(
                    Step(seq=seq, at=from_micros(at), kind=kind, facts=own_facts(facts), content=content)
                )
                continue
            outline = Outline(record_id, from_micros(at), facts, steps[record_id])
            if body is not None:
                outlined = _outlined(body)
                outline.body = body
                outline.request = outlined.request or {}
                outline.response = outlined.response
                outline.decision = outlined.decision
                outline.messages_root = next(iter(bodies.roots_of(body)), None)
        outlines[record_id] = outline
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
        with reading(outline.id):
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
            with reading(record_id):
                prompts[record_id] += _read_back(left, stored)
    return prompts


def _outlined(body: bytes) -> _OutlinedContent:
    """Token scores are most of a body and come after the answer, so they are not even decompressed."""
    size = _FIRST_BYTES
    start = bodies.json_of(body, size)
    if start.startswith(b'{"decision":'):
        while _AFTER_THE_ANSWER not in start and len(start) == size:
            size *= 4
            start = bodies.json_of(body, size)
        # If a call's arguments have such a key, the cut leaves brackets open, and the whole is read after all.
        with suppress(ValidationError):
            return _OutlinedContent.model_validate_json(start.partition(_AFTER_THE_ANSWER)[0] + b"}}")
    whole = bodies.json_of(body)
    try:
        return _OutlinedContent.model_validate_json(whole)
    except ValidationError:
        # Pydantic's parser is several times faster here, but refuses nesting that its serialiser writes.
        return _OutlinedContent.model_validate(json.loads(whole))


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
