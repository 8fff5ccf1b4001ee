"""Every event has a typed call with a typed reply, on both clients."""

import inspect
import subprocess
import sys
from typing import get_args, get_type_hints

import pytest

import offturn
from offturn import errors
from offturn.discovery import announce
from offturn.tenancy import token_hash
from offturn.wire import events, replies
from tests.support.messages import assistant, user


def test_importing_the_client_loads_no_queue_database_or_model_library():
    code = "import sys; from offturn import *; print(*{n.split('.')[0] for n in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "redis" in loaded
    heavy = {"celery", "kombu", "sqlalchemy", "anthropic", "openai"}
    assert not loaded & heavy


def test_both_clients_offer_the_same_calls():
    def calls(kind):
        own = ("close", "aclose", "over")
        public = [name for name in dir(kind) if name[0] != "_" and name not in own]
        return {name: inspect.signature(getattr(kind, name)).parameters for name in public}

    assert calls(offturn.Client) == calls(offturn.AsyncClient)


SENT_BY_OUR_OWN_PROCESSES = {"claim", "bookmark", "note_rename", "bill", "hidden"}
SET_BY_THE_CLIENT = {
    *("id", "type", "v", "reply_to", "tenant", "traceparent"),
    *("after", "incomplete", "want_context", "holds", "reuse", "skip_if_stale"),
}
METHODS = {"list": ["sessions"], "turn": ["turn", "publish"]}


def arguments(method):
    names = set(inspect.signature(method).parameters)
    for options in get_args(get_type_hints(method).get("options")):
        names |= set(get_type_hints(options))
    return names | {"messages"} if "history" in names else names


@pytest.mark.parametrize("type", sorted(events.EVENTS.keys() - SENT_BY_OUR_OWN_PROCESSES))
def test_each_field_of_an_event_is_an_argument_of_its_call(type):
    model = events.EVENTS[type]
    if model.operator_only:
        return
    fields = model.model_fields.keys() - SET_BY_THE_CLIENT
    if type not in ("turn", "sync", "configure", "rename", "fork"):
        fields -= {"parent", "route"}  # Only an event that can begin a session stores them.
    if type == "sync":
        fields -= arguments(offturn.AsyncClient.context_for) - arguments(offturn.AsyncClient.sync)
    for name in METHODS.get(type, [type]):
        assert fields - arguments(getattr(offturn.AsyncClient, name)) == set()


@pytest.mark.parametrize("name", ["sytem", "replace"])
def test_an_unknown_argument_is_refused_by_name(client, session, name):
    with pytest.raises(TypeError, match=name):
        client.publish(session, user("Hi"), **{name: True})


def test_a_session_is_fed_read_renamed_undone_and_deleted(client, session):
    client.publish(session, user("Plan Oslo trip"), system="Be brief.", owner=session)
    stored = client.turn(session, [assistant("When?"), user("In May")])
    assert (stored.revision, len(stored.message_ids)) == (2, 2)
    assert client.configure(session, {"context_window": 9000}).settings["context_window"] == 9000

    page = client.get(session, limit=2)
    assert (page.title, page.title_source, page.turns) == ("Plan Oslo trip", "derived", 2)
    assert client.get(session, cursor=page.next_cursor).messages == [user("In May")]
    context = client.context(session, format="anthropic")
    assert (context.system, context.messages[-1]) == ("Be brief.", user("In May"))
    assert client.inspect(session, format="anthropic").messages == context.messages
    assert client.original(session, stored.message_ids[0]).content == "When?"
    assert client.suggest_title(session).title == "In May"
    assert isinstance(client.compact(session), replies.CompactionDone)

    assert client.rename(session, "Norway").title == "Norway"
    assert [each.session for each in client.sessions(owner=session, search="nor").sessions] == [
        session
    ]
    assert client.rename(session, None).title is None
    assert client.rewind(session, turn=0, expect_turns=2).turns_undone == 2
    assert len(client.export(session).undone) == 3
    assert client.updates(session, after_seq=1).updates[0]["seq"] == 2
    client.delete(session)
    with pytest.raises(errors.NotFound):
        client.get(session)


def test_a_tenants_client_has_sessions_contexts_and_updates_of_its_own(connect, service, session):
    service.wire.ok(None, "tenant_set", name=session, create=True, token_hash=token_hash(session))
    default = connect(service.url, prefix=service.prefix)
    tenant = connect(service.url, prefix=service.prefix, tenant=session)
    updates = [tenant.subscribe(session, types="title"), tenant.subscribe(types="title")]
    default.context_for(session, [user("Ours")], timeout=30)
    assert tenant.context_for(session, [user("Payroll")], timeout=30).source == "service"
    assert [each.get(session).title for each in (default, tenant)] == ["Ours", "Payroll"]
    for each in updates:
        assert each.get(timeout=30).title == "Payroll"
        each.close()


def test_clients_for_several_tenants_share_no_context(service, session):
    with offturn.Client(service.url, prefix=service.prefix) as client:
        client.context_for(session, [user("Hi")], system="Secret prompt", timeout=30)
        fallback = client.for_tenant("other").context_for(session, [user("Hi")], timeout=0)
        assert fallback.messages == [user("Hi")]
        with pytest.raises(errors.Invalid, match="tenant"):
            client.for_tenant("no:such*name")


def test_a_session_moves_to_a_new_owner_with_its_costs(client, session):
    client.turn(session, [user("Hi"), assistant("Yes")], owner="anna", usage={"input_tokens": 9})
    client.configure(session, new_owner=session)
    assert client.get(session, owner=session).owner == session
    with pytest.raises(errors.NotFound):
        client.get(session, owner="anna")
    assert len(client.costs(session, since=0, by="day").groups) == 1


def test_refusals_are_typed(client, session):
    image = {"type": "image", "source": {"type": "base64", "data": "AA=="}}
    client.turn(session, user([image]))
    client.rename(f"{session}-other", "Taken", owner=session)
    for error, call in [
        (errors.NotRetryable, lambda: client.rewind(session, retry=True)),
        (errors.NothingToUndo, lambda: client.rewind(session, turn=5)),
        (errors.Conflict, lambda: client.rewind(session, expect_revision=0)),
        (errors.TitleTaken, lambda: client.rename(session, "Taken", owner=session)),
        (errors.Invalid, lambda: client.configure(session, {"no_such": 1})),
        (errors.Invalid, lambda: client.ask({"type": "dance", "session": session})),
    ]:
        with pytest.raises(error):
            call()


def test_an_event_id_makes_a_turn_apply_once_whichever_call_sends_it(client, session):
    assert client.publish(session, user("Once"), event_id=41) == "41"
    first = client.turn(session, user("Once"), event_id=41)
    assert client.turn(session, user("Once"), event_id=41) == first.model_copy(
        update={"repeat": True}
    )
    assert client.get(session).messages == [user("Once")]
    with pytest.raises(errors.Conflict):
        client.turn(session, user("Twice"), event_id=41)


def test_raw_events_get_an_id_and_are_not_changed(client, session):
    event = {"type": "turn", "session": session, "messages": [user("Raw \x00\ud800")]}
    assert client.send(event) is None
    assert client.ask(event)["revision"] == 2
    assert set(event) == {"type", "session", "messages"}
    assert client.get(session).messages == event["messages"] * 2


def test_an_integer_session_is_its_decimal_string(client):
    client.publish(900719925474099312, user("Numbers"))
    assert client.get("900719925474099312").title == "Numbers"


@pytest.mark.parametrize(
    ("name", "messages", "cause"),
    [
        ("s", {"role": "robot"}, "role must be"),
        ("s", "hello", "a dict or an SDK object"),
        ("s", None, "a message or a list"),
        ("s", (), "needs messages"),
        ("s", user("x", meta={"at": float("nan")}), "cannot be written as JSON"),
        ("", user("x"), "session"),
        ("\ud800", user("x"), "session"),
    ],
)
def test_a_publish_that_would_be_refused_unheard_raises_at_once(service, name, messages, cause):
    with offturn.Client(service.url) as client, pytest.raises(errors.Invalid, match=cause):
        client.publish(name, messages)


def test_with_no_url_it_finds_the_embedded_service_that_announced_itself(running, connect):
    with pytest.raises(errors.Unavailable, match="offturn serve"):
        connect()
    with announce(running(prefix="found").address):
        client = connect()
    updates = client.subscribe("s*")
    everything = client.subscribe()
    client.publish("s*", user("Fix DNS"))
    for each in (updates, everything):
        assert each.get(timeout=30).title == "Fix DNS"
        each.close()
