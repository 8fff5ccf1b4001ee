"""Promise: clients and workers outlive a failover of Redis or PostgreSQL, and a pooler."""

import asyncio
import signal
from contextlib import closing

import psycopg
import pytest
import redis

from offturn import AsyncClient, Client
from offturn.errors import Invalid, OffturnError, Unavailable
from offturn.store import sessions
from offturn.store.database import Database
from offturn.workers.embedded import embedded
from tests.client.rig import Proxy
from tests.conftest import missing
from tests.support.messages import user
from tests.support.provider import Provider
from tests.support.servers import (
    MissingProgram,
    PgBouncer,
    PostgresServer,
    PostgresStandby,
    RedisServer,
    SentinelServer,
)
from tests.support.service import make_settings
from tests.support.waiting import eventually


@pytest.fixture
def replicated(stack, redis_server):
    """A primary and a replica that has caught up with it."""
    primary = stack.enter_context(RedisServer("--repl-diskless-sync-delay", "0"))
    replica = stack.enter_context(RedisServer("--replicaof", "127.0.0.1", str(primary.port)))
    eventually(lambda: command(replica, "INFO", "replication")["master_link_status"] == "up")
    return primary, replica


def command(server, *words):
    with redis.Redis.from_url(server.url, protocol=2) as client:
        return client.execute_command(*words)


def chat_gets_a_model_title(client, session):
    """Takes a session through the client, intake, Celery's broker and a job."""

    def turn():
        try:
            return client.turn(session, [user(f"Plan the trip {session}")], event_id=1, timeout=3)
        except OffturnError:
            return None

    eventually(turn, timeout=60)
    eventually(lambda: client.get(session).title_source == "llm", timeout=60, interval=0.1)


def test_everything_reconnects_when_redis_turns_read_only_behind_one_name(
    stack, running, replicated
):
    primary, replica = replicated
    name = stack.enter_context(Proxy(primary.port))
    running(redis_url=name.url, model=stack.enter_context(Provider()))
    client = stack.enter_context(Client(name.url))
    chat_gets_a_model_title(client, "before")

    command(replica, "REPLICAOF", "NO", "ONE")
    name.target = replica.port
    command(primary, "REPLICAOF", "127.0.0.1", replica.port)
    chat_gets_a_model_title(client, "after")


def test_everything_follows_sentinel_from_a_frozen_primary_to_its_replica(stack, replicated):
    primary, _ = replicated
    sentinel = stack.enter_context(SentinelServer(primary, password="watch"))
    with SentinelServer(primary) as gone:
        hosts = f"127.0.0.1:{gone.port},127.0.0.1:{sentinel.port}"
    url = f"redis+sentinel://{hosts}/main/0?sentinel_password=watch&socket_timeout=2"
    stack.enter_context(embedded(make_settings(stack.enter_context(Provider()), redis_url=url)))
    client = stack.enter_context(Client(url))
    chat_gets_a_model_title(client, "before")
    updates = stack.enter_context(client.subscribe("after", sources="llm"))

    primary.process.send_signal(signal.SIGSTOP)
    stack.callback(primary.process.send_signal, signal.SIGCONT)
    chat_gets_a_model_title(client, "after")
    assert updates.get(timeout=40).title.startswith("Model title")

    async def read():
        async with AsyncClient(url) as other:
            return await other.get("after")

    assert asyncio.run(read()).turns == 1


@pytest.mark.parametrize("named", ["a dead server", "a replica"])
def test_a_stale_sentinel_is_passed_over(stack, running, replicated, named):
    primary, wrong = replicated
    stale, current = (stack.enter_context(SentinelServer(each)) for each in (wrong, primary))
    if named == "a dead server":
        wrong.stop()
    running(redis_url=primary.url)
    url = f"redis+sentinel://127.0.0.1:{stale.port},127.0.0.1:{current.port}/main/0"
    stack.enter_context(Client(url)).turn("s", [user("Hello")])

    async def write():
        async with AsyncClient(url) as client:
            return await client.turn("s", [user("Hello again")])

    assert asyncio.run(write()).message_ids == ["m2"]


def test_a_wrong_sentinel_url_says_what_is_wrong(stack, redis_server):
    sentinel = stack.enter_context(SentinelServer(redis_server))
    with pytest.raises(Invalid, match=r"redis\+sentinel://host:port,host:port/group"):
        Client(f"redis+sentinel://127.0.0.1:{sentinel.port}")
    client = stack.enter_context(Client(f"redis+sentinel://127.0.0.1:{sentinel.port}/other"))
    with pytest.raises(Unavailable, match="No Sentinel named the primary of 'other'"):
        client.get("s", timeout=0.5)


def test_a_worker_finds_the_promoted_standby_and_leaves_a_read_only_server(
    stack, manual, postgres_server
):
    primary = stack.enter_context(PostgresServer())
    standby = stack.enter_context(PostgresStandby(primary))
    hosts = f"127.0.0.1:{standby.port},127.0.0.1:{primary.port}"
    run = manual(f"postgresql://offturn@{hosts}/postgres")
    run.wire.ok("s", "turn", messages=[user("One")])
    with psycopg.connect(standby.url(), autocommit=True) as copy:
        eventually(lambda: copy.execute("SELECT to_regclass('messages')").fetchone()[0])
        eventually(lambda: copy.execute("SELECT count(*) FROM messages").fetchone()[0])

    # The old primary keeps its connections, and refuses their writes.
    with psycopg.connect(primary.url(), autocommit=True) as old:
        old.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        old.execute("SELECT pg_reload_conf()")
        eventually(lambda: old.execute("SHOW transaction_read_only").fetchone() == ("on",))
    standby.promote()
    token = run.wire.begin("s", "turn", messages=[user("Two")])
    with pytest.raises(Unavailable, match="read-only"):
        run.take_in()
    assert run.wire.reply(token)["message_ids"] == ["m2"]


@pytest.fixture
def pooler(stack, postgres_server):
    try:
        return stack.enter_context(PgBouncer(postgres_server, size=2))
    except MissingProgram as error:
        missing(error)


def test_behind_pgbouncer_no_setting_leaks_to_other_clients(manual, pooler):
    url = pooler.new_database()
    assert manual(url).wire.ok("s", "turn", messages=[user("x" * 2**20)])["revision"] == 1
    with psycopg.connect(url) as one, psycopg.connect(url) as two:
        for other in (one, two):
            assert other.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)


def test_behind_pgbouncer_a_frozen_worker_loses_its_locks(pooler):
    url, runs = pooler.new_database(), []
    with closing(Database(url, stall_seconds=0.3)) as frozen, closing(Database(url)) as other:
        frozen.migrate()

        def count(tx):
            tx.lock(["s"], now=0)
            tx.sessions["s"].seq += 1

        def freeze(tx):
            count(tx)
            runs.append(tx)
            if len(runs) == 1:
                other.write(count)

        other.write(count)
        frozen.write(freeze)
        with other.read() as tx:
            assert (len(runs), sessions.peek(tx, "s").seq) == (2, 3)
