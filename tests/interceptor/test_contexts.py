"""What the provider gets in place of the caller's history."""

import gzip
import json
import re
from itertools import pairwise

import pytest
import zstandard

from tests.support.provider import Reply, as_the_model_reads, cache_marks
from tests.support.proxied import LOG, OPENER, SESSION, SHELL, Chat

MARK = {"type": "ephemeral"}


def run_tool(rig, chat):
    rig.provider.script = [Reply(calls=[("shell", {"command": "docker logs web"})])]
    chat.say("Why is the server slow?")
    chat.answer_call(LOG)
    return json.dumps(rig.last.history)


def test_a_request_that_needs_no_change_goes_byte_for_byte(rig, format):
    chat = Chat(rig, format, **{"cache_control": MARK} if format == "anthropic" else {})
    chat.say("Hi")
    request = chat.ask("Ünïcode").request(temperature=1.0, unheard_of={"a": None})
    assert rig.http.send(request).status_code == 200
    assert rig.last.raw == request.content


def test_a_long_chat_fits_the_window_and_keeps_its_other_fields(proxied, format):
    rig = proxied(context_window=2000)
    rig.provider.window = 2600
    prompt = {"anthropic": {"system": "Be brief."}, "responses": {"instructions": "Be brief."}}
    chat = Chat(rig, format, seed=7, **prompt.get(format, {}))
    preamble = [] if format == "anthropic" else [{"role": "developer", "content": "No lists."}]
    chat.history = list(preamble)
    chat.ramble(14)
    assert rig.provider.refusals == []
    sent = rig.last.body
    history = sent.pop("input" if format == "responses" else "messages")
    assert sent == chat.fields
    assert history[: len(preamble)] == preamble
    assert json.dumps(history).count("No lists.") == len(preamble)
    assert "[CONTEXT SUMMARY]" in json.dumps(history)
    assert rig.said(chat.session) == chat.texts[len(preamble) :]


def without_retrieval(rig, format):
    rig.client.configure("plain", {"retrieval": False})
    return Chat(rig, format, headers={SESSION: "plain"}, tools=[SHELL])


def test_a_request_with_tools_gets_ours_and_smaller_output(rig, format):
    sent = run_tool(rig, Chat(rig, format, tools=[SHELL]))
    assert len(sent) < len(LOG) / 2
    names = [tool.get("function", tool)["name"] for tool in rig.last.body["tools"]]
    assert names == ["shell", "fetch_original", "search_history"]


def test_without_retrieval_nothing_is_lost_and_no_tool_is_added(rig, format):
    sent = run_tool(rig, without_retrieval(rig, format))
    assert json.dumps(LOG) in sent
    assert rig.last.body["tools"] == [SHELL]


def test_without_retrieval_a_cut_for_the_window_names_no_tool(proxied, format):
    rig = proxied(context_window=4000)
    sent = run_tool(rig, without_retrieval(rig, format))
    assert len(sent) < len(LOG) / 2
    assert "fetch_original" not in sent
    assert "search_history" not in sent


def test_each_request_begins_with_the_one_before_but_at_a_compaction(proxied):
    rig = proxied(context_window=4000)
    chat = Chat(rig)
    chat.ramble(20)
    sent = [as_the_model_reads(each.history) for each in rig.provider.received]
    breaks = [now for before, now in pairwise(sent) if now[: len(before)] != before]
    assert len(breaks) == len(rig.stored(chat.session).compactions) > 0


def test_thinking_is_kept_while_it_is_valid_and_dropped_by_a_compaction(proxied):
    rig = proxied(context_window=2000)
    rig.provider.script = [Reply(f"Answer {n}.", thinking="Hm.") for n in range(12)]
    chat = Chat(rig, system="Be brief.")
    chat.ramble(3)
    assert json.dumps(rig.last.history).count('"signature"') == 2
    chat.ramble(9, start=3)
    assert rig.provider.refusals == []


def test_too_long_is_tried_once_more_with_a_smaller_context(rig, format):
    chat = Chat(rig, format)
    chat.ramble(12)
    rig.provider.window = len(rig.last.raw) // 4 * 0.9
    chat.say("And now?")
    assert len(rig.provider.refusals) == 1
    assert rig.said(chat.session) == chat.texts


def test_a_second_too_long_reaches_the_caller(rig):
    chat = Chat(rig)
    chat.ramble(12)
    rig.provider.window = 10
    response = chat.ask("And now?").post()
    assert (response.status_code, response.content) == (400, rig.last.sent)
    assert len(rig.provider.refusals) == 2


def test_too_long_inside_a_stream_makes_the_next_context_smaller(rig):
    chat = Chat(rig, "responses")
    chat.ramble(12)
    rig.provider.script = [Reply("Your input exceeds the context window.", fails_midway=True)]
    chat.ask("And now?").post(stream=True)
    refused = len(json.dumps(rig.last.history))
    chat.call()
    assert len(json.dumps(rig.last.history)) < refused


def test_a_context_that_the_provider_refuses_gives_way_to_the_request_itself(proxied):
    rig = proxied(context_window=2000)
    chat = Chat(rig)
    chat.ramble(10)
    rig.provider.script = [Reply("A rule that we have never heard of.", status=400)]
    request = chat.ask("And now?").request()
    assert rig.http.send(request).status_code == 200
    assert rig.last.raw == request.content


@pytest.mark.parametrize(
    ("format", "fields"),
    [
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"conversation": "conv_1"}),
        ("anthropic", {"thread": {"type": "create"}}),
        ("openai", {"messages": [{"role": "model", "parts": []}]}),
        ("openai", {"messages": "Hi"}),
    ],
)
def test_a_history_that_we_cannot_hold_is_forwarded_untouched(rig, format, fields):
    request = Chat(rig, format).ask("Hi").request(**fields)
    response = rig.http.send(request)
    assert (rig.last.raw, response.content) == (request.content, rig.last.sent)
    assert rig.client.sessions().sessions == []


def test_a_session_gets_its_models_window_unless_somebody_chose_one(proxied):
    def is_compacted(rig, name, model):
        chat = Chat(rig, "openai", headers={SESSION: name}, model=model)
        for number in range(12):
            chat.ask(f"Part {number} of the story. " * 150)
            chat.history.append({"role": "assistant", "content": "Go on."})
        chat.say("And now?")
        return len(rig.last.history) < 25

    rig = proxied()
    assert is_compacted(rig, "small", "gpt-4")
    assert not is_compacted(rig, "large", "gpt-4o")
    rig.url = rig.start_proxy(context_window=4000)
    assert is_compacted(rig, "overridden", "gpt-4o")
    rig.client.configure("chosen", {"context_window": 128_000})
    assert not is_compacted(rig, "chosen", "gpt-4")


def test_shadow_mode_changes_no_request_and_reports_the_saving(proxied):
    rig = proxied(context_window=2000, proxy_shadow=True)
    chat = Chat(rig)
    chat.ramble(14)
    request = chat.ask("And now?").request()
    rig.http.send(request)
    assert rig.last.raw == request.content
    assert rig.said(chat.session)[:-1] == chat.texts
    costs = rig.client.costs(chat.session)
    assert (costs.shadow_calls, costs.tokens_saved > 0) == (15, True)


@pytest.mark.parametrize(
    ("first", "handed_back"),
    [
        ({"reasoning_content": "Count the rows."}, {}),
        ({}, {"reasoning_content": " "}),
        ({}, {"extra_content": {"google": {"thought_signature": "U0lHTkVE"}}}),
    ],
)
def test_a_message_that_no_rule_changed_goes_as_this_request_has_it(proxied, first, handed_back):
    rig = proxied(context_window=2000)
    chat = Chat(rig, "openai")
    chat.ramble(9)
    chat.history[-1] |= first
    chat.say("And then?")
    chat.history[-3] = {"role": "assistant", "content": chat.history[-3]["content"], **handed_back}
    chat.say("And now?")
    assert len(rig.last.history) < 21
    assert rig.last.history[-4:] == chat.history[-5:-1]


def test_our_own_replies_get_the_reasoning_field_that_all_of_the_callers_have(proxied):
    rig = proxied(context_window=2000)
    chat = Chat(rig, "openai")
    for number in range(12):
        chat.ask(f"Tell me about the harbour of town {number}. " * 25)
        chat.history.append({"role": "assistant", "content": "Yes.", "reasoning_content": "Hm."})
    chat.say("And now?")
    assert len(rig.last.history) < 25
    assert all(m.get("reasoning_content") for m in rig.last.history if m["role"] == "assistant")


@pytest.mark.parametrize(
    ("error", "calls"),
    [("temperature: range: 0..1", 1), ("Your credit balance is too low.", 1), ("Bad request.", 2)],
)
def test_an_unrelated_refusal_reaches_the_caller_and_leaves_the_context_alone(
    proxied, error, calls
):
    rig = proxied(context_window=2000)
    chat = Chat(rig, temperature=1.5)
    chat.ramble(12)
    chat.ask("And now?").post()
    context, before = rig.last.history, len(rig.provider.received)
    rig.provider.window = 2600  # The whole history would be too long.
    rig.provider.script = [Reply(error, status=400)]
    assert error in chat.post().text
    assert len(rig.provider.received) == before + calls
    chat.post()
    assert rig.last.history == context


@pytest.mark.parametrize("encoding", ["zstd", "gzip"])
def test_a_compressed_request_gets_its_context(proxied, encoding):
    rig = proxied(context_window=2000)
    chat = Chat(rig, "responses")
    chat.ramble(10)
    request = chat.ask("And now?").request()
    body = {"zstd": zstandard.compress, "gzip": gzip.compress}[encoding](request.content)
    headers = chat.headers | {"Content-Encoding": encoding}
    assert (
        rig.http.post(request.url, content=body, headers=headers).headers[SESSION] == chat.session
    )
    assert len(rig.last.history) < 21
    assert "content-encoding" not in rig.last.headers


@pytest.mark.parametrize(
    "signed",
    [{"Authorization": "AWS4-HMAC-SHA256 Credential=A/b, Signature=c"}, {"Content-Digest": "x"}],
)
def test_a_signed_request_passes_untouched(rig, signed):
    chat = Chat(rig, headers=signed | {"Accept-Encoding": "br"}, tools=[SHELL])
    request = chat.ask(OPENER).request()
    assert SESSION not in rig.http.send(request).headers
    assert (rig.last.raw, rig.last.headers["accept-encoding"]) == (request.content, "br")
    assert rig.listed() == set()


def test_shrinking_never_rewrites_a_cached_prefix(rig):
    chat = Chat(rig, tools=[SHELL])
    for number in range(4):
        chat.run(f"docker logs web-{number}", f"{LOG}\n{number}")
        assert len(json.dumps(rig.last.history[-1])) < len(LOG) / 2
    sent = [as_the_model_reads(each.history) for each in rig.provider.received]
    assert all(now[: len(before)] == before for before, now in pairwise(sent))
    assert all(cache_marks(each.history[-1]) for each in rig.provider.received)


def test_an_original_outlives_the_proxy_and_any_compaction(proxied):
    rig = proxied(context_window=4000)
    chat = Chat(rig, tools=[SHELL])
    chat.run("docker logs web", LOG)
    (ref,) = re.findall(r"fetch_original ref=(\w+)", json.dumps(rig.last.history[-1]))
    chat.url = rig.start_proxy(context_window=4000)
    chat.ramble(15)
    assert rig.stored(chat.session).compactions
    assert rig.client.original(chat.session, ref).content == LOG


def test_a_file_that_the_agent_reads_holds_no_marker(rig):
    packages = {f"package-{n}": {"version": f"1.0.{n}", "dev": True} for n in range(200)}
    text = json.dumps({"name": "shop", "dependencies": packages}, indent=2)
    Chat(rig, tools=[SHELL]).run("cat package.json", text)
    assert rig.last.history[-1]["content"][0]["content"] == text


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf\r\n"])
def test_half_an_emoji_or_a_byte_order_mark_is_no_obstacle(rig, start):
    chat = Chat(rig, headers={SESSION: "mine"})
    request = chat.ask("Cut off: \ud83d").request()
    assert rig.http.post(
        request.url, content=start + request.content, headers=chat.headers
    ).is_success
    assert rig.said("mine")[0] == "Cut off: \ud83d"


def test_a_bare_string_is_a_history_of_one_message(rig):
    assert rig.said(Chat(rig, "responses").post(input="Hi").headers[SESSION])[0] == "Hi"


def test_a_provider_that_refuses_our_tools_gets_the_request_as_it_came(rig):
    rig.provider.script = [Reply("tools: at most 1 is allowed", status=400)]
    request = Chat(rig, tools=[SHELL]).ask("Hi").request()
    assert rig.http.send(request).status_code == 200
    assert rig.last.raw == request.content


def test_a_call_that_comes_back_with_a_default_filled_in_keeps_its_thinking(rig):
    chat = Chat(rig, headers={SESSION: "filled"}, tools=[SHELL])
    chat.run("docker logs web", LOG)
    rig.provider.script = [Reply(calls=[("shell", {"command": "ls"})], thinking="Hm.")]
    chat.say("And the files?")
    chat.history[-1]["content"][-1]["input"]["timeout"] = 60
    chat.answer_call("app.py")
    assert as_the_model_reads(rig.last.history[-2]) == chat.history[-3]
    assert rig.provider.refusals == []
    assert rig.stored(chat.session).undone == []
