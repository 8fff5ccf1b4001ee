"""What is particular to Discord and to Telegram: people's names, ids and permanent errors."""

import pytest

from tests.support.platform_server import HANG_UP
from tests.support.telegram_server import CHAT
from tests.support.waiting import eventually


def title(rig, thread, name, source="llm", **fields):
    route = rig.server.route(thread) | {"initial_name": " New  chat"}
    rig.title(thread, name, source, route=route, **fields)


def refusals(rig):
    return {line["thread"]: line["cause"] for line in rig.logged("rename refused; giving up")}


@pytest.mark.parametrize("source", ["llm", "user"])
def test_the_placeholder_is_replaced_and_a_persons_name_is_not(discord, source):
    untouched, chosen = discord.server.add_thread(), discord.server.add_thread("new chat")
    discord.start()
    for thread in (untouched, chosen):
        title(discord, thread, "Title", source)
    discord.settle()
    assert discord.server.renames == {untouched: ["Title"]}
    assert [line["thread"] for line in discord.logged("kept the name that a person set")] == [
        chosen
    ]


def test_a_name_that_replaced_ours_is_a_persons_even_with_no_placeholder(discord):
    thread, copy = discord.server.add_thread("Anything"), discord.start()
    discord.title(thread, "Ours")
    discord.settle()
    copy.stop()
    discord.server.channels[thread]["name"] = "✅ Ours"
    discord.title(thread, "Ours again")
    discord.start()
    discord.settle()
    assert discord.server.renames == {thread: ["Ours"]}


def test_a_rename_whose_answer_was_lost_is_still_known_as_ours(discord):
    thread = discord.server.add_thread()
    discord.server.faults.append(HANG_UP)
    discord.start()
    with discord.server.stalling(discord.server.is_rename):
        title(discord, thread, "Lost answer")
        eventually(lambda: discord.server.rename_calls)
        title(discord, thread, "Next")
        assert discord.waiting() == 1
    discord.settle()
    assert discord.server.renames == {thread: ["Lost answer", "Next"]}


def test_a_reported_name_gives_way_to_a_later_rename_but_not_to_a_model(rig):
    thread = rig.server.add_thread("Mine")
    rig.start()
    rig.title(thread, "Mine", "user", origin="platform")
    rig.title(thread, "A model's", session="next")
    rig.settle()
    title(rig, thread, "Mine, improved", "user")
    rig.settle()
    assert rig.server.renames == {thread: ["Mine, improved"]}


def test_a_title_replaced_while_the_thread_is_read_spends_no_rename(discord):
    thread = discord.server.add_thread()
    discord.start()
    with discord.server.stalling(lambda call: call.path.endswith(thread)):
        title(discord, thread, "Stale")
        eventually(lambda: any(call.path.endswith(thread) for call in discord.server.calls))
        title(discord, thread, "Newest")
        assert discord.waiting() == 1
    discord.settle()
    assert discord.server.renames == {thread: ["Newest"]}


def test_a_name_that_the_thread_has_already_is_no_error(rig):
    thread = rig.server.add_thread("Same")
    rig.start()
    rig.title(thread, "Same")
    rig.settle()
    assert {line["log_level"] for line in rig.logs} == {"info"}
    assert len(rig.server.rename_calls) == {"discord": 0, "telegram": 1}[rig.platform]


def test_discords_permanent_errors_are_logged_once_with_their_cause(discord):
    server = discord.server
    hidden, read_only, blocked = (server.add_thread() for _ in range(3))
    server.hidden, server.read_only, server.blocked_words = {hidden}, {read_only}, {"spam"}
    causes = {
        "1": "Unknown Channel (code 10003)",
        hidden: "Missing Access (code 50001)",
        read_only: "Missing Permissions (code 50013)",
        blocked: "Title was blocked by automatic moderation (code 200001)",
        server.add_thread(archived=True): "Thread is archived (code 50083)",
        server.add_thread(locked=True): "Thread is locked (code 160005)",
        server.add_channel(): "the id is a channel's, not a thread's",
    }
    discord.start()
    for thread in causes:
        discord.title(thread, "Spam" if thread == blocked else "Title")
    discord.settle()
    assert refusals(discord) == causes
    assert (len(server.rename_calls), server.renames) == (4, {})

    discord.title(blocked, "Ham")
    discord.named(blocked, "Ham")


def test_telegrams_permanent_errors_are_logged_once_with_their_cause(telegram):
    topic = telegram.server.add_thread()
    telegram.server.read_only = {topic}
    telegram.start()
    telegram.title(topic, "Title")
    telegram.title(999, "Title")
    telegram.title(5, "Title", route={"platform": "telegram", "chat_id": "@Gone", "thread_id": 5})
    telegram.settle()
    assert refusals(telegram) == {
        f"{CHAT}:{topic}": "Bad Request: not enough rights to edit the topic",
        f"{CHAT}:999": "Bad Request: TOPIC_ID_INVALID",
        "@gone:5": "Bad Request: chat not found",
    }
    assert len(telegram.server.rename_calls) == 3


def test_the_general_topic_and_a_chat_with_no_topics_are_left_alone(telegram):
    telegram.start()
    for general in ("1", "01", 1):
        telegram.title(general, "Title")
    telegram.title(0, "Title", route={"platform": "telegram", "chat_id": CHAT})
    telegram.settle()
    assert telegram.server.rename_calls == []


def test_a_chat_is_followed_to_its_new_id(telegram):
    topic, telegram.server.migrated = telegram.server.add_thread(), {-5}
    telegram.start()
    telegram.title(topic, "Title", route=telegram.server.route(topic) | {"chat_id": "-5"})
    telegram.named(topic, "Title")


def test_an_id_that_the_platform_cannot_have_given_reaches_no_url(rig):
    thread = rig.server.add_thread()
    wrong = [f"{thread}/messages", f"../{thread}", f"{thread}?a", "%31", "١٢٣", "1:2", "9" * 5000]
    rig.start()
    for id_ in wrong:
        rig.title(id_, "Title")
    rig.settle()
    assert len(rig.logged("route unusable")) == len(wrong)
    assert len(rig.server.calls) == 1


def test_a_route_typed_loosely_finds_the_same_thread(rig):
    thread = rig.server.add_thread()
    loose = {"platform": rig.platform.title(), "thread_id": f" {thread}\n", "guild": "extra"}
    rig.start()
    rig.title(thread, "Title", route=rig.server.route(thread) | loose)
    rig.named(thread, "Title")
