"""Copies share the work, take over from a dead one, and outlast Redis."""

import signal

import pytest

from offturn.workers.bots.renamer import CALLS_AT_ONCE
from tests.support.platform_server import Window
from tests.support.servers import RedisServer
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import eventually
from tests.workers.bots.rig import Rig


def test_two_copies_share_the_threads_and_rename_each_once(telegram):
    server = telegram.server
    threads = [server.add_thread() for _ in range(CALLS_AT_ONCE + 8)]
    telegram.start(), telegram.start()
    with server.stalling(server.is_rename):
        for thread in threads:
            telegram.title(thread, f"Title {thread}")
        # More calls at once than one copy makes.
        eventually(lambda: len(server.rename_calls) == len(threads))
    telegram.settle()
    assert len(server.rename_calls) == len(threads)
    assert server.renames == {thread: [f"Title {thread}"] for thread in threads}


def test_a_thread_being_renamed_gets_its_next_title_only_afterwards(rig):
    server = rig.server
    busy, other = server.add_thread(), server.add_thread()
    rig.start(), rig.start()
    with server.stalling(lambda call: call.body.get("name") == "First"):
        rig.title(busy, "First")
        eventually(lambda: server.rename_calls)
        rig.title(busy, None, None)
        rig.title(busy, "Second")
        rig.title(other, "Other")
        rig.named(other, "Other")
        assert busy not in server.renames
    rig.settle()
    assert server.renames[busy] == ["First", "Second"]


def test_under_a_flood_of_titles_no_thread_ever_goes_back_to_an_older_one(rig):
    rig.server.limit = Window(1000, 600)
    threads = [rig.server.add_thread() for _ in range(5)]
    rig.start(), rig.start(), rig.start()
    for number in range(10, 50):
        for thread in threads:
            rig.title(thread, str(number))
    rig.settle()
    for thread in threads:
        names = rig.server.renames[thread]
        assert (names, names[-1]) == (sorted(set(names)), "49")


def test_updates_that_a_dead_copy_had_read_are_applied_even_if_some_were_removed(telegram):
    kept, removed = telegram.server.add_thread(), telegram.server.add_thread()
    stream = telegram.keys.updates
    entry = telegram.title(removed, "Removed")
    telegram.title(kept, "Kept")
    telegram.redis.xgroup_create(stream, "offturn-bot-telegram", id="0")
    telegram.redis.xreadgroup("offturn-bot-telegram", "renamer", {stream: ">"})
    telegram.redis.xdel(stream, entry)
    telegram.start()
    telegram.settle()
    assert telegram.server.renames == {kept: ["Kept"]}


def test_a_rename_that_a_killed_copy_had_begun_is_taken_over(discord):
    thread, doomed = discord.server.add_thread(), discord.command(bot_timeout=1)
    with discord.server.stalling(lambda call: call.path.endswith(thread)):
        discord.title(thread, "Title")
        eventually(lambda: any(call.path.endswith(thread) for call in discord.server.calls))
        doomed.send_signal(signal.SIGKILL)
        doomed.wait()
    discord.start()
    discord.settle()
    assert discord.server.renames == {thread: ["Title"]}


@pytest.mark.usefixtures("redis_server")
def test_a_redis_that_dies_and_returns_empty_is_waited_for():
    with (
        RedisServer() as redis,
        TelegramServer() as server,
        Rig("telegram", server, redis.url) as rig,
    ):
        thread = server.add_thread()
        rig.start()
        rig.title(thread, "Before")
        rig.named(thread, "Before")
        redis.stop(signal.SIGKILL)
        eventually(lambda: rig.logged("Redis is away; reconnecting"))
        redis.start()
        rig.title(thread, "After")
        rig.named(thread, "After")
