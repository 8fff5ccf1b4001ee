"""Which titles reach a thread: the latest wanted one, whatever order the updates come in."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offturn.workers.bots.names import fit
from tests.support.waiting import eventually

FAMILY = "👨‍👩‍👧‍👦"


def test_llm_and_user_titles_rename_and_nothing_else_does(rig):
    rig.start()
    llm, user, other = (rig.server.add_thread() for _ in range(3))
    rig.title(llm, "From a model")
    rig.title(user, "From a person", "user")
    rig.title(other, "Derived", "derived")
    rig.title(other, None, None)
    rig.title(other, "Set there", "user", origin="platform")
    rig.title(other, "From the future", "oracle")
    rig.title(other, "No route", route=None)
    rig.title(other, "Elsewhere", route={"platform": "slack", "thread_id": str(other)})
    rig.publish(other, "title.suggested", title="Suggested", cause="e1")
    rig.settle()
    assert rig.server.renames == {llm: ["From a model"], user: ["From a person"]}


def test_a_setting_lets_derived_titles_through(rig):
    thread = rig.server.add_thread()
    rig.start(bot_derived_titles=True)
    rig.title(thread, "Derived", "derived")
    rig.named(thread, "Derived")


def test_a_first_run_applies_only_the_newest_title_of_a_long_backlog(discord):
    thread = discord.server.add_thread()
    for number in range(1100):
        discord.title(thread, f"Title {number}")
    discord.start()
    discord.settle()
    assert discord.server.renames == {thread: ["Title 1099"]}


def test_titles_published_while_it_was_down_are_applied(rig):
    thread, copy = rig.server.add_thread(), rig.start()
    rig.title(thread, "Before")
    rig.named(thread, "Before")
    assert copy.stop() is None
    rig.title(thread, "Meanwhile", "user")
    rig.start()
    rig.named(thread, "Meanwhile")


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ({"title": "Last"}, ["Last"]),
        ({"title": None, "source": None}, None),
        ({"title": "Last", "source": "derived"}, None),
        ({"title": "Last", "source": "user", "origin": "platform"}, None),
        ({"title": "Last", "route": {"platform": "slack"}}, None),
        ({"title": None, "type": "deleted"}, None),
    ],
)
def test_the_highest_seq_decides_in_every_order_of_repeated_updates(telegram, last, expected):
    updates = [{"title": "First", "seq": 1}, {"title": "Second", "seq": 2}, {**last, "seq": 3}]
    threads = {telegram.server.add_thread(): order for order in itertools.permutations(updates)}
    for thread, order in threads.items():
        for update in (*order, order[0]):
            telegram.title(thread, **update)
    telegram.start()
    telegram.settle()
    assert [telegram.server.renames.get(thread) for thread in threads] == [expected] * 6


def test_a_repeat_of_an_applied_title_calls_nothing(telegram):
    thread = telegram.server.add_thread()
    telegram.start()
    for _ in range(2):
        telegram.title(thread, "Once", seq=4)
        telegram.settle()
    assert len(telegram.server.rename_calls) == 1


def test_a_session_that_moves_leaves_its_old_thread_alone(rig):
    old, new = rig.server.add_thread(), rig.server.add_thread()
    rig.title(old, "Trip", session="s")
    rig.title(new, "Trip", session="s")
    rig.start()
    rig.settle()
    assert rig.server.renames == {new: ["Trip"]}


def test_of_sessions_that_share_a_thread_the_last_to_be_titled_names_it(rig):
    thread = rig.server.add_thread()
    rig.title(thread, "Old", session="old", seq=90)
    rig.title(thread, "New", session="new")
    rig.title(thread, "Old", session="old", seq=90)
    rig.publish(thread, "deleted", session="old", seq=91)
    rig.start()
    rig.settle()
    assert rig.server.renames == {thread: ["New"]}


def test_an_unreadable_update_holds_up_no_other(discord):
    thread = discord.server.add_thread()
    for junk in ("{", "[]", "7", b"\xff", "[" * 100_000, '{"type":"title","route":{"a":1}}'):
        discord.redis.xadd(discord.keys.updates, {"update": junk})
    discord.redis.xadd(discord.keys.updates, {"other": "field"})
    discord.title(thread, "Half a pair \ud83d")
    discord.title(thread, "Whole", session="\ud83d")
    discord.title(thread, "Good")
    discord.start()
    discord.named(thread, "Good")
    assert len(discord.logged("update unreadable")) == 9


def test_a_long_title_is_cut_between_characters(rig):
    thread = rig.server.add_thread()
    rig.start()
    rig.title(thread, FAMILY * 14)
    rig.named(thread, FAMILY * {"discord": 9, "telegram": 11}[rig.platform] + "…")


@given(st.lists(st.sampled_from(["a", "é", "e\u0301", "🙂", "🇳🇴", FAMILY, "漢"]), max_size=120))
def test_a_name_is_the_longest_run_of_whole_characters_that_fits(characters):
    def fits(text):
        return len(text.encode("utf-16-le")) <= 200

    cuts = ["".join(characters[:count]) + "…" for count in range(len(characters))]
    assert fit("".join(characters), 100) == [*filter(fits, [*cuts, "".join(characters)])][-1]


def test_redis_keeps_no_title_once_it_is_applied_and_every_record_expires(rig):
    thread = rig.server.add_thread("Private placeholder")
    rig.start()
    rig.title(
        thread, "Private", route=rig.server.route(thread) | {"initial_name": "Private placeholder"}
    )
    rig.settle()
    assert rig.server.name(thread) == "Private"
    assert "Private" not in str(rig.stored()) + str(rig.logs)
    lasting = {key for key, (ttl, _) in rig.stored().items() if ttl == -1}
    assert lasting <= {rig.keys.bot(rig.platform, "mark")}


def test_a_deleted_sessions_waiting_title_leaves_redis(rig):
    thread, rig.server.limit.count = rig.server.add_thread(), 1
    rig.start()
    rig.title(thread, "First")
    rig.settle()
    rig.title(thread, "Private")
    eventually(lambda: rig.logged("rate limited"))
    assert "Private" in str(rig.stored())
    rig.publish(thread, "deleted")
    assert rig.waiting() == 0
    assert "Private" not in str(rig.stored())
