"""Checking the whole chain, and the indexes beside it, in constant memory."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, func, select

from guard.audit import bodies, parts, pieces, schema
from guard.audit.chain import GENESIS, INDEXES, PURGED_TOOL, KeyedDigest, content_digest, link, tool_pseudonym
from guard.audit.database import pages_of
from guard.audit.limit_counts import row_digest
from guard.audit.schema import contents, entries, labels, limit_counts, streams
from guard.audit.store import Store, has_later_entry
from guard.evidence import Record

_PAGE = 200
_LARGE_ROWS_PAGE = 50


class Verification(Record):
    """What a check of the log found. `problem` is None if the log is sound."""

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
    """Check one snapshot of the log. `head`, from an earlier check, must still be in it.

    `progress` is called with the number of entries done and the number of all.
    """
    found = {}
    with store.database.read() as connection:
        walk = _Walk(connection, store.digest, head and head.strip().lower())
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


def _broken_parts(connection: Connection) -> set[bytes]:
    """The parts that were edited, and the lists above an edited or lost one. Each part is read once."""
    broken: set[bytes] = set()
    for rows in pages_of(connection, schema.parts, size=_LARGE_ROWS_PAGE):
        sound = [row for row in rows if parts.sound_data(row.digest, row.body) is not None]
        broken |= {row.digest for row in rows} - {row.digest for row in sound}
        numbers = parts.numbers_of(connection, {member for row in sound for member in parts.members_of(row.body)})
        for row in sound:
            for member in parts.members_of(row.body):
                if member in broken or numbers.get(member, row.number) >= row.number:
                    broken.add(row.digest)
    return broken


class _Walk:
    def __init__(self, connection: Connection, digest: KeyedDigest, wanted: str | None) -> None:
        self._digest = digest
        self._connection = connection
        self._wanted = None if wanted == GENESIS else wanted
        self._purge: tuple[int, frozenset[int]] = (0, frozenset())
        self._labels = 0
        self._broken_parts: set[bytes] = set()
        self.seq = 0
        self.head = GENESIS
        self.counts: Counter[str] = Counter()

    def run(self, progress: Callable[[int, int], None]) -> None:
        connection = self._connection
        total = connection.scalar(select(func.max(entries.c.seq))) or 0
        self._broken_parts = _broken_parts(connection)
        rows = connection.execute(_page_after(None)).all()
        while rows:
            self._check_page(rows)
            progress(self.seq, total)
            rows = connection.execute(_page_after(self.seq)).all()
        if self._wanted is not None:
            raise _Broken("The given head is not in this log: its tail was cut, or the log was rewritten or replaced.")
        last = connection.scalar(select(func.max(contents.c.seq))) or 0
        if last > self.seq:
            raise _Broken(f"Entries {self.seq + 1} to {last} were removed from the end.", self.seq + 1)
        for index, table in (INDEXES | {"counts": limit_counts}).items():
            if connection.scalar(select(func.count()).select_from(table)) != self.counts[index]:
                raise _Broken(f"The table {table.name} has a row that no entry accounts for.")
        if self._stored_labels() != self._labels:
            raise _Broken(f"The table {labels.name}, which filters and clearances use, differs from the entries.")
        if self._broken_parts:
            raise _Broken(f"The table {schema.parts.name} has an edited row that no record uses.")
        self._check_pieces()

    def _stored_labels(self) -> int:
        pages = pages_of(self._connection, labels, size=10 * _PAGE)
        return sum(_fingerprint(*row) for rows in pages for row in rows)

    def _check_page(self, rows: Sequence[Row[Any]]) -> None:
        present = parts.numbers_of(self._connection, {root for row in rows for root in bodies.roots_of(row.body)})
        copies = []
        counts = []
        for row in rows:
            self._check_link(row)
            self._check_content(row)
            if any(root not in present or root in self._broken_parts for root in bodies.roots_of(row.body)):
                raise _Broken.at(row, f"has a message or a tool that was edited or removed in {schema.parts.name}")
            facts = json.loads(row.facts)
            self._labels += sum(_fingerprint(*label, row.at, row.seq) for label in facts.get("labels", ()))
            copies += [(index, copy, row) for index in INDEXES for copy in facts.get(index, ())]
            counts += [(count_id, digest, row) for count_id, digest in facts.get("counts", {}).items()]
            self.seq = row.seq
            self.head = row.digest
            self.counts["records"] += row.kind == "decision"
            if row.digest == self._wanted:
                self._wanted = None
        for index in INDEXES:
            self._check_copies(index, [(copy, row) for name, copy, row in copies if name == index])
        self._check_counts(counts)
        self._check_starts([row for row in rows if row.kind == "start" and bodies.roots_of(row.body)])

    def _check_copies(self, index: str, copies: Sequence[tuple[dict[str, Any], Row[Any]]]) -> None:
        """Compare the rows of `items` or `cases` with the copies that entries hold of them."""
        table = INDEXES[index]
        found = self._connection.execute(select(table).where(table.c.id.in_({copy["id"] for copy, _ in copies})))
        present = {row.id: row._asdict() for row in found}
        for copy, row in copies:
            now = present.get(copy["id"])
            if now and self._is_same(now, copy):
                self.counts[index] += 1
            # A row that names a later entry is judged there; if that entry is not about it, the count is short.
            elif not (now and isinstance(now["seq"], int) and now["seq"] > row.seq):
                raise _Broken.at(row, f"does not match {copy['id']} in {table.name}, which was edited or removed")

    def _check_counts(self, counts: Sequence[tuple[str, str, Row[Any]]]) -> None:
        """Like `_check_copies`, for the counts of limits, each given by its id, its digest and its entry."""
        wanted = limit_counts.c.id.in_({count_id for count_id, _, _ in counts})
        present = {row.id: row for row in self._connection.execute(select(limit_counts).where(wanted))}
        for count_id, digest, row in counts:
            now = present.get(count_id)
            if now and now.seq == row.seq and row_digest(self._digest, now._asdict()) == digest:
                self.counts["counts"] += 1
            elif not (now and isinstance(now.seq, int) and now.seq > row.seq):
                raise _Broken.at(row, f"does not match {count_id} in {limit_counts.name}, which was edited or removed")

    def _is_same(self, now: dict[str, Any], copy: dict[str, Any]) -> bool:
        """Format 1 copied a tool's name, and format 2 copies its pseudonym."""
        name = now.get("tool")
        if not isinstance(name, str) or now == copy:
            return now == copy
        if now | {"tool": copy["tool"]} != copy:
            return False
        if tool_pseudonym(self._digest, name) == copy["tool"]:
            return True
        erased = select(contents.c.purged_by).join_from(entries, contents, contents.c.seq == entries.c.seq)
        erased = erased.where(entries.c.subject == copy["record_id"], contents.c.body.is_(None))
        return name == PURGED_TOOL and self._connection.scalar(erased) is not None

    def _check_starts(self, starts: Sequence[Row[Any]]) -> None:
        """A stream's text is in the chain, or else beside it."""
        if not starts:
            return
        open_streams = select(entries.c.seq).where(entries.c.seq.in_([row.seq for row in starts]))
        open_streams = open_streams.where(~has_later_entry("decision", "released"))
        has_pieces = select(streams.c.record_id).where(streams.c.record_id == entries.c.subject).exists()
        lost = set(self._connection.scalars(open_streams.where(~has_pieces)))
        for row in starts:
            if row.seq in lost:
                raise _Broken.at(row, "lost the text that its stream released")

    def _check_pieces(self) -> None:
        for rows in pages_of(self._connection, streams, size=_PAGE):
            for record_id, _, digest in rows:
                text = pieces.stored_text(self._connection, record_id)
                if pieces.text_digest(self._digest, record_id, text) != digest:
                    raise _Broken(f"The text that stream {record_id} released was edited or cut.", None, record_id)
        owner = schema.pieces.c.record_id
        stray = self._connection.scalar(select(owner).where(owner.not_in(select(streams.c.record_id))).limit(1))
        if stray is not None:
            raise _Broken(f"The table {schema.pieces.name} has text that no stream accounts for.", None, stray)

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
