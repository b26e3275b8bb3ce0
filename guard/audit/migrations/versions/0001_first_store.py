"""The first format of the store."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _keys(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name in names]


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def upgrade() -> None:
    seq = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    settings = op.create_table("guard_settings", *_keys(sa.Text, "name"), *_required(sa.Text, "value"))
    op.create_table(
        "guard_entries",
        *_keys(seq, "seq"),
        *_required(sa.BigInteger, "at"),
        *_required(sa.Text, "kind", "subject", "facts", "digest"),
        *_optional(sa.Text, "content_digest"),
    )
    op.create_table(
        "guard_contents",
        *_keys(seq, "seq"),
        *_optional(sa.BigInteger, "purged_by"),
        *_optional(sa.LargeBinary, "salt", "body"),
    )
    op.create_table(
        "guard_labels", *_keys(sa.Text, "facet", "value"), *_keys(sa.BigInteger, "at", "seq"), sqlite_with_rowid=False
    )
    op.create_table(
        "guard_items",
        *_keys(sa.Text, "id"),
        *_required(sa.Text, "record_id", "state"),
        *_required(sa.Integer, "position"),
        *_optional(sa.Text, "tool", "case_id"),
        *_required(sa.BigInteger, "seq"),
    )
    op.create_table(
        "guard_cases",
        *_keys(sa.Text, "id"),
        *_required(sa.Text, "record_id", "item_id", "state"),
        *_required(sa.Boolean, "held"),
        *_required(sa.Double, "risk"),
        *_required(sa.BigInteger, "opened_at", "seq"),
        *_optional(sa.Text, "reviewer"),
        *_optional(sa.BigInteger, "decided_at"),
    )
    op.create_table("guard_repeats", *_keys(sa.Text, "digest"), *_required(sa.Text, "record_id"))
    op.create_table("guard_payloads", *_keys(sa.Text, "record_id"), *_required(sa.LargeBinary, "body"))

    op.create_index("guard_entries_by_subject", "guard_entries", ["subject"])
    op.create_index("guard_entries_by_time", "guard_entries", ["kind", "at", "seq"])
    op.create_index("guard_items_by_record", "guard_items", ["record_id"])
    op.create_index("guard_items_by_state", "guard_items", ["state"])
    op.create_index("guard_cases_by_record", "guard_cases", ["record_id"])
    op.create_index("guard_cases_by_change", "guard_cases", ["state", "seq"])
    op.create_index(
        "guard_cases_queue", "guard_cases", ["state", sa.text("held DESC"), sa.text("risk DESC"), "opened_at"]
    )
    op.bulk_insert(settings, [{"name": "key", "value": secrets.token_hex(32)}])

    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER guard_entries_no_{change} BEFORE {change} ON guard_entries "
                "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
            )
        return
    op.execute(
        "CREATE FUNCTION guard_append_only() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$"
    )
    op.execute(
        "CREATE TRIGGER guard_entries_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON guard_entries "
        "EXECUTE FUNCTION guard_append_only()"
    )
    # The planner's statistics keep sample values, which a purge would not reach.
    op.execute("ALTER TABLE guard_contents ALTER body SET STATISTICS 0, ALTER salt SET STATISTICS 0")
    op.execute("ALTER TABLE guard_payloads ALTER body SET STATISTICS 0")
    op.execute("ALTER TABLE guard_repeats ALTER digest SET STATISTICS 0")
