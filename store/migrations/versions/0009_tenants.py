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
    op.add_column("sessions", sa.Column("tenant", KEY))
    op.add_column("jobs", sa.Column("gate", KEY))
    op.add_column("refusals", sa.Column("owner", KEY))
    op.drop_index("jobs_in_line", "jobs")
    op.create_index("jobs_by_gate", "jobs", ["queue", "gate", "fair_at"])
    for table, columns in (
        ("sessions", ["tenant", "live", "updated_at", "id"]),
        ("refusals", ["owner"]),
    ):
        named = sa.text(f"{columns[0]} IS NOT NULL")
        op.create_index(
            f"{table}_by_{columns[0]}", table, columns, postgresql_where=named, sqlite_where=named
        )
