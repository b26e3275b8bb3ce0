"""What the log gives back, and how it is read from rows."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Self

from pydantic import Field, JsonValue
from sqlalchemy import Connection, Row, func, select

from guard.audit import bodies, parts, pieces
from guard.audit.chain import from_micros, key_text
from guard.audit.schema import contents, entries
from guard.errors import StoreError
from guard.evidence import Action, Decision, Evidence, Record, Request
from guard.forks import no_fork

ENTRIES = select(entries, bodies.JSON, bodies.HEADER).outerjoin_from(entries, contents, contents.c.seq == entries.c.seq)
"""Selects entries with their content, as the functions here take them."""

_GROUP_BYTES = 1 << 20


class Content(Record):
    """The erasable part of a decision's entry."""

    decision: Decision
    """It comes first, so that an outline need not read past the answer."""
    evidence: Evidence
    masked: tuple[str, ...] = ()
    """The fields of `evidence` that differ from what the policy saw."""
    bindings: dict[str, str] = Field(default_factory=dict)
    """A keyed digest of each item's original tool and arguments, or text, by item id."""
    passages: dict[int, str] = Field(default_factory=dict)
    """A keyed digest of each message with a suspect span and of its conversation, by message index."""


class Step(Record):
    """Something else that the chain holds about a record: its start, a verdict, a claim, an outcome."""

    seq: int
    at: datetime
    kind: str
    facts: dict[str, JsonValue]
    """Who, and about which case or call."""
    content: dict[str, JsonValue] = Field(default_factory=dict)
    """The note, or other text. Empty once purged."""


class StoredRecord(Record):
    """One decision as logged: nothing is withheld, and credentials are masked."""

    id: str
    seq: int
    created_at: datetime
    digest: str
    action: Action
    policy_digest: str
    rules: tuple[str, ...]
    signals: tuple[str, ...]
    """The names of those that were flagged."""
    tools: tuple[str, ...]
    """Once purged, a name that the model made up is a pseudonym that begins with `#`."""
    purged: bool
    evidence: Evidence | None = None
    """None once purged, like `decision`."""
    decision: Decision | None = None
    masked: tuple[str, ...] = ()
    """The fields of `evidence` that differ from what the policy saw."""
    steps: tuple[Step, ...] = ()

    @property
    def prompt(self) -> str:
        """The last message from the user."""
        return last_prompt(self.evidence.request if self.evidence else None)


class UnfinishedStream(Record):
    """A stream that has a start and no decision: it is still running, or was cut off."""

    id: str
    seq: int
    created_at: datetime
    request: Request | None = None
    """None once purged."""
    released: str = ""
    """The text that may have reached the caller, with credentials masked."""

    @classmethod
    def of(cls, record_id: str, start: Step) -> Self:
        """The stream for one item of `Store.unfinished`."""
        return cls.model_validate({"id": record_id, "seq": start.seq, "created_at": start.at, **start.content})


def last_prompt(request: Request | None) -> str:
    """The last message from the user."""
    messages = request.messages if request else ()
    return next((message.content for message in reversed(messages) if message.role == "user"), "")


@contextmanager
def reading(record_id: str) -> Iterator[None]:
    """Turn any failure to make sense of a record's stored bytes into a `StoreError`."""
    try:
        with no_fork():
            yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise StoreError(f"Record {record_id} is damaged. Run: guard log verify") from None


def content_of(connection: Connection, row: Row[Any]) -> Content | None:
    """The content of a decision, from its row of `ENTRIES`. None once purged."""
    return _content(row, _parts_of(connection, [row]))


def step_of(row: Row[Any]) -> Step:
    """A step, from its row of `ENTRIES`. A start's request may lack its messages and tools; `steps_of` has them."""
    return _step(row, None)


def own_facts(stored: str) -> dict[str, Any]:
    """An entry's facts, without its labels and its copies of index rows."""
    return {key: value for key, value in json.loads(stored).items() if key not in ("labels", "items", "cases")}


def steps_of(connection: Connection, subjects: Sequence[str]) -> dict[str, list[Step]]:
    """Every entry about each of these records or policies, in order."""
    rows = _entries_about(connection, subjects)
    loaded = _parts_of(connection, rows)
    steps = defaultdict(list)
    for row in rows:
        steps[row.subject].append(_step(row, loaded))
    return steps


def records_of(connection: Connection, ids: Sequence[str]) -> dict[str, StoredRecord]:
    """The decided records with these ids, each with its steps."""
    rows = _entries_about(connection, ids)
    loaded = _parts_of(connection, rows)
    steps = defaultdict(list)
    for row in rows:
        if row.kind != "decision":
            steps[row.subject].append(_step(row, loaded))
    decisions = [row for row in rows if row.kind == "decision"]
    return {row.subject: _record(row, _content(row, loaded), steps[row.subject]) for row in decisions}


def unfinished_of(connection: Connection, ids: Sequence[str]) -> dict[str, Step]:
    """The start of each of these streams. Until a purge, its content has the `request` and the `released` text."""
    found = {}
    for record_id, steps in steps_of(connection, ids).items():
        start = steps[0]
        sealed = [str(step.content.get("text", "")) for step in steps if step.kind == "released"]
        released = "".join(sealed) + pieces.stored_text(connection, record_id)
        if start.kind == "start":
            content = start.content | {"released": released} if start.content or released else {}
            found[record_id] = start.model_copy(update={"content": content})
    return found


def in_small_groups(connection: Connection, ids: Sequence[str]) -> list[list[str]]:
    """These records in order, in groups that take little memory to read, however long their conversations are."""
    query = select(entries.c.subject, bodies.HEADER, func.length(contents.c.body))
    query = query.join_from(entries, contents, contents.c.seq == entries.c.seq).where(entries.c.subject.in_(ids))
    sizes: Counter[str] = Counter()
    for record_id, header, length in connection.execute(query):
        sizes[record_id] += bodies.size_of(header, length)
    groups: list[list[str]] = []
    size = 0
    for record_id in ids:
        size += sizes[record_id]
        if not groups or size > _GROUP_BYTES:
            groups.append([])
            size = sizes[record_id]
        groups[-1].append(record_id)
    return groups


def _entries_about(connection: Connection, subjects: Sequence[str]) -> Sequence[Row[Any]]:
    return connection.execute(ENTRIES.where(entries.c.subject.in_(subjects)).order_by(entries.c.seq)).all()


def _parts_of(connection: Connection, rows: Sequence[Row[Any]]) -> dict[bytes, Any]:
    return parts.load(connection, [root for row in rows for root in bodies.roots_of(row.header)])


def _content(row: Row[Any], loaded: dict[bytes, Any]) -> Content | None:
    if row.body is None:
        return None
    with reading(row.subject):
        return Content.model_validate(bodies.whole_json(row.body, row.header, loaded))


def _step(row: Row[Any], loaded: dict[bytes, Any] | None) -> Step:
    with reading(row.subject):
        facts = own_facts(row.facts)
        data = row.body or b"{}"
        content = json.loads(data) if loaded is None else bodies.whole_json(data, row.header, loaded)
        return Step(seq=row.seq, at=from_micros(row.at), kind=row.kind, facts=facts, content=content)


def _record(row: Row[Any], content: Content | None, steps: list[Step]) -> StoredRecord:
    with reading(row.subject):
        facts = json.loads(row.facts)
        labels = defaultdict(list)
        for facet, value in facts["labels"]:
            labels[facet].append(value)
        tools = [key_text(call.tool) for call in content.decision.calls] if content else labels["tool"]
        return StoredRecord(
            id=row.subject,
            seq=row.seq,
            created_at=from_micros(row.at),
            digest=row.digest,
            action=labels["action"][0],
            policy_digest=facts["policy"],
            rules=tuple(labels["rule"]),
            signals=tuple(labels["signal"]),
            tools=tuple(dict.fromkeys(tools)),
            purged=content is None,
            evidence=content.evidence if content else None,
            decision=content.decision if content else None,
            masked=content.masked if content else (),
            steps=tuple(steps),
        )
