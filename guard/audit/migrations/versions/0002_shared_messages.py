"""Format 2: messages are stored once, and a stream's text is stored as it is released.

Only tables are added. The entries and contents of format 1 stay byte for byte, since the chain covers those bytes.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "guard_parts",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("guard_parts_by_digest", "guard_parts", ["digest"], unique=True)
    op.create_table(
        "guard_streams",
        sa.Column("record_id", sa.Text, primary_key=True),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
    )
    op.create_table(
        "guard_pieces",
        sa.Column("record_id", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "postgresql":
        # The planner's statistics keep sample values, which a purge would not reach.
        op.execute("ALTER TABLE guard_parts ALTER digest SET STATISTICS 0, ALTER body SET STATISTICS 0")
        op.execute("ALTER TABLE guard_streams ALTER digest SET STATISTICS 0")
        op.execute("ALTER TABLE guard_pieces ALTER body SET STATISTICS 0")
        op.execute("ALTER TABLE guard_items ALTER tool SET STATISTICS 0")
