"""Records how each session's search terms were made, so that old ones can be made again."""

import sqlite3

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("search_progress", sa.Column("version", sa.Integer()))
    if op.get_bind().dialect.name == "sqlite" and sqlite3.sqlite_version_info >= (3, 42):
        # Without this, a deleted message's terms stay in the index's pages until they are merged.
        op.execute("INSERT INTO search_terms(search_terms, rank) VALUES('secure-delete', 1)")
