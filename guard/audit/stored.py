"""What the log gives back, and how it is read from rows."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from pydantic import Field, JsonValue
from sqlalchemy import Connection, Row, select

from guard.audit.chain import from_micros
from guard.audit.schema import contents, entries
from guard.errors import StoreError
from guard.evidence import Action, Decision, Evidence, Record

ENTRIES = select(entries, contents.c.body).outerjoin(contents, contents.c.seq == entries.c.seq)


class Content(Record):
    """The erasable part of a decision's entry."""

    evidence: Evidence
    decision: Decision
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
    """Those that were flagged: `hallucination`, `injection`, `concepts.NAME`."""
    tools: tuple[str, ...]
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
        messages = self.evidence.request.messages if self.evidence and self.evidence.request else ()
        return next((message.content for message in reversed(messages) if message.role == "user"), "")


@contextmanager
def _reading(row: Row[Any]) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise StoreError(f"Record {row.subject} is damaged. Run: guard log verify") from None


def content_of(connection: Connection, row: Row[Any]) -> Content | None:
    with _reading(row):
        # The standard parser, since pydantic's own refuses nesting that its serialiser writes.
        return None if row.body is None else Content.model_validate(json.loads(row.body))


def step_of(row: Row[Any]) -> Step:
    with _reading(row):
        facts = {key: value for key, value in json.loads(row.facts).items() if key not in ("labels", "items", "cases")}
        content = json.loads(row.body or "{}")
        return Step(seq=row.seq, at=from_micros(row.at), kind=row.kind, facts=facts, content=content)


def records_of(connection: Connection, ids: Sequence[str]) -> dict[str, StoredRecord]:
    """The records with these ids, each with its steps."""
    decisions, steps = [], defaultdict(list)
    for row in connection.execute(ENTRIES.where(entries.c.subject.in_(ids)).order_by(entries.c.seq)):
        if row.kind == "decision":
            decisions.append(row)
        else:
            steps[row.subject].append(step_of(row))
    records = {}
    for row in decisions:
        with _reading(row):
            records[row.subject] = _record_of(connection, row, steps[row.subject])
    return records


def _record_of(connection: Connection, row: Row[Any], steps: list[Step]) -> StoredRecord:
    facts, content = json.loads(row.facts), content_of(connection, row)
    labels = defaultdict(list)
    for facet, value in facts["labels"]:
        labels[facet].append(value)
    return StoredRecord(
        id=row.subject,
        seq=row.seq,
        created_at=from_micros(row.at),
        digest=row.digest,
        action=labels["action"][0],
        policy_digest=facts["policy"],
        rules=tuple(labels["rule"]),
        signals=tuple(labels["signal"]),
        tools=tuple(labels["tool"]),
        purged=content is None,
        evidence=content.evidence if content else None,
        decision=content.decision if content else None,
        masked=content.masked if content else (),
        steps=tuple(steps),
    )
