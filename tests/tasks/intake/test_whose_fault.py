"""An event's fault holds up nothing else, and a server's fault costs no event."""

import psycopg
import pytest

from offturn.errors import Invalid, Unavailable
from offturn.store.database import Database
from offturn.store.transaction import Transaction
from offturn.tasks.config import DAY
from offturn.tasks.intake import batches, hashing
from offturn.tasks.jobs import scheduler
from tests.support.messages import assistant, user


def test_a_turn_of_more_asks_than_a_statement_has_parameters_is_undone(manual, postgres_server):
    wire = manual(postgres_server.new_database()).wire
    for _ in range(2):
        wire.ok("s", "turn", messages=[user("a")] * 33_000)
    assert wire.ok("s", "rewind")["messages_undone"] == 66_000


def test_seq_runs_on_for_a_session_that_had_only_refusals_when_they_age_out(manual, database_url):
    service = manual(database_url)
    service.wire.refused("s", "rewind")
    service.advance(6 * DAY)
    service.wire.refused("s", "rewind")
    service.advance(2 * DAY)
    list(scheduler.periodic_tasks(service.service))
    service.wire.ok("s", "turn", messages=[user("Fix DNS")])
    service.wire.ok("s", "rename", title="DNS")
    assert [each["seq"] for each in service.wire.stream()] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("damage", "repair"),
    [
        ("REVOKE INSERT ON messages FROM {role}", "GRANT INSERT ON messages TO {role}"),
        ("ALTER TABLE messages RENAME TO away", "ALTER TABLE away RENAME TO messages"),
    ],
)
def test_turns_wait_while_the_database_lacks_a_right_or_a_table(
    manual, postgres_server, damage, repair
):
    url = postgres_server.new_database()
    role = url.rpartition("/")[2]
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA public TO {role}")
        service = manual(url.replace("offturn@", f"{role}@"))
        admin.execute(damage.format(role=role))
        token = service.wire.begin("s", "turn", messages=[user("Fix DNS")])
        with pytest.raises(Unavailable, match=r"messages|is not set up"):
            service.take_in()
        admin.execute(repair.format(role=role))
    assert service.wire.reply(token)["message_ids"] == ["m1"]


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_cannot_hold_every_script_is_refused_at_the_start(
    postgres_server, stack, encoding
):
    name = f"in_{encoding.lower()}"
    with psycopg.connect(postgres_server.url(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    database = Database(postgres_server.url(name))
    stack.callback(database.close)
    with pytest.raises(Invalid, match=f"{encoding}.*UTF8"):
        database.migrate()


def test_an_event_that_crashes_the_reader_is_refused_by_itself(manual, monkeypatch):
    wire, hash_of = manual().wire, hashing.event_hash
    monkeypatch.setattr(
        hashing, "event_hash", lambda e, size: 1 / 0 if e.id == "bad" else hash_of(e, size=size)
    )
    tokens = [wire.begin("s", "turn", id=id, messages=[user(id)]) for id in ("bad", "good")]
    assert wire.reply(tokens[0])["error"]["code"] == "internal"
    assert wire.reply(tokens[1])["message_ids"] == ["m1"]


def test_a_batch_ends_once_its_replies_are_large(manual):
    service = manual(batch_bytes=10_000)
    wire = service.wire
    wire.ok("s", "turn", messages=[user("Fix DNS"), assistant("word " * 1200)])
    tokens = [wire.begin("s", "get") for _ in range(9)]
    last = wire.begin("s", "rewind")
    batches.apply(service.service, service.lanes.next_batch(wait=False))
    assert wire.redis.xlen(f"{wire.prefix}:events:{wire.lane('s')}") == 8
    assert [len(wire.reply(token)["messages"]) for token in tokens] == [2] * 9
    assert wire.reply(last)["messages_undone"] == 2


def test_a_read_sees_a_session_that_another_worker_has_only_just_begun(
    manual, postgres_server, monkeypatch
):
    service = manual(postgres_server.new_database())
    service.wire.send("s", "turn", messages=[user("Fix DNS")])
    token = service.wire.begin("s", "get")
    batch = service.lanes.next_batch(wait=False)

    def overtaken(tx, sessions, *others):
        monkeypatch.undo()
        locked = tx.fetch(sessions)
        batches.apply(service.service, batch[:1])
        return [*locked, *tx.fetch(*others)]

    monkeypatch.setattr(Transaction, "fetch", overtaken)
    batches.apply(service.service, batch)
    assert service.wire.reply(token).get("messages") == [user("Fix DNS")]
