"""Erasing the content of records while the chain stays verifiable."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from sqlalchemy import Connection, select, text

from guard.audit.approval_state import ApprovalState
from guard.audit.chain import Writer, key_text
from guard.audit.database import Database
from guard.audit.reviews import reviewer_name
from guard.audit.schema import cases, contents, entries, items, payloads, repeats
from guard.audit.store import Filter, Store
from guard.errors import InputError, StoreError
from guard.evidence import Record

_BATCH = 200
_RETRY_SECONDS = 0.5


class Purged(Record):
    records: int
    skipped: int
    """Records left whole because they have an open case."""


def purge(
    store: Store,
    ids: Sequence[str] = (),
    *,
    by: str,
    before: datetime | None = None,
    conversation: str | None = None,
    force: bool = False,
) -> Purged:
    """Erase the records named in `ids`, or those older than `before`, of one `conversation`, or both.

    A pending case, an unused approval and a claim with no outcome are open. `force` cancels the first two and
    purges. An interrupted purge is finished by running it again.
    """
    if bool(ids) == (before is not None or conversation is not None):
        raise InputError("Say what to purge: either record ids, or --before, --conversation or both.")
    by = reviewer_name(by)
    chosen = iter(_existing(store, ids)) if ids else _matching(store, before, conversation)
    erased = skipped = 0
    while batch := list(islice(chosen, _BATCH)):
        with store.writing() as writer:
            still_open = set() if force else _open(writer.connection, batch)
            erased += _erase(writer, [record_id for record_id in batch if record_id not in still_open], by)
        skipped += len(still_open)
    _scrub(store.database)
    return Purged(records=erased, skipped=skipped)


def _existing(store: Store, ids: Sequence[str]) -> list[str]:
    with store.database.read() as connection:
        for record_id in ids:
            kinds = connection.scalars(select(entries.c.kind).where(entries.c.subject == key_text(record_id))).all()
            if not {"start", "decision"} & set(kinds):
                raise InputError(f"There is no record {record_id!r} in {store.url}, so nothing was purged.")
    return list(dict.fromkeys(ids))


def _matching(store: Store, before: datetime | None, conversation: str | None) -> Iterator[str]:
    where = Filter(until=before, conversation=conversation)
    for page in store.pages(where):
        yield from page
    yield from (record_id for page in store.pages(where, unfinished=True) for record_id in page)


def _open(connection: Connection, ids: Sequence[str]) -> set[str]:
    unused = cases.c.held & (cases.c.state == "approved") & (items.c.state == "ready")
    found = select(items.c.record_id, items.c.state, (cases.c.state == "pending") | unused)
    rows = connection.execute(found.outerjoin(cases, cases.c.id == items.c.case_id).where(items.c.record_id.in_(ids)))
    return {record_id for record_id, state, is_open in rows if is_open or state == "claimed"}


def _erase(writer: Writer, ids: Sequence[str], by: str) -> int:
    connection = writer.connection
    for record_id in sorted(_open(connection, ids)):
        approval = ApprovalState(connection, record_id)
        for item in list(approval.items.values()):
            approval.refuse(approval.items[item.id])
        for case in list(approval.cases.values()):
            if case.state == "pending":
                approval.put(case, state="cancelled")
        approval.commit(writer, "cancelled", {"reviewer": by})
    whole = select(entries.c.seq, entries.c.subject).join(contents, contents.c.seq == entries.c.seq)
    rows = connection.execute(whole.where(entries.c.subject.in_(ids), contents.c.purged_by.is_(None))).all()
    if not rows:
        return 0
    numbers = sorted(row.seq for row in rows)
    seq = writer.append("purge", "purge", {"reviewer": by, "entries": numbers})
    connection.execute(contents.update().where(contents.c.seq.in_(numbers)).values(salt=None, body=None, purged_by=seq))
    for table in (payloads, repeats):
        connection.execute(table.delete().where(table.c.record_id.in_(ids)))
    return len({row.subject for row in rows})


def _scrub(database: Database) -> None:
    """Rewrite the files, so that no free page or old row version keeps what was erased."""
    with database.connect("compact") as connection:
        clean = _scrub_sqlite(connection) if database.is_sqlite else _scrub_postgresql(connection, database.timeout)
    if not clean:
        raise StoreError(
            "The records are purged, but their bytes are still on disk. Purge again when older transactions have "
            "ended, and on PostgreSQL as the owner of the tables."
        )


def _scrub_sqlite(connection: Connection) -> bool:
    connection.exec_driver_sql("VACUUM")
    return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]


def _scrub_postgresql(connection: Connection, timeout: float) -> bool:
    """A rewrite silently copies the rows that any open transaction might see, even one that reads other tables.

    It leaves the oldest such transaction in `relfrozenxid`, which must not be older than the erasing.
    """
    erased_by = connection.scalar(text("SELECT xid(pg_current_xact_id())"))
    caught_up = text("SELECT age(relfrozenxid) <= age(CAST(:xid AS xid)) FROM pg_class WHERE oid = to_regclass(:name)")
    deadline = time.monotonic() + timeout
    for table in (contents, payloads, repeats):
        while True:
            connection.exec_driver_sql(f"VACUUM FULL {table.name}")
            if connection.scalar(caught_up, {"xid": erased_by, "name": table.name}):
                break
            if time.monotonic() > deadline:
                return False
            time.sleep(_RETRY_SECONDS)
    return True
