"""A client that holds the last context is sent only the rest, and its caller cannot tell."""

from tests.support.wire import assistant, user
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


def test_changing_a_context_does_not_change_the_next_one(client, session):
    ask = user([{"type": "text", "text": "Hello"}])
    client.turn(session, ask)
    for _ in range(3):
        context = client.context(session)
        assert context.messages == [ask]
        context.messages[0]["content"][0]["text"] = "Changed"
        context.messages.append(assistant("Added"))
