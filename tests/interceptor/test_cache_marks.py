"""The caller's cache marks survive a context, and a chat that has none gets ours."""

import pytest

from offturn.messages.formats.http.caching import cache_seconds
from offturn.messages.formats.http.requests import ModelRequest
from offturn.messages.hashing import common_prefix
from tests.support.provider import Reply, as_the_model_reads, cache_marks
from tests.support.proxied import LOG, SHELL, Chat

MARK, HOUR = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def marked(text, mark):
    return {"type": "text", "text": text, "cache_control": mark}


def test_a_chat_without_marks_gets_ours_and_a_lone_request_does_not(rig):
    chat = Chat(rig, system="Be brief.")
    chat.say("Hi")
    assert cache_marks(rig.last.body) == []
    chat.say("More")
    assert [cache_marks(each) for each in rig.last.history] == [[MARK], [], [MARK]]
    assert rig.last.body["system"] == "Be brief."


def test_the_callers_marks_lifetimes_and_system_array_survive_a_compaction(proxied):
    rig = proxied(context_window=2000)
    chat = Chat(rig, tools=[SHELL | {"cache_control": HOUR}])
    for number in range(10):
        attribution = {"type": "text", "text": f"x-anthropic-billing-header: cch={number};"}
        chat.fields["system"] = [attribution, marked("You code.", HOUR), marked("Rules.", HOUR)]
        text = f"Tell me about the harbour of town {number}. " * 25
        chat.history.append({"role": "user", "content": [marked(text, HOUR)]})
        chat.call()
        chat.history[-2]["content"] = text
        assert rig.last.body["system"] == chat.fields["system"]
        assert cache_marks(rig.last.body) == [HOUR] * 4
        assert cache_marks(rig.last.history[-1]) == [HOUR]
    assert len(rig.last.history) < 19
    served = rig.client.inspect(chat.session).served
    assert {each.epoch_reason for each in served} == {"first", "compaction"}


def test_a_mark_on_a_shared_document_stays_and_none_is_added(rig):
    content = [marked("The contract.", MARK), {"type": "text", "text": "Who signs?"}]
    chat = Chat(rig, tools=[SHELL])
    chat.history = [{"role": "user", "content": content}]
    chat.call()
    assert rig.last.history == chat.history[:1]


def test_a_routers_mark_in_the_chat_format_stays_on_its_message(proxied):
    rig = proxied(context_window=2000)
    chat = Chat(rig, "openai")
    chat.ramble(9)
    chat.history.append({"role": "user", "content": [marked("And now?", MARK)]})
    chat.call()
    assert len(rig.last.history) < 19
    assert cache_marks(rig.last.history) == cache_marks(rig.last.history[-1]) == [MARK]


def test_a_mark_on_a_result_that_we_shrank_moves_to_the_end_with_its_lifetime(rig):
    rig.provider.script = [Reply(calls=[("shell", {"command": "docker logs web"})])]
    chat = Chat(rig, tools=[SHELL])
    chat.say("Why is the server slow?")
    result = {"type": "tool_result", "tool_use_id": chat.history[-1]["content"][-1]["id"]}
    chat.ask([result | {"content": LOG, "cache_control": HOUR}]).call()
    assert len(rig.last.raw) < len(LOG) / 2
    assert [cache_marks(each) for each in rig.last.history] == [[HOUR], [], [HOUR]]


@pytest.mark.parametrize(("model", "marks"), [("anthropic/claude-sonnet-5", 2), ("gpt-5", 0)])
def test_claude_behind_a_router_gets_marks_in_the_chat_format(rig, model, marks):
    chat = Chat(rig, "openai", model=model)
    chat.ramble(2)
    assert len(cache_marks(rig.last.history)) == marks


def test_after_old_results_are_set_aside_the_unchanged_beginning_has_a_mark(rig):
    chat = Chat(rig, tools=[SHELL], model="claude-sonnet-4-5")
    chat.ramble(2)
    for step in range(40):
        before = as_the_model_reads(rig.last.history)
        chat.run(f"cat part{step}.py", "".join(f"x{step}_{n} = {n * n}\n" for n in range(600)))
        first, second = rig.provider.received[-2:]
        for now in (first.history, second.history):
            if (shared := common_prefix(before, as_the_model_reads(now))) < len(before):
                assert [at for at, each in enumerate(now) if cache_marks(each)] == [
                    shared - 1,
                    len(now) - 1,
                ]
                return
            before = as_the_model_reads(now)
    pytest.fail("Nothing was set aside.")


@pytest.mark.parametrize(
    ("fields", "mark", "seconds"),
    [
        ({"messages": []}, None, 300),
        ({"messages": []}, HOUR, 3600),
        ({"messages": [], "cache_control": HOUR}, None, 3600),
        ({"input": []}, None, None),
        ({"input": [], "prompt_cache_options": {"ttl": "12h"}}, None, 43_200),
        ({"input": [], "prompt_cache_retention": "24h"}, None, 86_400),
    ],
)
def test_the_caches_lifetime_is_read_from_the_request(fields, mark, seconds):
    history = [{"role": "user", "content": [marked("Hi", mark)]}]
    request = ModelRequest("responses" if "input" in fields else "anthropic", fields, [], history)
    assert cache_seconds(request, history if mark else []) == seconds
