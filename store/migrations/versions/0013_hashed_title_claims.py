"""Stores the unique form of each title as a hash, which keeps its words out of the server's log."""

from hashlib import sha256
from typing import Any

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    connection = op.get_bind()
    hashed = "encode(sha256(convert_to({}, 'UTF8')), 'hex')"
    if connection.dialect.name == "sqlite":
        driver: Any = connection.connection.driver_connection
        driver.create_function("sha256", 1, lambda x: x and sha256(x.encode()).hexdigest())
        hashed = "sha256({})"
    op.execute(
        f"UPDATE sessions SET title_claim = {hashed.format('title_claim')},"
        f" title_stem = {hashed.format('title_stem')} WHERE title_claim IS NOT NULL"
    )
