"""Records how each session's search terms were made, so that old ones can be made again."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("search_progress", sa.Column("version", sa.Integer()))
