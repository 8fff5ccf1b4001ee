"""Rate limits and errors hold up one thread, and the platform is never hammered."""

import pytest

from offturn.errors import Invalid
from offturn.workers.bots import attempt
from offturn.workers.bots.platform import Limited
from tests.support import discord_server, telegram_server
from tests.support.platform_server import HANG_UP, Answer, Window
from tests.support.waiting import eventually


def rename_in_turn(rig, thread, *titles):
    for title in titles:
        rig.title(thread, title)
        rig.named(thread, title)


def test_a_thread_limited_for_ten_minutes_delays_no_other_and_is_not_asked_again(rig):
    rig.server.limit = Window(2, 600)
    busy, copy = rig.server.add_thread(), rig.start()
    rename_in_turn(rig, busy, "One", "Two")
    rig.title(busy, "Three")
    eventually(lambda: rig.logged("rate limited"))
    copy.stop()

    rig.title(busy, None, None)
    rig.title(busy, "Four")
    rig.start()
    for _ in range(3):
        rename_in_turn(rig, rig.server.add_thread(), "Other")
    eventually(lambda: rig.waiting() == 1)
    assert [call.status for call in rig.server.rename_calls] == [200, 200, 429, 200, 200, 200]


def test_after_its_wait_a_thread_gets_only_the_newest_title_even_across_a_restart(rig):
    limited = {"discord": discord_server, "telegram": telegram_server}[rig.platform].limited
    thread, copy = rig.server.add_thread(), rig.start()
    rig.server.faults += [limited(1)] * 30
    rig.title(thread, "Stale")
    eventually(lambda: rig.logged("rate limited"))
    copy.stop()

    rig.server.faults.clear()
    rig.title(thread, "Also stale")
    rig.title(thread, "Newest", "user")
    rig.start()
    rig.settle()
    assert rig.server.renames == {thread: ["Newest"]}
    *_, refused, accepted = rig.server.rename_calls
    assert accepted.at - refused.at >= 1


@pytest.mark.parametrize(
    "answer",
    [discord_server.limited(600, everywhere=True), Answer(429, "banned", {"Retry-After": 600})],
)
def test_a_global_limit_pauses_every_copy(discord, answer):
    discord.server.faults.append(answer)
    discord.start()
    discord.title(discord.server.add_thread(), "First")
    pause = discord.keys.bot("discord", "pause")
    eventually(lambda: discord.stored().get(pause, [0])[0] > 500)

    second = discord.server.add_thread()
    discord.title(second, "Second")
    discord.start()
    eventually(lambda: len(discord.logged("renamer ready")) == 2)
    assert discord.waiting() == 2
    assert len(discord.server.rename_calls) == 1

    discord.redis.delete(pause)
    discord.named(second, "Second")


@pytest.mark.parametrize(
    ("waits", "seconds"),
    [((1.5, "2"), 1.5), ((None, "2"), 2), ((0, "9"), 0.1), (("nan", -1), 60), ((1e99,), 86400)],
)
def test_a_wait_is_always_a_plausible_time(waits, seconds):
    assert Limited(*waits).seconds == seconds


def test_copies_keep_one_pace_between_them(telegram):
    for _ in range(2):
        telegram.start(bot_renames_per_second=0.01)
    eventually(lambda: len(telegram.logged("renamer ready")) == 2)
    for _ in range(5):
        telegram.title(telegram.server.add_thread(), "Title")
    eventually(lambda: telegram.waiting() == 4)
    assert len(telegram.server.rename_calls) == 1


@pytest.mark.parametrize(
    "fault", [Answer(502, "Bad gateway"), Answer(404, "No such page"), Answer(200, []), HANG_UP]
)
def test_a_passing_failure_is_retried(rig, fault):
    thread = rig.server.add_thread()
    rig.server.faults.append(fault)
    rig.start()
    rig.title(thread, "Title")
    rig.settle()
    assert rig.server.renames == {thread: ["Title"]}
    assert len(rig.logged("rename failed; will retry")) == 1


def test_retries_slow_down_and_end(telegram, monkeypatch):
    monkeypatch.setattr(attempt, "_MOST_FAILURES", 2)
    telegram.server.faults += [telegram_server.error(500, "Internal Server Error")] * 9
    telegram.start()
    telegram.title(telegram.server.add_thread(), "Title")
    telegram.settle()
    assert [line["seconds"] for line in telegram.logged("rename failed; will retry")] == [0.5, 1]
    assert telegram.logged("rename keeps failing; giving up")


def test_a_call_that_hangs_delays_no_other_thread_and_is_tried_again(discord):
    slow, quick = discord.server.add_thread(), discord.server.add_thread()
    discord.start(bot_timeout=0.5)
    with discord.server.stalling(lambda call: call.path.endswith(slow)):
        discord.title(slow, "Slow")
        rename_in_turn(discord, quick, "Quick")
        eventually(lambda: discord.logged("rename failed; will retry"))
    discord.named(slow, "Slow")


def test_a_revoked_token_stops_the_renamer_and_loses_no_title(rig):
    thread, copy = rig.server.add_thread(), rig.start()
    eventually(lambda: rig.logged("renamer ready"))
    rig.server.token = "123456:replaced"
    rig.title(thread, "Kept")
    error = copy.ended.result(20)
    assert isinstance(error, Invalid)
    assert f"OFFTURN_{rig.platform.upper()}_TOKEN" in error.message
    # The title may be claimed once more before the first refusal has stopped the renamer.
    assert [call.status for call in rig.server.calls] in ([200, 401], [200, 401, 401])
    rig.start()
    rig.named(thread, "Kept")


def test_a_title_outlasts_a_block_by_cloudflare(discord):
    thread = discord.server.add_thread()
    discord.start()
    eventually(lambda: discord.logged("renamer ready"))
    blocked = {"code": 40333, "message": "internal network error"}
    discord.server.faults.append(Answer(403, blocked, {"Retry-After": "0.2"}))
    discord.title(thread, "Title")
    discord.named(thread, "Title")
    assert discord.logged("rate limited")[0]["everywhere"]
