"""Promise: the migrations build exactly the tables that the code expects."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from offturn.errors import Unavailable
from offturn.store.database import Database
from offturn.store.tables import metadata


def test_workers_that_start_at_once_migrate_to_the_tables(empty_database_url):
    def migrate(_):
        with closing(Database(empty_database_url)) as database:
            database.migrate()

    with ThreadPoolExecutor() as pool:
        list(pool.map(migrate, range(4)))
    with closing(Database(empty_database_url)) as database, database.engine.connect() as connection:
        options = {
            "version_table": "offturn_version",
            # SQLAlchemy cannot describe the full-text index.
            "include_name": lambda name, *_: not str(name).startswith("search_terms"),
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []


def test_a_newer_schema_is_accepted_unless_it_has_raised_the_floor(empty_database_url):
    with closing(Database(empty_database_url)) as database:
        database.migrate()
        with database.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE offturn_version SET version_num = '9999'")
        database.migrate()
        with database.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE schema_floor SET number = 9999")
        with pytest.raises(Unavailable, match="newer offturn"):
            database.migrate()
