"""Brings a database to this release's schema, or accepts a newer one that has only added to it.

Migrations are numbered from 1. The table `schema_floor` holds the oldest number whose code can
still run on the database, and only a migration that removes or changes something raises it.
"""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from offturn.errors import Unavailable
from offturn.store.tables import schema_floor

MIGRATIONS = Path(__file__).with_name("migrations")

_VERSION = table("offturn_version", column("version_num"))


def latest() -> int:
    """Returns the number of this release's last migration."""
    return max(int(path.name[:4]) for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def upgrade(connection: Connection, place: str) -> None:
    """Runs the missing migrations in the connection's transaction. `place` is for messages."""
    has_version = inspect(connection).has_table(_VERSION.name)
    found = str(connection.scalar(select(_VERSION)) or "0") if has_version else "0"
    if not (found.isascii() and found.isdecimal()):
        raise Unavailable(f"The database at {place} is another program's.")
    if int(found) < latest():
        from alembic import command, config  # It is large, and most starts have no use for it.

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")
    elif connection.execute(select(schema_floor)).scalar_one() > latest():
        raise Unavailable(
            f"The database at {place} is from a newer offturn, whose changes this one cannot run"
            " on. Upgrade it."
        )
