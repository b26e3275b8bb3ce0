"""The audit store: opening it, writing to it in transactions, and finding records."""

import hmac
import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import Connection, Exists, Select, exists, select, tuple_

from guard.audit import pieces
from guard.audit.chain import Label, Writer, key_text, to_micros, tool_pseudonym
from guard.audit.database import Database
from guard.audit.masking import Masker
from guard.audit.schema import entries, labels, settings
from guard.audit.stored import Step, StoredRecord, in_small_groups, records_of, steps_of, unfinished_of
from guard.audit.telemetry import emit_events
from guard.errors import InputError
from guard.evidence import ACTIONS, BUILT_IN_FINDINGS, Action, Record, Response
from guard.forks import no_fork
from guard.strings import storable

_PAGE = 100
_RECENT = 200
_SEALING_SECONDS = 60
_Found = TypeVar("_Found")


@dataclass(frozen=True)
class Filter:
    """Records that meet every condition given. A time without a zone is local."""

    since: datetime | None = None
    until: datetime | None = None
    """Exclusive."""
    action: Action | None = None
    rule: str | None = None
    signal: str | None = None
    """The name of a signal that flagged the record, such as `injection`, `concepts.NAME` or one of your own."""
    tool: str | None = None
    conversation: str | None = None

    def __post_init__(self) -> None:
        """A misspelt name would match nothing, and read as a clean log."""
        if self.action not in (None, *ACTIONS):
            raise InputError(f"There is no action {self.action!r}. Use one of: {', '.join(ACTIONS)}.")


class Store:
    """An audit log in SQLite or PostgreSQL, safe to share between threads, processes and forked children.

    `url` is a URL or a file; the default is GUARD_STORE, then a file in the user's data folder. `timeout` is how many
    seconds a write or a purge waits for others. With `redact` false, nothing is masked.
    """

    def __init__(
        self, url: str | Path | None = None, *, redact: bool = True, create: bool = True, timeout: float = 30
    ) -> None:
        self.database = Database(url, create=create, timeout=timeout)
        self.url = self.database.name
        """Without its secrets."""
        self.is_default = url is None
        self.redact = redact
        self._sealing_due = 0.0
        with self.database.connect() as connection:
            key = connection.execute(select(settings.c.value).where(settings.c.name == "key")).scalar_one()
        self._key = bytes.fromhex(key)

    def close(self) -> None:
        """Close this process's connections. Other processes, forked ones too, are not affected."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """A transaction that excludes every other writer, and is durable when the block ends."""
        with self.database.write() as connection:
            writer = Writer(connection, self.digest)
            if time.monotonic() >= self._sealing_due:
                self._sealing_due = time.monotonic() + _SEALING_SECONDS
                pieces.seal_silent(writer)
            yield writer
            writer.flush()
        emit_events(writer.appended)

    def digest(self, *values: Any) -> str:
        """A digest of JSON values under this store's key, so that an export gives no way to test a guess."""
        return hmac.digest(self._key, json.dumps(values, sort_keys=True).encode(), "sha256").hex()

    @no_fork()
    def text_body(self, *about: Record, **texts: str) -> bytes | None:
        """The content of an entry that holds plain texts, such as a note.

        Args:
            about: Unmasked records whose secrets the texts may repeat without a label.
        """
        kept = {name: Response(text=storable(text)) for name, text in texts.items() if text}
        if not kept:
            return None
        masker = Masker(*about, *kept.values(), redact=self.redact)
        return json.dumps({name: masker(response).text for name, response in kept.items()}).encode()

    def conversation_label(self, conversation_id: str) -> Label:
        """The label of a conversation's records. It is a pseudonym, since labels outlive a purge."""
        return "conversation", self.digest("conversation", storable(conversation_id))[:32]

    def record(self, record_id: str) -> StoredRecord:
        """One decided record. Raises `InputError` if there is none with this id."""
        with self.database.read() as connection:
            found = records_of(connection, [key_text(record_id)])
        if record_id not in found:
            raise InputError(f"There is no record {record_id!r} in {self.url}. See: guard log list")
        return found[record_id]

    def records(
        self, where: Filter | None = None, *, newest_first: bool = False, limit: int | None = None
    ) -> Iterator[StoredRecord]:
        """Records in order of time, in constant memory. No transaction stays open while the caller works."""
        pages = self.pages(where or Filter(), newest_first=newest_first, limit=limit)
        for _, record in self._read(pages, records_of):
            yield record

    def unfinished(self, where: Filter | None = None, limit: int = 50) -> dict[str, Step]:
        """The starts of the newest streams that have no decision, by record id: still running, or cut off.

        A start's content has the `request`, and the text that was `released`.
        """
        pages = self.pages(where or Filter(), newest_first=True, limit=limit, unfinished=True)
        return dict(self._read(pages, unfinished_of))

    def all_unfinished(self, where: Filter) -> Iterator[tuple[str, Step]]:
        """Like `unfinished`, but all of them, oldest first and in constant memory."""
        return self._read(self.pages(where, unfinished=True), unfinished_of)

    def unfinished_stream(self, record_id: str) -> Step | None:
        """Like `unfinished`, for one id. None if that names no stream, or a decided one."""
        record_id = key_text(record_id)
        with self.database.read() as connection:
            if is_decided(connection, record_id):
                return None
            return unfinished_of(connection, [record_id]).get(record_id)

    def pages(
        self, where: Filter, *, newest_first: bool = False, limit: int | None = None, unfinished: bool = False
    ) -> Iterator[list[str]]:
        """The ids of matching records, or of unfinished streams, a few at a time."""
        query = self._matching(where, unfinished)
        _, at, seq = query.selected_columns
        order = (at.desc(), seq.desc()) if newest_first else (at, seq)
        query = query.order_by(*order)
        page = query
        while limit is None or limit > 0:
            size = _PAGE if limit is None else min(limit, _PAGE)
            with self.database.read() as connection:
                rows = connection.execute(page.limit(size)).all()
            yield [row[0] for row in rows]
            if len(rows) < size:
                return
            limit = None if limit is None else limit - size
            last = tuple(rows[-1][1:])
            page = query.where(tuple_(at, seq) < last if newest_first else tuple_(at, seq) > last)

    def policy_text(self, digest: str) -> str:
        """The text of a policy version that decided something here."""
        with self.database.read() as connection:
            versions = steps_about(connection, f"policy:{digest}")
        if not versions:
            raise InputError(f"No policy in {self.url} has the digest {digest!r}. A record's JSON gives it in full.")
        return str(versions[0].content.get("text", ""))

    def require_signal(self, name: str) -> None:
        """Refuse the name of a signal that this log does not know, since it would read as a clean log."""
        if name in BUILT_IN_FINDINGS or self._labels_in_use("signal", [key_text(name)]):
            return
        known = dict.fromkeys(BUILT_IN_FINDINGS)
        for record in self.records(newest_first=True, limit=_RECENT):
            if record.evidence and record.evidence.signals:
                known |= dict.fromkeys(record.evidence.signals.named())
            if name in known:
                return
        raise InputError(
            f"There is no signal {name!r} in the newest records, and none of that name flagged an older one. "
            f"Use one of: {', '.join(known)}."
        )

    def _read(
        self, pages: Iterable[list[str]], read: Callable[[Connection, list[str]], dict[str, _Found]]
    ) -> Iterator[tuple[str, _Found]]:
        for ids in pages:
            with self.database.read() as connection:
                groups = in_small_groups(connection, ids)
            for group in groups:
                with self.database.read() as connection:
                    found = read(connection, group)
                for record_id in group:
                    yield record_id, found[record_id]

    def _labels_in_use(self, facet: str, values: list[str]) -> list[str]:
        of_facet = select(labels.c.seq).where(labels.c.facet == facet).limit(1)
        with self.database.read() as connection:
            return [value for value in values if connection.scalar(of_facet.where(labels.c.value == value))]

    def _wanted_labels(self, where: Filter, unfinished: bool) -> list[tuple[str, list[str]]]:
        """Each facet that a record must have, with the values that will do. The likely rarest comes first."""
        wanted = []
        if where.conversation is not None:
            facet, value = self.conversation_label(where.conversation)
            wanted.append(("started" if unfinished else facet, [value]))
        if where.tool is not None:
            name = key_text(where.tool)
            spellings = [name, tool_pseudonym(self.digest, name)]
            wanted.append(("tool", self._labels_in_use("tool", spellings) or [name]))
        if where.signal is not None:
            self.require_signal(where.signal)
        for facet, given in (("rule", where.rule), ("signal", where.signal), ("action", where.action)):
            if given is not None:
                wanted.append((facet, [key_text(given)]))
        return wanted

    def _matching(self, where: Filter, unfinished: bool) -> Select[Any, Any, Any]:
        """The query for the id, time and number of the matching records."""
        wanted = self._wanted_labels(where, unfinished)
        if wanted:
            (facet, values), *others = wanted
            at, seq = labels.c.at, labels.c.seq
            query = select(entries.c.subject, at, seq).select_from(labels).join(entries, entries.c.seq == seq)
            query = query.where(labels.c.facet == facet, labels.c.value.in_(values))
            for facet, values in others:
                also = labels.alias().c
                same_entry = (also.at == at, also.seq == seq)
                query = query.where(exists().where(also.facet == facet, also.value.in_(values), *same_entry))
        else:
            at = entries.c.at
            kind = "start" if unfinished else "decision"
            query = select(entries.c.subject, at, entries.c.seq).where(entries.c.kind == kind)
        if unfinished:
            query = query.where(~has_later_entry("decision"))
        if where.since:
            query = query.where(at >= to_micros(where.since))
        if where.until:
            query = query.where(at < to_micros(where.until))
        return query


def has_later_entry(*kinds: str) -> Exists:
    """The condition, on a row of `entries`, that its record also has an entry of one of these kinds."""
    later = entries.alias().c
    # As an expression, the kind cannot lead SQLite to the index by kind, which would read every decision.
    return exists().where(later.subject == entries.c.subject, (later.kind + "").in_(kinds))


def is_decided(connection: Connection, record_id: str) -> bool:
    """Whether the log has a decision with this id."""
    kinds = connection.scalars(select(entries.c.kind).where(entries.c.subject == record_id)).all()
    return "decision" in kinds


def steps_about(connection: Connection, subject: str) -> list[Step]:
    """Every entry about one record, policy version or deployment, in order."""
    subject = key_text(subject)
    return steps_of(connection, [subject]).get(subject, [])
