"""The tables. `entries`, `contents` and `parts` are the log; it vouches for `labels`, `items`, `cases` and counts.

A change here needs a migration too. A test checks that a migrated store equals a new one.
"""

import secrets
from importlib import import_module

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0004"
"""The newest migration. A store at this revision opens without Alembic."""
VERSION_TABLE = "guard_version"

# In SQLite only a key declared as INTEGER is the row id itself.
_Seq = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()

settings = Table(
    "guard_settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# The chain. Triggers refuse updates and deletes. `at` is in microseconds since 1970, UTC.
entries = Table(
    "guard_entries",
    metadata,
    Column("seq", _Seq, primary_key=True, autoincrement=False),
    Column("at", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("facts", Text, nullable=False),
    Column("content_digest", Text),
    Column("digest", Text, nullable=False),
    Index("guard_entries_by_subject", "subject"),
    Index("guard_entries_by_time", "kind", "at", "seq"),
)

# What a purge can erase: an entry's JSON and its salt. `purged_by` is the entry that records the purge.
contents = Table(
    "guard_contents",
    metadata,
    Column("seq", _Seq, primary_key=True, autoincrement=False),
    Column("purged_by", BigInteger),
    Column("salt", LargeBinary),
    Column("body", LargeBinary),
)

labels = Table(
    "guard_labels",
    metadata,
    Column("facet", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# What can be released: each tool call, and (at position -1, under the record's id) an answer that has a case.
# Here and in `cases`, `seq` is the entry that last changed the row, and that entry holds a copy of it.
items = Table(
    "guard_items",
    metadata,
    Column("id", Text, primary_key=True),
    Column("record_id", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("tool", Text),
    Column("state", Text, nullable=False),
    Column("case_id", Text),
    Column("seq", BigInteger, nullable=False),
    Index("guard_items_by_record", "record_id"),
    Index("guard_items_by_state", "state"),
)

cases = Table(
    "guard_cases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("record_id", Text, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("held", Boolean, nullable=False),
    Column("risk", Double, nullable=False),
    Column("opened_at", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("reviewer", Text),
    Column("decided_at", BigInteger),
    Column("seq", BigInteger, nullable=False),
    Index("guard_cases_by_record", "record_id"),
    Index("guard_cases_by_change", "state", "seq"),
)
Index("guard_cases_queue", cases.c.state, cases.c.held.desc(), cases.c.risk.desc(), cases.c.opened_at)

# Finds the case of a held call that has no id, when the same call is made again.
repeats = Table(
    "guard_repeats",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("record_id", Text, nullable=False),
)

# The unmasked evidence of a record, for as long as something held in it may still be released.
payloads = Table(
    "guard_payloads",
    metadata,
    Column("record_id", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

# Each message and tool once, and the lists that put them in order. A list's `number` is above those of its members.
parts = Table(
    "guard_parts",
    metadata,
    Column("number", _Seq, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("guard_parts_by_digest", "digest", unique=True),
)

# The streams whose text is not in the chain yet. `digest` is a keyed digest of all their `pieces`.
streams = Table(
    "guard_streams",
    metadata,
    Column("record_id", Text, primary_key=True),
    Column("changed_at", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),
)

pieces = Table(
    "guard_pieces",
    metadata,
    Column("record_id", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# The calls that count against limits. See limit_counts.py. The entry `seq` holds a digest of the row.
limit_counts = Table(
    "guard_limit_counts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("call_id", Text, nullable=False),
    Column("key_digest", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("amount", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Index("guard_limit_counts_by_key", "key_digest", "state", "at", "amount", "id"),
)

_MODULES_WITH_TABLES = ("guard.audit.case_index",)
_APPEND_ONLY = "'the audit log is append-only'"
_SQLITE_STATEMENTS = [
    f"CREATE TRIGGER guard_entries_no_{change} BEFORE {change} ON guard_entries "
    f"BEGIN SELECT RAISE(ABORT, {_APPEND_ONLY}); END"
    for change in ("update", "delete")
]
# The planner's statistics keep sample values, which a purge would not reach.
_UNSAMPLED = (
    *(contents.c.body, contents.c.salt, payloads.c.body, repeats.c.digest, items.c.tool),
    *(parts.c.digest, parts.c.body, streams.c.digest, pieces.c.body),
)
_POSTGRESQL_STATEMENTS = [
    "CREATE FUNCTION guard_append_only() RETURNS trigger LANGUAGE plpgsql "
    f"AS $$ BEGIN RAISE EXCEPTION {_APPEND_ONLY}; END $$",
    "CREATE TRIGGER guard_entries_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON guard_entries "
    "EXECUTE FUNCTION guard_append_only()",
    *(f"ALTER TABLE {column.table.name} ALTER {column.name} SET STATISTICS 0" for column in _UNSAMPLED),
]


def create(connection: Connection) -> None:
    """Make an empty store of the newest format, without the time that importing Alembic takes."""
    for module in _MODULES_WITH_TABLES:
        import_module(module)
    metadata.create_all(connection, checkfirst=False)
    statements = _SQLITE_STATEMENTS if connection.dialect.name == "sqlite" else _POSTGRESQL_STATEMENTS
    for statement in statements:
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} VALUES ('{REVISION}')")
    connection.execute(settings.insert(), {"name": "key", "value": secrets.token_hex(32)})
