"""Adds tenants. What is stored already has none, and so is the default tenant's."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "tenants",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
    )
    for table in ("sessions", "jobs", "refusals"):
        op.add_column(table, sa.Column("tenant", KEY))
    op.add_column("jobs", sa.Column("provider", KEY))
    op.add_column("refusals", sa.Column("owner", KEY))
    named = sa.text("tenant IS NOT NULL")
    for table, columns in (
        ("sessions", ["tenant", "live", "updated_at", "id"]),
        ("jobs", ["tenant", "queue", "fair_at"]),
    ):
        op.create_index(
            f"{table}_by_tenant", table, columns, postgresql_where=named, sqlite_where=named
        )
