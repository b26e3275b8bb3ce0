"""Rewriting the storage, so that no journal, free page or old row version keeps what was erased."""

from sqlalchemy import Connection, text

from guard.audit import schema
from guard.audit.case_index import case_labels
from guard.audit.database import Database, wait_until

_ERASABLE = (
    *(schema.contents, schema.parts, schema.payloads, schema.repeats),
    *(schema.streams, schema.pieces, schema.items, case_labels),
)

# A rewrite copies the rows that any open transaction might see, even one that reads other tables.
_NO_OLDER_TRANSACTION = text(
    "SELECT age(xid(pg_snapshot_xmin(pg_current_snapshot()))) <= age(CAST(:xid AS xid)) AND NOT EXISTS ("
    " SELECT FROM pg_stat_activity"
    " WHERE coalesce(datname, current_database()) = current_database() AND age(backend_xmin) > age(CAST(:xid AS xid)))"
)
# It leaves the oldest such transaction in `relfrozenxid`, as does a rewrite that was skipped for lack of rights.
_WAS_REWRITTEN = text("SELECT age(relfrozenxid) <= age(CAST(:xid AS xid)) FROM pg_class WHERE oid = to_regclass(:name)")


def scrub(database: Database) -> str | None:
    """Remove erased bytes from the files. If some stay, gives where they are and what to do."""
    return _scrub_sqlite(database) if database.is_sqlite else _scrub_postgresql(database)


def _scrub_sqlite(database: Database) -> str | None:
    with database.exclusive("compact") as connection:
        connection.exec_driver_sql("VACUUM")
    if database.empty_journal(database.timeout):
        return None
    return f"in {database.file} and its journal, which another program is reading. Purge again when it has finished"


def _scrub_postgresql(database: Database) -> str | None:
    with database.connect("compact") as connection:
        erased_by = connection.scalar(text("SELECT xid(pg_current_xact_id())"))
        if not wait_until(lambda: connection.scalar(_NO_OLDER_TRANSACTION, {"xid": erased_by}), database.timeout):
            return "in dead rows that an older transaction can still see. Purge again when it has ended"
        stale = [table.name for table in _ERASABLE if not _rewrite(connection, table.name, erased_by)]
    if not stale:
        return None
    return (
        f"in dead rows of {', '.join(stale)}. Purge again as the owner of the tables, "
        "when no replication slot or prepared transaction holds old rows back"
    )


def _rewrite(connection: Connection, table: str, erased_by: str) -> bool:
    connection.exec_driver_sql(f"VACUUM FULL {table}")
    return bool(connection.scalar(_WAS_REWRITTEN, {"xid": erased_by, "name": table}))
