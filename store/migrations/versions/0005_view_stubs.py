"""Adds a stub to a view, so that a shrunk result is served without reading its original."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("views", sa.Column("stub", sa.Text()))
