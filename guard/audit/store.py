"""The audit store: opening it, writing to it in transactions, and finding records."""

import hmac
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, Select, exists, select, tuple_

from guard.audit.chain import Label, Writer, key_text, to_micros
from guard.audit.credentials import mask
from guard.audit.database import Database
from guard.audit.schema import entries, labels, settings
from guard.audit.stored import ENTRIES, Step, StoredRecord, records_of, step_of
from guard.errors import InputError
from guard.evidence import ACTIONS, Action
from guard.strings import storable

_PAGE = 100


@dataclass(frozen=True)
class Filter:
    """Records that meet every condition given. A time without a zone is local."""

    since: datetime | None = None
    until: datetime | None = None
    """Exclusive."""
    action: Action | None = None
    rule: str | None = None
    signal: str | None = None
    """Flagged by `hallucination`, `injection` or `concepts.NAME`."""
    tool: str | None = None
    conversation: str | None = None

    def __post_init__(self) -> None:
        """A misspelt name would match nothing, and read as a clean log."""
        if self.action not in (None, *ACTIONS):
            raise InputError(f"There is no action {self.action!r}. Use one of: {', '.join(ACTIONS)}.")
        if (
            self.signal is not None
            and self.signal not in ("hallucination", "injection")
            and not self.signal.startswith("concepts.")
        ):
            raise InputError(f"There is no signal {self.signal!r}. Use hallucination, injection or concepts.NAME.")


class Store:
    """An audit log in SQLite or PostgreSQL, safe to share between threads and processes.

    `url` is a URL or a file; the default is GUARD_STORE, then a file in the user's data folder. `timeout` is how many
    seconds a write or a purge waits for others. With `redact` false, credentials are stored as they are.
    """

    def __init__(
        self, url: str | Path | None = None, *, redact: bool = True, create: bool = True, timeout: float = 30
    ) -> None:
        self.database = Database(url, create=create, timeout=timeout)
        self.url = self.database.name
        """Without its password."""
        self.is_default = url is None
        self.redact = redact
        with self.database.connect() as connection:
            key = connection.execute(select(settings.c.value).where(settings.c.name == "key")).scalar_one()
        self._key = bytes.fromhex(key)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """A transaction that excludes every other writer, and is durable when the block ends."""
        with self.database.write() as connection:
            writer = Writer(connection)
            yield writer
            writer.flush()

    def digest(self, *values: Any) -> str:
        """A digest of JSON values under this store's key, so that an export gives no way to test a guess."""
        return hmac.digest(self._key, json.dumps(values, sort_keys=True).encode(), "sha256").hex()

    def text_body(self, **texts: str) -> bytes | None:
        """The content of an entry that holds plain texts, such as a note."""
        kept = {name: mask(text) if self.redact else text for name, text in texts.items() if text}
        return json.dumps(kept).encode() if kept else None

    def conversation_label(self, conversation_id: str) -> Label:
        """Labels outlive a purge, so this one is a pseudonym."""
        return "conversation", self.digest("conversation", storable(conversation_id))[:32]

    def record(self, record_id: str) -> StoredRecord:
        with self.database.read() as connection:
            found = records_of(connection, [key_text(record_id)])
        if record_id not in found:
            raise InputError(f"There is no record {record_id!r} in {self.url}. See: guard log list")
        return found[record_id]

    def records(
        self, where: Filter | None = None, *, newest_first: bool = False, limit: int | None = None
    ) -> Iterator[StoredRecord]:
        """Records in order of time, in constant memory. No transaction stays open while the caller works."""
        for ids in self.pages(where or Filter(), newest_first=newest_first, limit=limit):
            with self.database.read() as connection:
                found = records_of(connection, ids)
            yield from (found[record_id] for record_id in ids)

    def unfinished(self, where: Filter | None = None, limit: int = 50) -> dict[str, Step]:
        """The newest streams that have a start and no decision, by record id: still running, or cut off."""
        pages = self.pages(where or Filter(), newest_first=True, limit=limit, unfinished=True)
        ids = [record_id for page in pages for record_id in page]
        with self.database.read() as connection:
            return {record_id: steps_about(connection, record_id)[0] for record_id in ids}

    def pages(
        self, where: Filter, *, newest_first: bool = False, limit: int | None = None, unfinished: bool = False
    ) -> Iterator[list[str]]:
        """The ids of matching records, or of unfinished streams, a few at a time."""
        query = self._matching(where, unfinished)
        _, at, seq = query.selected_columns
        page = query = query.order_by(*((at.desc(), seq.desc()) if newest_first else (at, seq)))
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

    def _matching(self, where: Filter, unfinished: bool) -> Select[Any, Any, Any]:
        """The id, time and number of the matching records. The label likely to be rarest leads the search."""
        named = {"tool": where.tool, "rule": where.rule, "signal": where.signal, "action": where.action}
        wanted = [] if where.conversation is None else [self.conversation_label(where.conversation)]
        wanted = [("started", value) for _, value in wanted] if unfinished else wanted
        wanted += [(facet, key_text(value)) for facet, value in named.items() if value is not None]
        if wanted:
            (facet, value), *others = wanted
            at, seq = labels.c.at, labels.c.seq
            query = select(entries.c.subject, at, seq).select_from(labels).join(entries, entries.c.seq == seq)
            query = query.where(labels.c.facet == facet, labels.c.value == value)
            for facet, value in others:
                also = labels.alias().c
                query = query.where(
                    exists().where(also.facet == facet, also.value == value, also.at == at, also.seq == seq)
                )
        else:
            at, kind = entries.c.at, "start" if unfinished else "decision"
            query = select(entries.c.subject, at, entries.c.seq).where(entries.c.kind == kind)
        if unfinished:
            later = entries.alias().c
            query = query.where(~exists().where(later.subject == entries.c.subject, later.seq > entries.c.seq))
        if where.since:
            query = query.where(at >= to_micros(where.since))
        return query.where(at < to_micros(where.until)) if where.until else query


def steps_about(connection: Connection, subject: str) -> list[Step]:
    rows = connection.execute(ENTRIES.where(entries.c.subject == key_text(subject)).order_by(entries.c.seq))
    return [step_of(row) for row in rows]
