"""A client's requests about its chat get the cached context, are billed, and are not stored."""

import json
from uuid import uuid4

import pytest

from tests.support.provider import Provider, as_the_model_reads
from tests.support.proxied import OPENER, SESSION, SHELL, Chat, Proxied
from tests.support.waiting import eventually

TASKS = [
    f"### Task:\nAnalyze the chat history and decide whether to search.\n{OPENER}",
    f"### Task:\nGenerate 1-3 broad tags.\n<chat_history>{OPENER}</chat_history>",
    f"Write a short title for this conversation: {OPENER}",
]


@pytest.mark.parametrize("header", [None, "X-OpenWebUI-Chat-Id", SESSION])
def test_titles_tags_and_probes_are_no_sessions_and_are_billed(rig, header):
    chat = Chat(rig, "openai", key=str(uuid4()), headers={header: str(uuid4())} if header else {})
    chat.aside([]).say(TASKS[0])
    chat.aside([]).ask("quota").post(max_tokens=1)
    assert rig.listed() == set()
    chat.say(OPENER)
    chat.aside([]).say(TASKS[1])
    chat.aside([]).say(TASKS[2])
    chat.aside().say("Generate a concise title for the chat above.")
    chat.say("Thanks")
    assert rig.listed() == set(chat.sessions)
    assert rig.said(chat.session) == chat.texts
    eventually(lambda: rig.client.costs(owner=chat.owner).calls == 7)
    assert not header or rig.client.costs(chat.session).calls == 7


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"List three tags for: {OPENER}", {}),
        (f"Is this polite? {OPENER}", {"system": "You moderate."}),
        (f"Is this polite? {OPENER}", {"model": "a-small-model"}),
    ],
)
def test_a_lone_request_with_other_prompts_does_not_replace_a_named_chat(rig, text, fields):
    chat = Chat(rig, headers={SESSION: "mine"})
    chat.say(OPENER)
    chat.say("And back?")
    chat.aside([]).ask(text).post(**fields)
    assert (rig.listed(), rig.said("mine")) == ({"mine"}, chat.texts)


@pytest.mark.parametrize(
    ("headers", "text"),
    [
        ({"x-claude-code-request-class": "auxiliary"}, "What will the user type next?"),
        ({"x-codex-turn-metadata": json.dumps({"request_kind": "compaction"})}, "Sum it up."),
        ({}, "Your task is to create a detailed summary of the conversation so far."),
    ],
)
def test_a_clients_compaction_gets_the_cached_context_on_any_proxy(proxied, headers, text):
    rig = proxied(context_window=2000)
    chat = Chat(rig, headers={"x-claude-code-session-id": "s1"}, tools=[SHELL])
    chat.ramble(11)
    context = as_the_model_reads(rig.last.history)
    assert len(context) < 21
    # The client leaves out the last reply, and adds its request to the message before.
    side = chat.aside(chat.history[:-1], **headers)
    side.history[-1]["content"] = [{"type": "text", "text": t} for t in (chat.texts[-2], text)]
    side.url = rig.start_proxy(context_window=2000)
    side.call()
    assert as_the_model_reads(rig.last.history) == context[:-1] + side.history[-2:-1]
    assert rig.said("s1") == chat.texts


@pytest.mark.parametrize("headers", [{}, {SESSION: "mine"}])
@pytest.mark.parametrize(
    ("format", "route", "fields"),
    [
        ("anthropic", "/count_tokens", {}),
        ("anthropic", "", {"resumption": {"type": "enabled", "token": "t"}}),
        ("responses", "/compact", {}),
        ("responses", "/input_tokens", {}),
    ],
)
def test_counting_compacting_and_resuming_get_the_last_context(
    proxied, headers, format, route, fields
):
    rig = proxied(context_window=2000)
    chat = Chat(rig, format, headers=headers)
    chat.ramble(10)
    context = as_the_model_reads(rig.last.history)
    assert len(context) < 19
    request = chat.aside(chat.history[:-1]).request(**fields)
    rig.http.post(f"{request.url}{route}", content=request.content, headers=chat.headers)
    assert as_the_model_reads(rig.last.history) == context
    assert (rig.listed(), rig.said(chat.session)) == ({chat.session}, chat.texts)


def test_an_agent_takes_its_name_from_a_side_request_that_came_first(rig):
    chat = Chat(rig, headers={SESSION: "mine"}, tools=[SHELL])
    chat.aside([]).ask("Is this a new topic? Trains").post(tools=[], system="You classify.")
    chat.say(OPENER)
    assert (rig.listed(), rig.client.get("mine").title) == ({"mine"}, OPENER)


def test_a_lone_request_gets_no_model_call_until_it_is_continued(running, stack):
    model = stack.enter_context(Provider())
    service = running(real_redis=True, model=model)
    rig = stack.enter_context(Proxied(service.url, service.prefix))
    examples = [
        {"role": "user", "content": "Good or bad? Fine."},
        {"role": "assistant", "content": "Good"},
    ]
    for number in range(3):
        Chat(rig).aside(examples[: number // 2 * 2]).say(f"Good or bad? Review number {number}.")
    chat = Chat(rig)
    chat.say(OPENER)
    chat.say("And back?")
    eventually(lambda: rig.client.get(chat.session).title_source == "llm")
    assert len(model.received) == 1
