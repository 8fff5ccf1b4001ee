"""The bills keep their amounts through the upgrade, and through the removal of a tenant."""

from contextlib import closing
from pathlib import Path

import pytest
from alembic import command, config

from offturn.context.costs import Totals
from offturn.store import costs, tables
from offturn.store.costs import Payer, Selection
from offturn.store.database import Database

NEW_YEAR = 1_798_761_600.0


@pytest.fixture
def database(empty_database_url):
    with closing(Database(empty_database_url)) as database:
        yield database


def summed(database, by, **chosen):
    with database.read() as tx:
        groups = costs.grouped(tx, Selection(**chosen), by, limit=10)
    return {key: (chat.cost, own.cost) for key, chat, own in groups}


def test_a_tenants_own_calls_are_summed_by_month_and_stay_without_its_name(database):
    def spend(tx):
        for tenant, at, cost in [("a", -1, 1), ("a", 0, 20), ("a", 9e4, 300), ("b", 0, 4000)]:
            payer = Payer(tenant, f"{tenant}'s owner", f"{tenant}'s session")
            costs.add(tx, payer, Totals(cost=cost), model="m", at=NEW_YEAR + at, own=True)
        costs.add(tx, Payer("a"), Totals(cost=50_000), model="m", at=NEW_YEAR)
        return costs.own_spend(tx, "a", NEW_YEAR + 9e5)

    database.migrate()
    assert database.write(spend) == 320 / 1e6
    database.write(lambda tx: costs.forget_tenant(tx, "a"))
    assert summed(database, "tenant") == {costs.REMOVED: (50_000, 321), "b": (0, 4000)}
    assert summed(database, "owner").keys() == {"", "b's owner"}
    assert summed(database, "session").keys() == {"", "b's session"}
    assert database.write(lambda tx: costs.own_spend(tx, "a", NEW_YEAR)) == 0


def test_the_totals_of_the_last_release_are_moved(database, monkeypatch):
    monkeypatch.setenv("OFFTURN_MODEL_INPUT_PRICE", "2")
    settings = config.Config()
    settings.set_main_option("script_location", str(Path(tables.__file__).with_name("migrations")))
    with database.engine.begin() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "0007")
        # Each session has made two calls of our own model, and claims 99 saved tokens.
        for id, live, owner in (("kept", "true", "'ada'"), ("gone", "false", "NULL")):
            connection.exec_driver_sql(
                f"INSERT INTO sessions VALUES ('{id}', {live}, {owner}, NULL, NULL, NULL, NULL,"
                f" NULL, 1, '', 1, 1, 2, 100, 0, 99, 5, {NEW_YEAR - 1}, '{{}}')"
            )
        for id, created_at, cost in (("kept", 5, 1), ("kept", 4, 20), ("gone", 5, 300)):
            sums = ", ".join(map(str, Totals(calls=1, tokens_saved=7, cost=cost)))
            connection.exec_driver_sql(f"INSERT INTO costs VALUES ('{id}', {created_at}, {sums})")
    database.migrate()
    assert summed(database, "owner") == {"ada": (1, 200), "": (320, 200)}
    assert summed(database, "session") == {"kept": (1, 200), "": (320, 200)}
    assert summed(database, "day") == {0: (320, 0), NEW_YEAR // 86_400 - 1: (1, 400)}
    with database.engine.connect() as connection:
        saved = connection.exec_driver_sql("SELECT tokens_saved FROM sessions WHERE live")
        assert saved.scalar() == 7
