"""Checking the whole chain, and the indexes beside it, in constant memory."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, func, select, tuple_

from guard.audit.chain import GENESIS, INDEXES, content_digest, link
from guard.audit.schema import contents, entries, labels
from guard.audit.store import Store
from guard.evidence import Record

_PAGE = 200


class Verification(Record):
    entries: int
    """How many were found sound, like `records` and `purged`."""
    records: int
    purged: int
    head: str
    """The digest of the last sound entry. Keep it elsewhere, and a later check can detect a cut or rewritten log."""
    problem: str | None = None
    seq: int | None = None
    """The first entry that is wrong, where one can be named."""
    record_id: str | None = None


class _Broken(Exception):
    def __init__(self, problem: str, seq: int | None = None, subject: str | None = None) -> None:
        self.found = {"problem": problem, "seq": seq, "record_id": subject}

    @classmethod
    def at(cls, row: Row[Any], problem: str) -> "_Broken":
        return cls(f"Entry {row.seq} ({row.kind}, {row.subject}) {problem}.", row.seq, row.subject)


def verify(store: Store, head: str | None = None, progress: Callable[[int, int], None] | None = None) -> Verification:
    """Check one snapshot of the log. `head`, from an earlier check, must still be in it."""
    with store.database.read() as connection:
        walk, found = _Walk(connection, head and head.strip().lower()), {}
        try:
            walk.run(progress or (lambda done, total: None))
        except _Broken as broken:
            found = broken.found
    counts = walk.counts
    return Verification(entries=walk.seq, records=counts["records"], purged=counts["purged"], head=walk.head, **found)


def _page_after(seq: int | None) -> Select[*tuple[Any, ...]]:
    query = select(entries, contents.c.salt, contents.c.body, contents.c.purged_by).order_by(entries.c.seq).limit(_PAGE)
    joined = contents.c.seq == entries.c.seq
    if seq is None:
        return query.outerjoin(contents, joined)
    # PostgreSQL does not carry a bound across a join, and would read the contents from their start for every page.
    return query.outerjoin(contents, joined & (contents.c.seq > seq)).where(entries.c.seq > seq)


def _fingerprint(*label: Any) -> int:
    """Summed, these compare two large collections in any order."""
    return int.from_bytes(hashlib.sha256(repr(label).encode()).digest())


class _Walk:
    def __init__(self, connection: Connection, wanted: str | None) -> None:
        self._connection = connection
        self._wanted = None if wanted == GENESIS else wanted
        self._purge: tuple[int, frozenset[int]] = (0, frozenset())
        self._labels = 0
        self.seq, self.head = 0, GENESIS
        self.counts: Counter[str] = Counter()

    def run(self, progress: Callable[[int, int], None]) -> None:
        connection = self._connection
        total = connection.scalar(select(func.max(entries.c.seq))) or 0
        page = _page_after(None)
        while rows := connection.execute(page).all():
            self._check_page(rows)
            progress(self.seq, total)
            page = _page_after(self.seq)
        if self._wanted is not None:
            raise _Broken("The given head is not in this log: its tail was cut, or the log was rewritten or replaced.")
        if (last := connection.scalar(select(func.max(contents.c.seq))) or 0) > self.seq:
            raise _Broken(f"Entries {self.seq + 1} to {last} were removed from the end.", self.seq + 1)
        for index, table in INDEXES.items():
            if connection.scalar(select(func.count()).select_from(table)) != self.counts[index]:
                raise _Broken(f"The table {table.name} has a row that no entry accounts for.")
        if self._stored_labels() != self._labels:
            raise _Broken(f"The table {labels.name}, which filters and clearances use, differs from the entries.")

    def _stored_labels(self) -> int:
        total = 0
        page = query = select(labels).order_by(*labels.c).limit(10 * _PAGE)
        while rows := self._connection.execute(page).all():
            total += sum(_fingerprint(*row) for row in rows)
            page = query.where(tuple_(*labels.c) > tuple(rows[-1]))
        return total

    def _check_page(self, rows: Sequence[Row[Any]]) -> None:
        copies = []
        for row in rows:
            self._check_link(row)
            self._check_content(row)
            facts = json.loads(row.facts)
            self._labels += sum(_fingerprint(*label, row.at, row.seq) for label in facts.get("labels", ()))
            copies += [(index, copy, row) for index in INDEXES for copy in facts.get(index, ())]
            self.seq, self.head = row.seq, row.digest
            self.counts["records"] += row.kind == "decision"
            if row.digest == self._wanted:
                self._wanted = None
        for index, table in INDEXES.items():
            mine = [(copy, row) for name, copy, row in copies if name == index]
            found = self._connection.execute(select(table).where(table.c.id.in_({copy["id"] for copy, _ in mine})))
            present = {row.id: row._asdict() for row in found}
            for copy, row in mine:
                now = present.get(copy["id"])
                self.counts[index] += now == copy
                # A row that names a later entry is judged there; if that entry is not about it, the count is short.
                if now is None or (now != copy and not (isinstance(now["seq"], int) and now["seq"] > row.seq)):
                    raise _Broken.at(row, f"does not match {copy['id']} in {table.name}, which was edited or removed")

    def _check_link(self, row: Row[Any]) -> None:
        expected = self.seq + 1
        if row.seq != expected:
            problem = (
                f"Entry {expected} was removed or moved: entry {row.seq} ({row.subject}) follows entry {self.seq}."
            )
            raise _Broken(problem, expected)
        fields = (row.seq, row.at, row.kind, row.subject, row.facts, row.content_digest)
        if any(isinstance(field, bytes) for field in fields) or row.digest != link(self.head, *fields):
            raise _Broken.at(row, "was edited or reordered")

    def _check_content(self, row: Row[Any]) -> None:
        if row.body is not None:
            is_binary = isinstance(row.body, bytes) and isinstance(row.salt, bytes)
            if not is_binary or len(row.salt) != 16 or content_digest(row.salt, row.body) != row.content_digest:
                raise _Broken.at(row, "has edited content")
        elif row.content_digest is not None:
            if row.purged_by is None or row.seq not in self._purged_by(row.purged_by):
                raise _Broken.at(row, "lost its content, and no purge accounts for that")
            self.counts["purged"] += row.kind == "decision"

    def _purged_by(self, seq: int) -> frozenset[int]:
        """The purge entry is itself checked when the walk reaches it."""
        if self._purge[0] != seq:
            facts = self._connection.scalar(
                select(entries.c.facts).where(entries.c.seq == seq, entries.c.kind == "purge")
            )
            try:
                self._purge = (seq, frozenset(json.loads(facts or "")["entries"]))
            except (ValueError, KeyError, TypeError):
                self._purge = (seq, frozenset())
        return self._purge[1]
