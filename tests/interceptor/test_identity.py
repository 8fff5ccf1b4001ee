"""Each conversation has a session of its own, and no other request rewinds it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.provider import Reply, as_the_model_reads
from tests.support.proxied import SESSION, Chat
from tests.support.waiting import eventually


def test_a_chat_keeps_one_session_that_holds_every_reply(rig, format):
    chat = Chat(rig, format)
    for text in ("Hello", "And then?", "Thanks"):
        chat.say(text)
    assert len(set(chat.sessions)) == 1
    assert rig.said(chat.session) == chat.texts


@pytest.mark.parametrize("same_replies", [False, True])
def test_chats_that_open_alike_never_rewind_each_other(rig, same_replies):
    rig.provider.script = [Reply("Sure.")] * 12 if same_replies else []
    chats = [Chat(rig) for _ in range(3)]
    for text in ("Hi", "Help me", "My number is {}", "Bye"):
        for number, chat in enumerate(chats):
            chat.say(text.format(number))
    assert [rig.said(chat.session) for chat in chats] == [chat.texts for chat in chats]
    assert len(rig.client.sessions().sessions) == 3


def test_chats_that_open_alike_at_the_same_moment_get_a_session_each(rig):
    chats = [Chat(rig) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda chat: [chat.say("Hi"), chat.say("Go on")], chats))
    assert all(len(set(chat.sessions)) == 1 for chat in chats)
    assert [rig.said(chat.session) for chat in chats] == [chat.texts for chat in chats]


def test_chats_that_begin_with_the_same_greeting_stay_apart(rig):
    chats = [Chat(rig, "openai") for _ in range(2)]
    for chat in chats:
        chat.history = [{"role": "assistant", "content": "How can I help?"}]
        chat.say("Hi")
    assert [rig.said(chat.session) for chat in chats] == [chat.texts for chat in chats]


def test_a_proxy_that_has_never_seen_the_chat_finds_its_session(rig):
    first, second = Chat(rig), Chat(rig)
    for text in ("Hi", "More", "Again"):
        first.say(text)
        second.say(text)
        first.url = second.url = rig.start_proxy()
    for chat in (first, second):
        assert len(set(chat.sessions)) == 1
        assert rig.said(chat.session) == chat.texts


@pytest.mark.parametrize("headers", [{}, {SESSION: "mine"}, {"thread-id": "t"}])
def test_different_keys_never_share_a_session(rig, headers):
    rig.provider.script = [Reply("Sure.")] * 4
    one, two = (Chat(rig, key=key, headers=headers) for key in ("key-one", "key-two"))
    for text in ("Hi", "More"):
        one.say(text)
        two.say(text)
    assert len({*one.sessions, *two.sessions}) == 2
    assert rig.said(one.session) == rig.said(two.session) == one.texts


def test_naming_anothers_session_does_not_reach_it(rig):
    rig.client.turn("gateway", {"role": "user", "content": "Private"})
    victim = Chat(rig)
    victim.say("Private too")
    for name in ("gateway", victim.session):
        other = Chat(rig, key="key-two", headers={SESSION: name})
        other.say("Mine now")
        assert other.session != name
    assert rig.said("gateway") == ["Private"]
    assert rig.said(victim.session) == victim.texts


def test_our_header_outranks_the_clients_and_may_be_sent_back(rig):
    named = Chat(rig, headers={SESSION: "ours", "x-claude-code-session-id": "theirs"})
    named.say("Hi")
    assert named.session == "ours"
    assert SESSION.lower() not in rig.last.headers
    for chat in (Chat(rig), Chat(rig)):
        chat.say("Hi")
        chat.headers[SESSION] = chat.session
        chat.say("More")
        chat.say("Again")
        assert len(set(chat.sessions)) == 1
        assert rig.said(chat.session) == chat.texts


@pytest.mark.parametrize("agent_header", [{}, {"x-claude-code-agent-id": "a1"}])
def test_a_subagent_that_shares_the_id_has_its_own_session(rig, agent_header):
    headers = {"x-claude-code-session-id": "s1"}
    main, helper = Chat(rig, headers=headers), Chat(rig, headers=headers | agent_header)
    for step in range(3):
        main.say(f"Mend the build, step {step}")
        helper.say(f"Find the failing test, step {step}")
    assert set(main.sessions) == {"s1"}
    assert len(set(helper.sessions)) == 1
    assert (rig.said("s1"), rig.said(helper.session)) == (main.texts, helper.texts)
    assert rig.stored(helper.session).parent == ("s1" if agent_header else None)


@pytest.mark.parametrize("headers", [{}, {"X-OpenWebUI-Chat-Id": "c1"}, {SESSION: "c1"}])
def test_a_clients_own_requests_about_the_chat_leave_it_alone(rig, headers):
    def aside(history, text):
        other = Chat(rig, "openai", headers=headers)
        other.history = list(history)
        other.say(text)

    chat = Chat(rig, "openai", headers=headers)
    aside([], "Write a short title for this conversation: Trains to Bergen?")
    chat.say("Trains to Bergen?")
    aside([], "List three tags for: Trains to Bergen?")
    chat.say("And back?")
    aside(chat.history[:2], "Generate a concise title for the chat above.")
    chat.say("Thanks")
    assert len(set(chat.sessions)) == 1
    assert chat.session == "c1" or not headers
    assert rig.said(chat.session) == chat.texts


def test_a_long_side_request_gets_the_chats_context_and_is_not_stored(proxied):
    rig = proxied(context_window=2000)
    chat = Chat(rig, headers={"x-claude-code-session-id": "s1"})
    chat.ramble(10)
    context = as_the_model_reads(rig.last.history)
    side = Chat(rig, headers=chat.headers | {"x-claude-code-request-class": "auxiliary"})
    side.history = list(chat.history)
    side.say("Suggest what the user will type next.")
    assert as_the_model_reads(rig.last.history)[:-2] == context
    assert len(context) < 19
    assert rig.said("s1") == chat.texts


@pytest.mark.parametrize("headers", [{}, {SESSION: "mine"}])
def test_a_regenerated_reply_takes_the_place_of_the_first(rig, headers):
    chat = Chat(rig, headers=headers)
    chat.say("Hi")
    chat.say("A joke, please")
    chat.history.pop()
    chat.call()
    chat.say("Better")
    assert len(set(chat.sessions)) == 1
    assert rig.stored(chat.session).messages[3]["content"][0]["text"] == chat.texts[3]


@pytest.mark.parametrize("named", [False, True])
def test_an_edit_rewinds_a_named_session_and_forks_any_other(rig, named):
    chat = Chat(rig, "openai", headers={SESSION: "mine"} if named else {})
    for text in ("One", "Two", "Three"):
        chat.say(text)
    first, before = chat.session, chat.texts
    del chat.history[2:]
    chat.say("Deux")
    chat.say("Trois")
    assert [each["content"] for each in rig.stored(chat.session).messages] == chat.texts
    assert chat.session == first if named else rig.said(first) == before


def test_a_long_history_that_is_sent_again_is_stored_once(rig):
    chat = Chat(rig, "openai")
    for number in range(5):
        chat.ask(f"Question {number}").history.append({"role": "assistant", "content": "Yes."})
    chat.ask("And now?")
    assert chat.post().headers[SESSION] == chat.post().headers[SESSION]


def test_a_call_that_failed_is_tried_again_in_its_session(rig):
    rig.provider.script = [Reply("Overloaded", status=529)]
    chat = Chat(rig).ask("Hi")
    assert chat.post().status_code == 529
    chat.call()
    assert len(set(chat.sessions)) == 1
    assert rig.said(chat.session) == chat.texts


def test_what_clients_rewrite_between_calls_does_not_lose_the_session(rig):
    chat = Chat(rig, "openai")
    chat.history = [{"role": "system", "content": "It is 9:00."}]
    chat.say("Hi")
    for minute in (1, 2, 3):
        chat.history[0] = {"role": "system", "content": f"It is 9:0{minute}."}
        chat.say(f"<found>A document</found> Question {minute}")
        chat.history[-2] = {"role": "user", "content": f"Question {minute}"}
        assert rig.last.history[0] == chat.history[0]
    assert len(set(chat.sessions)) == 1


def test_a_named_chat_may_trim_its_own_history(rig):
    chat = Chat(rig, headers={SESSION: "mine"})
    for number in range(5):
        chat.say(f"Question {number}")
        chat.history = chat.history[-4:]
    assert set(chat.sessions) == {"mine"}


def test_a_deleted_session_frees_its_name(rig):
    chat = Chat(rig, headers={SESSION: "mine"})
    chat.say("Hi")
    eventually(lambda: rig.said("mine") == chat.texts)
    rig.client.delete("mine")
    other = Chat(rig, key="key-two", headers={SESSION: "mine"})
    other.say("Hello")
    assert rig.said("mine") == other.texts
