"""Promise: an outage costs savings, never a reply, and the next sync heals the store."""

import time

import pytest

from offturn import errors
from tests.support.messages import assistant, user
from tests.support.servers import free_port
from tests.support.waiting import eventually

SYSTEM = {"role": "system", "content": "Be brief."}


def long_chat():
    return [
        each
        for n in range(40)
        for each in (
            user(f"Ask {n}. " + "Words. " * 40),
            assistant(f"Answer {n}. " + "More. " * 40),
        )
    ]


def served(client, *args, **options):
    def attempt():
        context = client.context_for(*args, timeout=30, **options)
        client.get(args[0])  # An asyncio client runs its probe only while some call is awaited.
        return context.source == "service" and context

    return eventually(attempt)


@pytest.mark.parametrize("format", ["openai", "anthropic"])
def test_a_stall_gives_the_last_context_and_later_heals(connect, service, proxy, session, format):
    client, options = connect(proxy.url, prefix=service.prefix), {"format": format}
    client.configure(session, {"context_window": 4000})
    history = [*long_chat(), user("Last ask")]
    before = served(client, session, history, system="Be brief.", **options)
    assert len(before.messages) < 40
    client.record_reply(session, before, assistant("Last answer"))
    assert client.get(session).turns == 41

    proxy.stalled = True
    history += [assistant("Last answer"), user("During", meta={"id": 7})]
    during = client.context_for(session, history, system="Be brief.", timeout=0.2, **options)
    assert (during.source, during.context_id, during.system) == (
        "last_context",
        None,
        before.system,
    )
    assert during.messages == [*before.messages, assistant("Last answer"), user("During")]

    started = time.monotonic()
    client.record_reply(session, during, assistant("Unrecorded"), timeout=60)
    changed = client.context_for(session, history, system="Be kind.", timeout=60, **options)
    stranger = client.context_for("other", [user("Hi")], system="Be brief.", timeout=60, **options)
    assert time.monotonic() - started < 4, "it must not wait again"
    kind = SYSTEM | {"content": "Be kind."}
    assert changed.for_openai()["messages"] == [kind, *during.for_openai()["messages"][1:]]
    assert (stranger.source, stranger.for_openai()) == (
        "history",
        {"messages": [SYSTEM, user("Hi")]},
    )

    proxy.stalled = False
    history += [assistant("Unrecorded"), user("After")]
    assert served(client, session, history, **options).messages[-1] == user("After")
    synced = client.sync(session, history)
    assert (synced.kept, synced.undone, synced.added) == (len(history), 0, 0)


def test_an_edited_history_never_gets_the_context_of_the_old_one(client, session):
    served(client, session, [user("One"), assistant("Two"), user("Three")])
    edited = [user("One"), assistant("Two"), user("Other")]
    context = client.context_for(session, edited, timeout=0)
    assert (context.source, context.messages) == ("history", edited)
    assert client.get(session).messages[-1] == user("Three")


def test_a_prompt_that_was_given_once_still_applies_in_an_outage(client, session):
    served(client, session, [user("One")], system="Be brief.")
    served(client, session, [user("One")])
    assert client.context_for(session, [user("Two")], timeout=0).messages == [SYSTEM, user("Two")]
    changed = client.context_for(session, [user("One")], system="Be kind.", timeout=0)
    assert changed.messages == [SYSTEM | {"content": "Be kind."}, user("One")]


def test_a_deleted_session_leaves_no_context_behind(client, session):
    served(client, session, [user("One")])
    assert client.context_for(session, [user("One")], timeout=0).source == "last_context"
    client.delete(session)
    assert client.context_for(session, [user("One")], timeout=0).source == "history"


def test_no_redis_and_no_worker_both_fall_back(connect, redis_server, caplog):
    for url in (f"redis://127.0.0.1:{free_port()}/0", redis_server.url):
        client = connect(url, prefix="nobody")
        for _ in range(3):
            assert client.context_for("s", [user("Hi")], timeout=0.2).messages == [user("Hi")]
        with pytest.raises(errors.Invalid):
            client.context_for("s", [{"role": "wizard"}])
    assert caplog.text.count("until it answers again") == 2


def test_a_large_call_that_misses_its_timeout_is_no_outage(connect, service, proxy, session):
    client = connect(proxy.url, prefix=service.prefix)
    proxy.stalled = True
    assert client.context_for(session, [user("word " * 2**16)], timeout=0.2).source == "history"
    proxy.stalled = False
    assert client.context_for(f"{session}-2", [user("Hi")], timeout=30).source == "service"


def test_a_lost_reply_still_ends_in_the_context(connect, service, proxy, session):
    client = connect(proxy.url, prefix=service.prefix)
    proxy.lose = b"history_id"
    context = client.context_for(session, [user("Hi")], system="Be brief.", timeout=30)
    assert (context.source, context.messages) == ("service", [SYSTEM, user("Hi")])


def test_a_late_reply_is_dropped_and_still_billed(client, session):
    first = served(client, session, [user("One")])
    served(client, session, [user("Two")])
    client.record_reply(session, first, assistant("To one"), usage={"input_tokens": 9})
    assert client.costs(session).calls == 1
    assert client.get(session).messages == [user("Two")]
