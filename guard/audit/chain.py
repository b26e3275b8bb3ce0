"""Appending to the hash chain.

An entry has facts, which stay for good, and content, which a purge can erase. The chain covers the facts and a salted
digest of the content. The facts include the entry's labels and a copy of each index row that it changes.
"""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from sqlalchemy import Connection, Table, select

from guard.audit import schema
from guard.strings import storable

GENESIS = "0" * 64
TEXT = -1
"""The position of an answer's text among its calls."""

ItemState = Literal["ready", "claimed", "succeeded", "failed", "blocked", "cancelled"]
CaseState = Literal["pending", "approved", "rejected", "revoked", "cancelled", "superseded", "dismissed"]
Label = tuple[str, str]
"""A facet and a value to find an entry by, such as `("action", "hold")`."""
KeyedDigest = Callable[..., str]
"""A store's `digest`."""
PURGED_TOOL = "(purged)"
"""What a purge leaves in `items` of a tool name that the model made up."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HEAD = select(schema.entries.c.seq, schema.entries.c.digest).order_by(schema.entries.c.seq.desc()).limit(1)


@dataclass(frozen=True)
class ItemRow:
    """A tool call, or an answer with a case. A `ready` item may still be waiting for a person."""

    id: str
    record_id: str
    position: int
    tool: str | None
    state: ItemState
    case_id: str | None = None
    seq: int = 0


@dataclass(frozen=True)
class CaseRow:
    """A question to a person about one item. `held` says whether the item waits for the answer."""

    id: str
    record_id: str
    item_id: str
    held: bool
    risk: float
    opened_at: int
    state: CaseState = "pending"
    reviewer: str | None = None
    decided_at: int | None = None
    seq: int = 0


INDEXES: dict[str, Table] = {"items": schema.items, "cases": schema.cases}


def to_micros(moment: datetime) -> int:
    """A time as the tables hold it: microseconds since 1970. A time without a zone is local."""
    return (moment.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)


def from_micros(micros: int) -> datetime:
    """The reverse of `to_micros`, in UTC."""
    return _EPOCH + timedelta(microseconds=micros)


def key_text(text: str) -> str:
    """`text` as both databases can hold it in an index."""
    return storable(text[:200]).replace("\0", "\ufffd")


def content_digest(salt: bytes, body: bytes) -> str:
    """What the chain holds of an entry's content. Without the salt, no guess at the content can be tested."""
    return hashlib.sha256(salt + body).hexdigest()


def tool_pseudonym(digest: KeyedDigest, name: str) -> str:
    """What stands for a tool's name where nothing can be erased, since a model may put any text into a name."""
    return "#" + digest("tool", name)[:16]


def link(previous: str, seq: int, at: int, kind: str, subject: str, facts: str, content: str | None) -> str:
    """An entry's digest, from that of the `previous` entry and its own columns."""
    return hashlib.sha256(json.dumps([previous, seq, at, kind, subject, facts, content]).encode()).hexdigest()


class Writer:
    """The appends of one write transaction. They reach the tables at `flush`, in one statement for each."""

    def __init__(self, connection: Connection, digest: KeyedDigest) -> None:
        self.connection = connection
        self.digest = digest
        self.now = time.time_ns() // 1000
        head = connection.execute(_HEAD).first()
        self._seq: int = head.seq if head else 0
        self._head: str = head.digest if head else GENESIS
        self._new: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        self._changed: list[tuple[Table, dict[str, Any]]] = []
        self.appended: list[tuple[str, str, dict[str, Any]]] = []
        """The first two arguments and the facts of each `append`."""

    def append(
        self,
        kind: str,
        subject: str,
        facts: dict[str, Any],
        body: bytes | None = None,
        *,
        labels: Iterable[Label] = (),
        rows: Sequence[ItemRow | CaseRow] = (),
    ) -> int:
        """Add an entry and give its number.

        Args:
            kind: what happened, such as `decision` or `approved`.
            subject: what it is about, usually a record's id.
            facts: JSON that stays for good, so it must hold no user's or model's text.
            body: the content, which a purge can erase.
            labels: what filters find the entry by.
            rows: the items and cases that it changes. Those never stored before have `seq` 0.
        """
        seq = self._seq + 1
        facts = dict(facts)
        storable_labels = [(facet, key_text(value)) for facet, value in labels]
        for facet, value in dict.fromkeys(storable_labels):
            facts.setdefault("labels", []).append((facet, value))
            self._new[schema.labels].append({"facet": facet, "value": value, "at": self.now, "seq": seq})
        for row in rows:
            index = "items" if isinstance(row, ItemRow) else "cases"
            values = vars(row) | {"seq": seq}
            copy = dict(values)
            if isinstance(row, ItemRow) and row.tool is not None:
                copy["tool"] = tool_pseudonym(self.digest, row.tool)
            facts.setdefault(index, []).append(copy)
            if row.seq:
                self._changed.append((INDEXES[index], values))
            else:
                self._new[INDEXES[index]].append(values)
        content = None
        if body is not None:
            salt = os.urandom(16)
            content = content_digest(salt, body)
            self._new[schema.contents].append({"seq": seq, "salt": salt, "body": body})
        text = json.dumps(facts, separators=(",", ":"))
        self.appended.append((kind, subject, facts))
        self._seq = seq
        self._head = link(self._head, seq, self.now, kind, subject, text, content)
        self._new[schema.entries].append(
            {"seq": seq, "at": self.now, "kind": kind, "subject": subject, "facts": text}
            | {"content_digest": content, "digest": self._head}
        )
        return seq

    def flush(self) -> None:
        """Write what was appended so far, so that this transaction can read it."""
        for table, rows in self._new.items():
            self.connection.execute(table.insert(), rows)
        for table, values in self._changed:
            self.connection.execute(table.update().where(table.c.id == values["id"]), values)
        self._new.clear()
        self._changed.clear()
