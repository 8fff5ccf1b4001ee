"""A client that holds the last context is sent only the rest, and its caller cannot tell."""

import gc
import inspect

import pytest

import offturn
from offturn.messages.formats import traits
from tests.support.messages import assistant, image, png, user
from tests.tasks.context.chat import exchanges


def whole(client, session, **fields):
    reply = client.ask({"type": "context", "session": session, **fields})
    assert "omitted" not in reply
    return reply["system"], reply["messages"]


def test_the_wire_sends_only_what_follows_a_context_that_is_held(client, session):
    client.turn(session, exchanges(2), system="Be brief", format="anthropic")
    event = {"type": "context", "session": session}
    first = client.ask(event)
    client.turn(session, user("More"))
    rest = client.ask({**event, "holds": first["fingerprint"]})
    assert (rest["omitted"], rest["system"], rest["messages"]) == (4, None, [user("More")])
    for wrong in ("", "nonsense", "4.5.x.y.z", "-1.-1", "9" * 150 + ".1"):
        assert whole(client, session, holds=wrong) == ("Be brief", [*exchanges(2), user("More")])


def test_the_client_gives_the_whole_context_through_every_kind_of_change(client, session):
    client.turn(session, exchanges(4), system="Be brief")
    steps = [
        lambda: None,
        lambda: client.turn(session, user("One")),
        lambda: client.turn(session, [assistant("Two"), user("Three")]),
        lambda: client.rewind(session),
        lambda: client.turn(session, user("Four"), system="Be kind"),
        lambda: client.compact(session),
        lambda: client.configure(session, {"format": "anthropic"}),
        lambda: client.turn(session, assistant("Five")),
        lambda: client.turn(session, user("Six"), system="Be quick"),
        lambda: (client.delete(session), client.turn(session, user("Afresh"))),
    ]
    for step in steps:
        step()
        for _ in range(2):
            context = client.context(session)
            assert (context.system, context.messages) == whole(client, session)
            assert context.omitted == 0


def screenshot(number):
    return [user([image("openai", png(10 + number, 10))]), assistant(f"That is number {number}.")]


def test_the_wire_names_held_messages_only_to_a_caller_that_can_reuse_them(client, session):
    for name, options in ((session, {"reuse": True}), (f"{session}-old", {})):
        client.configure(name, {"max_images": 4})
        client.turn(name, [each for number in range(4) for each in screenshot(number)])
        held = client.ask({"type": "context", "session": name})
        client.turn(name, screenshot(4))
        event = {"type": "context", "session": name, "holds": held["fingerprint"]}
        reply = client.ask(event | options)
        assert reply["epoch_reason"] == "media"
        # Three of the five images are left out. Of the other two, the caller has the first.
        assert reply.get("reused", []) == ([[n, n] for n in (1, 3, 5, 6, 7)] if options else [])
        for index, held_index in reply.get("reused", ()):
            assert reply["messages"][index] == {}
            reply["messages"][index] = held["messages"][held_index]
        assert reply["messages"] == whole(client, name)[1]
        assert "reused" not in client.ask(event | options)  # It is no longer the last one served.


@pytest.mark.parametrize("by_history", [False, True])
def test_the_client_puts_reused_messages_in_their_places(client, session, by_history):
    client.configure(session, {"max_images": 4})
    history, epochs = [], set()
    for number in range(12):
        history += screenshot(number)
        if by_history:
            context = client.context_for(session, history, timeout=30)
        else:
            client.turn(session, history[-2:])
            context = client.context(session)
        epochs.add(context.epoch)
        assert context.messages == client.inspect(session).messages
        assert (context.messages[-2:], context.reused) == (history[-2:], [])
        context.messages[-2]["content"].clear()
    assert len(epochs) == 4


def test_changing_a_context_does_not_change_the_next_one(client, session):
    ask = user([{"type": "text", "text": "Hello"}])
    client.turn(session, ask)
    for _ in range(3):
        context = client.context(session)
        assert context.messages == [ask]
        context.messages[0]["content"][0]["text"] = "Changed"
        context.messages.append(assistant("Added"))


@pytest.mark.parametrize("everything", [False, True])
def test_a_context_is_held_once_and_not_after_a_delete(service, session, everything):
    with offturn.Client(service.url, prefix=service.prefix) as client:
        for text in ("zanzibar", "More"):
            client.turn(session, [user(text), assistant("Yes")], owner=session)
            client.context(session)
            assert copies(client, b"zanzibar") == 1
        client.delete_all(owner=session) if everything else client.delete(session)
        assert copies(client, b"zanzibar") == 0


def test_the_callers_own_messages_are_neither_held_nor_shared(service, session):
    history = [user([{"type": "text", "text": "zanzibar"}])]
    with offturn.Client(service.url, prefix=service.prefix) as client:
        client.context_for(session, history, timeout=30).messages[0]["content"].clear()
        assert (copies(client, b"zanzibar"), len(history[0]["content"])) == (0, 1)


def test_the_cache_keeps_to_its_size(service, session):
    with offturn.Client(service.url, prefix=service.prefix, cache_bytes=50_000) as client:
        for number in range(12):
            client.turn(f"{session}-{number}", user("zanzibar " * 1000))
            client.context(f"{session}-{number}")
        assert 0 < copies(client, b"zanzibar") < 6


def test_the_default_cache_holds_the_largest_context_that_a_provider_takes():
    largest = max(traits(format).max_bytes for format in ("anthropic", "openai", "responses"))
    assert inspect.signature(offturn.Client).parameters["cache_bytes"].default // 2 > largest


def copies(client, text):
    """Counts the strings and bytes that the client refers to and that contain the text."""
    seen, waiting = {}, [client]
    while waiting:
        each = waiting.pop()
        is_ours = type(each).__module__.startswith("offturn")
        if id(each) not in seen and (
            is_ours or isinstance(each, bytes | str | dict | list | tuple)
        ):
            seen[id(each)] = each
            waiting += gc.get_referents(each)
    found = (each.encode() if isinstance(each, str) else each for each in seen.values())
    return sum(isinstance(each, bytes) and text in each for each in found)
