"""The tables. `entries` and `contents` are the log; `labels`, `items` and `cases` are indexes that it vouches for."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0003"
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
