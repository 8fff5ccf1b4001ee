"""Lets workers run on later schemas, and lets a job continue the trace that started it."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    floor = op.create_table(
        "schema_floor", sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False)
    )
    op.bulk_insert(floor, [{"number": int(revision)}])
    op.add_column("jobs", sa.Column("traceparent", sa.Text()))
