"""The index of review cases. It starts empty, and is filled when a list is first read."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "guard_case_labels",
        sa.Column("facet", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, primary_key=True),
        sa.Column("state", sa.Text, primary_key=True),
        sa.Column("urgency", sa.Double, primary_key=True),
        sa.Column("turn", sa.BigInteger, primary_key=True),
        sa.Column("case_id", sa.Text, primary_key=True),
        sa.Column("held", sa.Boolean, nullable=False),
        sa.Column("opened_at", sa.BigInteger, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("guard_case_labels_by_case", "guard_case_labels", ["case_id"])
    op.create_index("guard_case_labels_by_change", "guard_case_labels", ["seq"])
