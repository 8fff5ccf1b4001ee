"""Links the sessions of one proxied conversation, and marks lone requests."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("sessions", sa.Column("part_of", KEY))
    op.add_column("sessions", sa.Column("provisional", sa.Boolean()))
    for name, column, rows in (
        ("sessions_by_whole", "part_of", sa.text("part_of IS NOT NULL")),
        ("sessions_provisional", "updated_at", sa.column("provisional") == sa.true()),
    ):
        op.create_index(name, "sessions", [column], postgresql_where=rows, sqlite_where=rows)
