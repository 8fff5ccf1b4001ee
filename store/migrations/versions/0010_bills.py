"""Keeps costs by call and by day, apart from the sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SUMS = (
    *("calls", "shadow_calls", "priced_calls"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
    *("tokens_saved", "billed_with", "billed_without", "cost", "saving"),
)


def upgrade() -> None:
    op.create_table(
        "calls",
        sa.Column("at", sa.Double(), primary_key=True),
        sa.Column("id", KEY, primary_key=True),
        *(sa.Column(name, KEY, nullable=False) for name in ("tenant", "owner", "session", "model")),
        sa.Column("own", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in SUMS),
    )
    op.create_index("calls_by_session", "calls", ["session"])
    op.create_index("calls_by_owner", "calls", ["owner"])
    op.create_table(
        "bills",
        sa.Column("day", sa.Integer(), primary_key=True, autoincrement=False),
        *(sa.Column(name, KEY, primary_key=True) for name in ("tenant", "owner", "model")),
        sa.Column("own", sa.Boolean(), primary_key=True),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in SUMS),
        sqlite_with_rowid=False,
    )
    op.create_index("bills_by_owner", "bills", ["owner", "day"])
    op.create_table(
        "own_spend",
        sa.Column("tenant", KEY, primary_key=True),
        sa.Column("month", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("cost", sa.BigInteger(), nullable=False),
    )
