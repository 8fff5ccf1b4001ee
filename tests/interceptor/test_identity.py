"""Each conversation has one session, and no request reaches another's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.messages import user
from tests.support.provider import Reply, as_the_model_reads
from tests.support.proxied import OPENER, OWNER, SESSION, SHELL, Chat, text_of
from tests.support.waiting import eventually

GREP = {"name": "grep", "input_schema": {"type": "object"}}


def test_a_chat_keeps_one_session_that_holds_every_reply(rig, format):
    chat = Chat(rig, format)
    for text in (OPENER, "And then?", "Thanks"):
        chat.say(text)
    assert len(set(chat.sessions)) == 1
    assert rig.said(chat.session) == chat.texts


@pytest.mark.parametrize("opener", ["Hi", OPENER])
def test_chats_that_open_alike_never_get_each_others_session(rig, opener):
    rig.provider.script = [Reply("Sure.")] * 12
    chats = [Chat(rig) for _ in range(3)]
    for text in (opener, "Help me", "My lucky number is {}", "Bye"):
        for number, chat in enumerate(chats):
            chat.say(text.format(number))
    assert [rig.said(chat.session) for chat in chats] == [chat.texts for chat in chats]
    assert sum(len(set(chat.sessions)) for chat in chats) == len(rig.listed())


def test_chats_that_open_alike_at_the_same_moment_get_a_session_each(rig):
    chats = [Chat(rig) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda chat: [chat.say(OPENER), chat.say("Go on")], chats))
    assert all(len(set(chat.sessions)) == 1 for chat in chats)
    assert [rig.said(chat.session) for chat in chats] == [chat.texts for chat in chats]


def test_a_history_that_a_stranger_could_have_written_continues_no_session(rig):
    alice = Chat(rig)
    alice.say("Hi")
    bob = alice.aside()
    bob.say("My card is 4111")
    assert rig.said(alice.session) == alice.texts


def test_the_opener_that_a_chat_leaves_behind_is_deleted_with_it(rig):
    chat = Chat(rig)
    chat.say("Hi")
    chat.say(OPENER)
    assert rig.listed() == set(chat.sessions) != {chat.session}
    rig.client.delete(chat.session)
    assert rig.listed() == set()


def test_a_history_that_two_chats_had_fits_neither_even_after_one_is_deleted(rig):
    rig.provider.script = [Reply("Sure.")] * 2
    alice, bob = Chat(rig), Chat(rig)
    alice.say(OPENER)
    bob.say(OPENER)
    eventually(lambda: rig.said(bob.session) == bob.texts)
    rig.client.delete(bob.session)
    bob.say("Mine")
    assert rig.said(alice.session) == alice.texts


@pytest.mark.parametrize(("call_id", "sessions"), [("toolu_0106882c7fc2480", 1), ("call_0", 2)])
def test_a_random_call_id_finds_a_chat_whose_old_results_were_pruned(rig, call_id, sessions):
    def calling(id):
        message = {"role": "assistant", "content": None}
        function = {"name": "shell", "arguments": "{}"}
        return message | {"tool_calls": [{"id": id, "type": "function", "function": function}]}

    chat = Chat(rig, "openai").ask("Go")
    chat.history.append(calling(call_id))
    chat.answer_call("Forty files, of which three have changed.")
    chat.history[2]["content"] = "[Old result cleared]"
    chat.say("On")
    assert len(set(chat.sessions)) == sessions


def test_a_deleted_chat_that_goes_on_does_not_take_a_later_one_just_like_it(rig):
    rig.provider.script = [Reply("Sure.")] * 2
    alice, bob = Chat(rig), Chat(rig)
    bob.say(OPENER)
    eventually(lambda: rig.said(bob.session) == bob.texts)
    rig.client.delete(bob.session)
    alice.say(OPENER)
    bob.say("My card is 4111")
    assert rig.said(alice.session) == alice.texts


def test_a_starter_leads_to_no_session_that_has_another_persons_prompt(rig):
    rig.provider.script = [Reply("Orders and returns.", thinking="Alice owes 300.")]
    alice = Chat(rig, system="Customer: Alice")
    alice.say(OPENER)
    bob = Chat(rig, system="Customer: Bob").ask(OPENER)
    bob.history.append({"role": "assistant", "content": "Orders and returns."})
    bob.say("My card is 4111")
    assert rig.said(alice.session) == alice.texts


def test_a_chat_that_moves_to_a_new_session_keeps_our_tools_on_any_proxy(rig):
    rig.provider.script = [Reply("Which one?", thinking="Hm.")]
    chat = Chat(rig, tools=[SHELL])
    chat.say("Fix it")
    chat.url = rig.start_proxy()
    chat.say("The parser")
    first, second = rig.provider.received
    assert first.body["tools"] == second.body["tools"] != [SHELL]


@pytest.mark.parametrize(
    "rewritten",
    [
        lambda history, _: history[:1] + history[1:][-6:],
        lambda history, n: [user(f"It is 9:0{n}."), *history[1:]],
    ],
)
def test_an_agent_without_a_name_is_found_by_the_call_ids_at_its_end(rig, rewritten):
    chat, sessions = Chat(rig, "openai").ask("Survey the orchards."), []
    for number in range(9):
        call = chat.aside(rewritten(chat.history, number))
        id = f"call_Vq8ZkTn3xW{number}"
        rig.provider.script = [Reply(tool_use={"id": id, "name": "shell", "input": {}})]
        call.call()
        chat.history += [
            call.history[-1],
            {"role": "tool", "tool_call_id": id, "content": f"zq{number}x"},
        ]
        sessions.append(call.session)
    assert len(set(sessions[2:])) == 1
    assert rig.client.search("zq3x", session=sessions[-1]).hits


def test_an_ending_of_words_alone_leads_to_no_session(rig):
    alice = Chat(rig)
    for text in ("My card is 4111", OPENER, "How do I send back something that I bought here?"):
        alice.say(text)
    bob = alice.aside(alice.history[2:])
    bob.say("Thanks")
    assert bob.session != alice.session


@pytest.mark.parametrize("change", [{"system": "It is Tuesday, 9:05."}, {"model": "another"}])
def test_an_edit_of_the_only_turn_is_undone_though_the_time_or_model_differs(rig, change):
    chat = Chat(rig, headers={SESSION: "mine"}, system="It is Monday, 23:59.")
    chat.say("My password is hunter2")
    chat.history, chat.fields = [], chat.fields | change
    chat.say("Never mind")
    assert list(map(text_of, rig.stored("mine").messages)) == chat.texts


def test_a_name_in_another_script_is_the_sessions_id(rig):
    chat = Chat(rig, headers={SESSION: "чат 1".encode(), OWNER: "Zoë".encode()})
    chat.say("Hi")
    assert (chat.session, chat.owner[-4:]) == ("чат 1", ":Zoë")
    assert rig.said("чат 1") == chat.texts


def test_two_pictures_with_the_same_words_are_two_chats(rig):
    def shows(data):
        source = {"type": "base64", "media_type": "image/png", "data": data}
        blocks = [{"type": "image", "source": source}, {"type": "text", "text": OPENER}]
        return {"role": "user", "content": blocks}

    alice = Chat(rig).aside([shows("QQ==")])
    alice.call()
    bob = alice.aside([shows("Qg=="), alice.history[1]])
    bob.say("And this?")
    assert rig.said(alice.session) == alice.texts


@pytest.mark.parametrize(
    ("main", "helper"),
    [
        ({"x-claude-code-session-id": "s1"}, {"x-claude-code-agent-id": "a1"}),
        ({"thread-id": "s1"}, {"thread-id": "t2", "x-codex-parent-thread-id": "s1"}),
        (
            {"x-opencode-session-id": "s1"},
            {"x-opencode-session-id": "t2", "x-opencode-parent-session-id": "s1"},
        ),
        ({SESSION: "s1", "thread-id": "t1"}, {"thread-id": "t2", "x-codex-parent-thread-id": "t1"}),
        ({SESSION: "s1"}, {}),
    ],
)
def test_a_subagent_has_its_own_session_and_is_deleted_with_its_parent(rig, main, helper):
    def work(key):
        parent = Chat(rig, key=key, headers=main, system="You lead.", tools=[SHELL])
        child = Chat(rig, key=key, headers=main | helper, system="You search.", tools=[GREP])
        for step in range(2):
            parent.say(f"Mend the build, step {step}")
            child.say(f"Find the failing test, step {step}")
        assert [rig.said(each.session) for each in (parent, child)] == [parent.texts, child.texts]
        assert rig.stored(child.session).parent == parent.session
        return {parent.session, child.session}

    assert "s1" in work("key-one")
    others = work("key-two")
    rig.client.fork("kept", "s1")
    rig.client.delete("s1")
    assert rig.listed() == others | {"kept"}


@pytest.mark.parametrize("keeps_last_reply", [False, True])
def test_a_clients_own_compaction_keeps_the_session_its_title_and_its_past(rig, keeps_last_reply):
    chat = Chat(rig, headers={SESSION: "mine"}, tools=[SHELL])
    for text in (OPENER, "I get seasick on ferries.", "And back?"):
        chat.say(text)
    title = rig.client.get("mine").title
    summary = (
        "This session is being continued from a previous conversation that ran out of context."
    )
    chat.history = [{"role": "user", "content": summary}, *chat.history[-1:] * keeps_last_reply]
    chat.say("Book it, please.")
    assert (rig.listed(), rig.client.get("mine").title) == ({"mine"}, title)
    assert rig.client.search("seasick", session="mine").hits


@pytest.mark.parametrize("kept", [0, 2])
def test_an_edit_rewinds_a_named_session(rig, kept):
    chat = Chat(rig, "openai", headers={SESSION: "mine"})
    for text in ("One", "Two", "Three"):
        chat.say(text)
    del chat.history[kept:]
    chat.say("Deux")
    assert [each["content"] for each in rig.stored("mine").messages] == chat.texts


@pytest.mark.parametrize("edit", ["Deux", None])
def test_without_a_name_an_edit_or_regeneration_branches_with_only_the_shared_part(proxied, edit):
    rig = proxied(context_window=2000)
    chat = Chat(rig)
    chat.ramble(10)
    chat.say("Two")
    context = as_the_model_reads(rig.last.history)
    chat.say("My password is swordfish")
    rig.client.rename(chat.session, "Swordfish")
    branch = chat.aside(chat.history[:20])
    branch.say(edit or "Two")
    assert as_the_model_reads(rig.last.history)[:-1] == context[:-1]
    assert [rig.said(each.session) for each in (chat, branch)] == [chat.texts, branch.texts]
    assert "swordfish" not in rig.stored(branch.session).model_dump_json().lower()
    rig.client.delete(chat.session)
    assert rig.listed() == {branch.session}


def test_a_call_that_failed_is_tried_again_in_its_session(rig):
    rig.provider.script = [Reply("Overloaded", status=529)]
    chat = Chat(rig).ask(OPENER)
    assert chat.post().status_code == 529
    chat.call()
    assert len(set(chat.sessions)) == 1
    assert rig.said(chat.session) == chat.texts


def test_a_proxy_that_has_never_seen_the_chat_finds_its_session(rig):
    chat = Chat(rig, "openai")
    chat.history = [{"role": "system", "content": "It is 9:00."}]
    for minute in (1, 2):
        chat.history[0] = {"role": "system", "content": f"It is 9:0{minute}."}
        chat.say(OPENER)
        chat.url = rig.start_proxy()
    assert len(set(chat.sessions)) == 1


def test_a_named_chat_may_trim_its_own_history(rig):
    chat = Chat(rig, headers={SESSION: "mine"})
    for number in range(5):
        chat.say(f"Question {number}")
        chat.history = chat.history[-4:]
    assert set(chat.sessions) == {"mine"}


def test_a_name_that_was_deleted_during_a_call_is_free_and_leads_its_old_owner_nowhere(rig):
    rig.provider.script = [Reply("Noted.", thinking="Hm.")]
    alice = Chat(rig, headers={SESSION: "mine"}).ask("Hi")
    rig.provider.flowing.clear()
    under_way = rig.http.send(alice.request(stream=True), stream=True)
    rig.client.delete("mine")
    rig.provider.flowing.set()
    bob = Chat(rig, key="key-two", headers={SESSION: "mine"})
    bob.say("Hello")
    under_way.read()
    alice.call()
    assert rig.said("mine") == bob.texts
