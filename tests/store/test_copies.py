"""The upgrade removes what release 0.1 copied into branches, and only what is surely a copy."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command, config
from sqlalchemy import MetaData, select

from offturn.store import database

ALICE = "chat-0123456789abcdef"
BOB, CAROL = f"{ALICE}~0000000b0b", f"{ALICE}~000000ca01"


class OldDatabase:
    """Writes rows as release 0.1 did."""

    def __init__(self, connection):
        settings = config.Config(attributes={"connection": connection})
        folder = Path(database.__file__).with_name("migrations")
        settings.set_main_option("script_location", str(folder))
        self.connection, self.settings, self.count = connection, settings, 0
        self.upgrade("0007")

    def upgrade(self, revision="0011"):
        command.upgrade(self.settings, revision)
        self.schema = MetaData()
        names = ("sessions", "messages", "bookmarks", "compactions", "updates")
        self.schema.reflect(self.connection, only=names)

    def add(self, table, **given):
        table = self.schema.tables[table]
        blanks = {c.name: c.type.python_type() for c in table.columns if not c.nullable}
        self.connection.execute(table.insert().values(blanks | given))

    def session(self, id, *texts, name=ALICE, undone=(), title=None, state=None, **columns):
        self.count += 1
        row = {"owner": "key-1", "live": True, "created_at": self.count, **columns}
        self.add("sessions", id=id, title=title, state=json.dumps(state or {}), **row)
        if name:
            self.add("bookmarks", key=str(self.count), session=id, name=name)
        for position, text in enumerate(texts, 1):
            place = {"session": id, "position": position, "at": 1.0}
            self.add("messages", body=text, active=text not in undone, **place)

    def announce(self, session, title):
        body = json.dumps({"type": "title", "title": title}, separators=(",", ":"))
        self.add("updates", session=session, seq=1, body=body)

    def read(self, table, column, **where):
        table = self.schema.tables[table]
        query = select(table.c[column]).filter_by(**where).order_by(*table.primary_key)
        return self.connection.execute(query).scalars().all()


@pytest.fixture
def old(empty_database_url):
    with (
        closing(database.Database(empty_database_url)) as opened,
        opened.engine.begin() as connection,
    ):
        yield OldDatabase(connection)


def test_only_undone_rows_that_a_branchs_source_still_has_are_removed(old):
    old.session(ALICE, "hi", "alice's")
    old.session(BOB, "hi", "alice's", "typo", "bob's", undone=("alice's", "typo"), parent=ALICE)
    old.session(CAROL, "hi", "alice's", "typo", undone=("alice's", "typo"), parent=BOB)
    old.session("fork", "hi", "alice's", undone=("alice's",), parent=ALICE, name=None)
    orphan = "chat-fedcba9876543210~0000000001"
    old.session(orphan, "hi", "last copy", undone=("last copy",), parent="chat-fedcba9876543210")
    for session, body in ((ALICE, "summary"), (BOB, "summary"), (CAROL, "her own")):
        old.add("compactions", session=session, number=1, body=body, active=session == ALICE)
    old.upgrade()
    assert [old.read("messages", "body", session=id) for id in (ALICE, BOB, CAROL)] == [
        ["hi", "alice's"],
        ["hi", "typo", "bob's"],
        ["hi"],
    ]
    assert [len(old.read("messages", "body", session=id)) for id in ("fork", orphan)] == [2, 2]
    assert old.read("compactions", "session") == [ALICE, CAROL]


@pytest.mark.parametrize(
    ("title", "state", "stays"),
    [
        ("Payroll", {"title_source": "user"}, None),
        ("Payroll #2", {"titling": {"stand_in": "undone"}}, None),
        ("Ferries", {"titling": {"turn": 1}}, "Ferries"),
        ("Payroll #2", {"titling": {"turn": 0}}, "Payroll #2"),
    ],
)
def test_a_copied_title_goes_unless_it_comes_from_the_shared_beginning(old, title, state, stays):
    old.session(ALICE, "hi", title="Payroll")
    old.session(BOB, "hi", parent=ALICE, title=title, state=state)
    old.announce(BOB, "Payroll #2")
    old.upgrade()
    assert old.read("sessions", "title") == ["Payroll", stays]
    assert (old.read("updates", "body") == [None]) == (stays != "Payroll #2")


def test_what_one_owner_has_under_one_name_is_linked(old):
    old.session("s1", name="s1")
    old.session("s1~1", name="s1")
    old.session("s1:a", name="s1:a", parent="s1")
    old.session("s1~2", name="s1", owner="key-2")
    old.session("s1:b", name="s1:b", parent="s1", owner="key-2")
    old.session(ALICE)
    old.session(BOB, parent=ALICE)
    old.session("gateway", name=None, parent="s1")
    old.upgrade()
    assert old.read("sessions", "id", part_of="s1") == ["s1", "s1:a", "s1~1"]
    assert old.read("sessions", "id", part_of="s1~2") == ["s1:b", "s1~2"]
    assert old.read("sessions", "id", part_of=ALICE) == [ALICE]
    assert old.read("sessions", "id", part_of=None) == ["gateway"]
