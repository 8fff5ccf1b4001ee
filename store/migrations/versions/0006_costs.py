"""Adds the table that cost reports are summed from."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_SUMS = (
    *("calls", "shadow_calls", "priced_calls"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
    *("tokens_saved", "billed_with", "billed_without", "cost", "saving"),
)


def upgrade() -> None:
    op.create_table(
        "costs",
        sa.Column("session", Key, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in _SUMS),
        sa.PrimaryKeyConstraint("session", "created_at"),
    )
