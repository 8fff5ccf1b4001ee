"""Lets `sync` recognise each stored message in a history that its caller has rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("messages", sa.Column("content_hash", KEY))
    op.add_column("messages", sa.Column("dropped", sa.Boolean()))
