"""Dates each message, and adds the table in which `sync` finds what is already stored."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("messages", sa.Column("at", sa.Double()))
    op.create_table(
        "prefixes",
        sa.Column("session", Key, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("session", "key"),
    )
