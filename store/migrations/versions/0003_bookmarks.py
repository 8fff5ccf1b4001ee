"""Adds the table in which a session is found by its history."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "bookmarks",
        sa.Column("key", Key, nullable=False),
        sa.Column("session", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", "session"),
    )
    op.create_index("bookmarks_by_session", "bookmarks", ["session", "open"])
    is_open = sa.column("open") == sa.true()
    op.create_index(
        "bookmarks_open",
        "bookmarks",
        ["key", "created_at"],
        postgresql_where=is_open,
        sqlite_where=is_open,
    )
