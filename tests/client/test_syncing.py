"""Promise: the client sends only what is new in a history, and the store still ends up right."""

import pytest

from offturn import errors
from tests.support.wire import assistant, user


@pytest.fixture
def watched(connect, service, proxy):
    return connect(proxy.url, prefix=service.prefix)


def test_only_what_is_new_travels_even_after_an_edit_or_a_moved_mark(watched, proxy, session):
    marked = user([{"type": "text", "text": "first-ask", "cache_control": {"type": "ephemeral"}}])
    prompts = {"system": "the-prompt", "tools": [{"name": "the-tool"}]}
    watched.sync(session, [marked], **prompts)
    proxy.sent.clear()
    history = [user("first-ask"), assistant("Yes?"), user("second-ask")]
    assert watched.sync(session, history, **prompts).added == 2
    history[2]["content"] = "edited in place"
    assert watched.sync(session, history, **prompts).undone == 1
    assert not any(word in proxy.sent for word in (b"first-ask", b"the-prompt", b"the-tool"))

    watched.sync(session, history, system="Another prompt")
    stored = watched.get(session)
    assert (stored.messages, stored.system) == ([marked, *history[1:]], "Another prompt")


@pytest.mark.parametrize("meddle", ["rewind", "delete", "turn", "prompt"])
def test_it_recovers_when_someone_else_changed_the_session(client, service, session, meddle):
    history = [user("One"), assistant("Two"), user("Three")]
    client.sync(session, history, system="Mine")
    type, fields = {
        "turn": ("turn", {"messages": [assistant("Not mine")]}),
        "prompt": ("turn", {"system": "Not mine"}),
    }.get(meddle, (meddle, {}))
    service.wire.ok(session, type, **fields)
    history.append(assistant("Four"))
    client.sync(session, history, system="Mine")
    stored = client.get(session)
    assert (stored.messages, stored.system) == (history, "Mine")


def test_a_sync_with_an_event_id_can_be_repeated(client, session):
    client.sync(session, [user("One")])
    history = [user("One"), assistant("Two")]
    assert [client.sync(session, history, event_id="e").added for _ in range(2)] == [1, 1]


def test_a_malformed_message_is_named_by_its_place_in_the_history(client, session):
    client.sync(session, [user("One")])
    with pytest.raises(errors.Invalid, match=r"messages\.1"):
        client.sync(session, [user("One"), {"role": "wizard", "content": "Two"}])


def test_a_fork_is_synced_cheaply_and_deleted_with_its_owners_other_sessions(client, session):
    history = [user("One"), assistant("Two"), user("Three")]
    client.sync(session, history, owner=session)
    assert client.fork(f"{session}-2", session, message_id="m2").message_ids == ["m1", "m2"]
    assert client.sync(f"{session}-2", [*history[:2], user("Other")]).kept == 2
    assert client.delete_all(owner=session) == 2
    assert client.sessions(owner=session).sessions == []
