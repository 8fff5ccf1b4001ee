"""What users have reported of Headroom's proxy must not happen with ours.

Each test names the issue of that project in which the fault was reported.
"""

import json
import re
from itertools import pairwise

from redis import Redis

from offturn import retrieval_tools
from tests.support.provider import Reply, as_the_model_reads, cache_marks
from tests.support.proxied import SESSION, Chat, Proxied
from tests.support.service import new_prefix

LOG = "\n".join(f"2026-01-05 10:00:{n % 60:02} INFO served request {n} in 3 ms" for n in range(600))
TOOLS = [{"name": "shell", "input_schema": {"type": "object"}}, retrieval_tools("anthropic")[0]]


def run(rig, chat, command, output):
    rig.provider.script = [Reply(calls=[("shell", {"command": command})])]
    chat.say(f"Please run {command}")
    chat.answer_call(output)
    return rig.last.history[-1]["content"][0]["content"]


def test_a_cached_prefix_is_never_rewritten_for_nothing(rig):
    """Issue 2438: compression changed earlier messages, so the cache missed."""
    chat = Chat(rig, tools=TOOLS)
    for number in range(4):
        assert len(run(rig, chat, f"docker logs web-{number}", f"{LOG}\n{number}")) < len(LOG) / 2
    sent = [as_the_model_reads(each.history) for each in rig.provider.received]
    assert all(now[: len(before)] == before for before, now in pairwise(sent))
    assert all(cache_marks(each.history[-1]) for each in rig.provider.received)


def test_the_bill_is_no_higher_than_without_us(proxied):
    """Issue 327: fewer tokens were sent, and they cost more."""

    def bill(histories):
        """Reading from the cache costs a tenth, and writing to it a quarter more."""
        total = 0
        for before, now in pairwise([[], *map(as_the_model_reads, histories)]):
            cached = len(json.dumps(before)) if now[: len(before)] == before else 0
            total += 0.1 * cached + 1.25 * (len(json.dumps(now)) - cached)
        return total

    rig = proxied()
    chat = Chat(rig, tools=TOOLS)
    for number in range(5):
        run(rig, chat, f"docker logs web-{number}", LOG if number % 2 else "No such container.")
    own = [chat.history[:end] for end in range(1, len(chat.history), 2)]
    assert bill(each.history for each in rig.provider.received) < bill(own)


def test_a_stream_is_not_buffered(rig, format):
    """Issue 1450: the answer was held back in case the model called the proxy's tool."""
    rig.provider.flowing.clear()
    request = Chat(rig, format, tools=TOOLS).ask("Hi").request(stream=True)
    chunks = rig.http.send(request, stream=True).iter_raw()
    first = next(chunks)
    assert first == rig.last.sent
    rig.provider.flowing.set()
    assert first + b"".join(chunks) == rig.last.sent


def test_no_tool_is_injected_or_answered(rig):
    """Issue 3019: a tool that the proxy had added broke the stream."""
    chat = Chat(rig)
    run(rig, chat, "docker logs web", LOG)
    assert "tools" not in rig.last.body
    rig.provider.script = [Reply(calls=[("fetch_original", {"ref": "m3"})])]
    assert chat.ask("More").post(stream=True, tools=TOOLS).content == rig.last.sent
    assert rig.last.body["tools"] == TOOLS


def test_a_stalled_service_holds_up_one_call_and_no_more(stack, redis_server):
    """Issue 946: calls stalled for 30 seconds each."""
    rig = stack.enter_context(Proxied(redis_server.url, new_prefix(), proxy_deadline_seconds=0.2))
    chat = Chat(rig)
    for _ in range(5):
        chat.say("Anyone there?")
    with Redis.from_url(redis_server.url) as redis:
        lanes = redis.keys(f"{rig.address.prefix}:events:*")
        events = [json.loads(x[b"event"]) for lane in lanes for _, x in redis.xrange(lane)]
    assert [each["type"] for each in events].count("claim") == 1


def test_an_original_outlives_the_proxy_and_any_compaction(proxied):
    """Issue 714: originals had expired when the model asked for them."""
    rig = proxied(context_window=4000)
    chat = Chat(rig, tools=TOOLS)
    (ref,) = re.findall(r"fetch_original ref=(\w+)", run(rig, chat, "docker logs web", LOG))
    chat.url = rig.start_proxy(context_window=4000)
    chat.ramble(15)
    assert rig.stored(chat.session).compactions
    assert rig.client.original(chat.session, ref).content == LOG


def test_sessions_with_one_model_and_prompt_do_not_collide(rig):
    """Issue 1808: conversations were told apart by their model and system prompt."""
    chats = [Chat(rig, system="You are a coding agent.") for _ in range(2)]
    for text in ("Hi", "My secret is {}"):
        for number, chat in enumerate(chats):
            chat.say(text.format(number))
            assert f"secret is {1 - number}" not in rig.last.raw.decode()
    assert [rig.said(chat.session) for chat in chats] == [chat.texts for chat in chats]


def test_the_report_follows_the_providers_usage_and_claims_no_saving_that_was_not_made(rig, format):
    """Issue 1696: savings were misreported."""
    chat = Chat(rig, format, headers={SESSION: "mine"})
    chat.ramble(3)
    rig.provider.script = [Reply("Overloaded", status=529)]
    chat.ask("A failed call is not billed.").post()
    costs = rig.client.costs("mine")
    assert costs.input_tokens == sum(len(each.raw) // 4 for each in rig.provider.received[:3])
    assert (costs.calls, costs.output_tokens, costs.tokens_saved) == (3, 21, 0)


def test_a_file_that_the_agent_reads_holds_no_marker(rig):
    """Issue 3098: the model took markers for corruption, and tried to mend the file."""
    packages = {f"package-{n}": {"version": f"1.0.{n}", "dev": True} for n in range(200)}
    text = json.dumps({"name": "shop", "dependencies": packages}, indent=2)
    assert run(rig, Chat(rig, tools=TOOLS), "cat package.json", text) == text
