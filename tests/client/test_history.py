"""Undo and retry for a gateway that holds the transcript in memory."""

import pytest
from anthropic.types import Message

from offturn import Client, errors
from tests.support.messages import assistant, user

SUMMARY = (
    "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier talk.\n\n"
    "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---"
)
CHAT = [user("One"), assistant("1"), user("Two"), assistant("2")]


def test_it_returns_the_lists_own_prefix(client, session):
    text = {"type": "text", "text": "1"}
    response = Message.construct(type="message", model="m", role="assistant", content=[text])
    history = [user("One"), response, user("Two"), assistant("2")]
    client.publish(session, history)
    undone = client.rewind_history(session, history)
    assert list(map(id, undone.history)) == list(map(id, history[:2]))
    assert (undone.text, undone.ids, len(history)) == ("Two", None, 4)
    assert client.rewind_history(session, undone.history, turn=-9).history == []


def test_scaffolding_is_ignored_kept_and_has_no_id(client, session):
    many = [each for n in range(12) for each in (user(f"Ask {n}"), assistant("Done"))]
    ids = client.turn(session, [*many, *CHAT]).message_ids
    nudge = user("Go on", synthetic=True)
    prompt, notice = {"role": "system", "content": "Be brief."}, user("[System note: resumed]")
    history = [prompt, *many, CHAT[0], notice, CHAT[1], nudge, *CHAT[2:], nudge]
    undone = client.rewind_history(
        session, history, ignore=lambda message: "synthetic" in message, with_ids=True
    )
    assert undone.history == history[:-3]
    assert undone.ids == [None, *ids[:25], None, ids[25], None]


@pytest.mark.parametrize(
    "history", [[], CHAT[:2], [*CHAT, user("Three")], [*CHAT[:2], user("Other")]]
)
def test_a_list_that_disagrees_is_a_conflict_and_changes_nothing(client, session, history):
    client.publish(session, CHAT)
    with pytest.raises(errors.Conflict):
        client.rewind_history(session, history)
    assert client.get(session).messages == CHAT


def test_retrying_a_carrier_keeps_its_summary(client, session):
    history = [*CHAT[:2], user(f"{SUMMARY}\nnew"), assistant("ok")]
    client.publish(session, history)
    undone = client.rewind_history(session, history, retry=True, with_ids=True)
    stored = client.get(session)
    assert (undone.text, undone.history) == ("new", [*CHAT[:2], user(SUMMARY)])
    assert (undone.history, undone.ids) == (stored.messages, stored.message_ids)


def test_the_sessions_own_machine_prefixes_apply(client, session):
    client.configure(session, {"machine_prefixes": ["[cron]"]})
    history = [*CHAT, user("[cron] tick"), assistant("noted")]
    client.publish(session, history)
    assert client.rewind_history(session, history).history == CHAT[:2]


def test_the_deployments_machine_prefixes_apply(running, monkeypatch):
    monkeypatch.setenv("OFFTURN_MACHINE_PREFIXES", '["[cron]"]')
    history = [*CHAT, user("[cron] tick"), assistant("noted")]
    with Client(running().url) as client:
        client.publish("s", history)
        assert client.rewind_history("s", history).history == CHAT[:2]


def test_a_repeat_with_the_same_id_undoes_one_turn(client, session):
    client.publish(session, CHAT)
    first = client.rewind_history(session, CHAT, event_id="undo")
    assert client.rewind_history(session, CHAT, event_id="undo") == first
    with pytest.raises(errors.NothingToUndo):
        client.rewind_history(session, first.history, turn=3)
    assert client.get(session).turns == 1


def test_a_list_that_has_lost_its_beginning_counts_its_own_turns(client, session):
    window = [*CHAT[2:], user("Three"), assistant("3")]
    client.sync(session, CHAT)
    client.sync(session, window)
    assert client.rewind_history(session, window).history == CHAT[2:]
    assert client.rewind_history(session, CHAT[2:], turn=0).text == "Two"
    assert client.sync(session, []).undone == 0
