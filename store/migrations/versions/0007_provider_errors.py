"""Records why the cluster backs off from a provider."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("gates", sa.Column("cause", sa.Text()))
