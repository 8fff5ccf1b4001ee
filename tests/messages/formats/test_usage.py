import pytest

from offturn.messages import parse
from offturn.messages.formats.usage import Usage, read_usage
from tests.support.messages import assistant, server_call

CACHED = {"cached_tokens": 700, "cache_write_tokens": 200}
ANTHROPIC = {"cache_read_input_tokens": 700, "cache_creation_input_tokens": 200}


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 100, **ANTHROPIC, "output_tokens": 5},
        {"prompt_tokens": 1000, "prompt_tokens_details": CACHED, "completion_tokens": 5},
        {"input_tokens": 1000, "input_tokens_details": CACHED, "output_tokens": 5},
        {"prompt_tokens": 1000, **ANTHROPIC, "completion_tokens": 5},
        {
            "inputTokens": 100,
            "cacheReadInputTokens": 700,
            "cacheWriteInputTokens": 200,
            "outputTokens": 5,
        },
    ],
)
def test_cached_tokens_are_counted_once_in_every_format(usage):
    expected = Usage(input=100, cache_read=700, cache_write=200, output=5, context_tokens=1000)
    assert read_usage(usage) == expected


@pytest.mark.parametrize(
    ("more", "reply"),
    [
        ({"server_tool_use": {"web_search_requests": 2}}, []),
        ({"server_tool_use_details": {"web_search_requests": 1}}, []),
        ({"iterations": [{"type": "compaction"}, {"type": "message"}]}, []),
        ({}, [assistant([server_call("s", "tool_search_tool_bm25")])]),
        ({}, [{"type": "web_search_call", "id": "ws", "status": "completed"}]),
    ],
)
def test_a_sum_of_several_passes_is_not_the_contexts_size(more, reply):
    usage = read_usage({"input_tokens": 90_000, **more}, map(parse, reply))
    assert (usage.input, usage.several_passes, usage.context_tokens) == (90_000, True, None)


def test_the_first_of_several_listed_passes_is_the_contexts_size():
    passes = [{"type": "message", "input_tokens": tokens} for tokens in (1000, 1200)]
    assert read_usage({"input_tokens": 2200, "iterations": passes}).context_tokens == 1000


def test_nonsense_counts_as_nothing():
    nonsense = {"input_tokens": "9", "prompt_tokens": -1, "iterations": 3, "cache_creation": []}
    assert read_usage(nonsense) == Usage()


@pytest.mark.parametrize(
    "names",
    [
        "promptTokenCount cachedContentTokenCount candidatesTokenCount thoughtsTokenCount",
        "prompt_token_count cached_content_token_count candidates_token_count thoughts_token_count",
    ],
)
def test_geminis_prompt_includes_the_cache_and_its_thoughts_are_output(names):
    usage = dict(zip(names.split(), (1000, 700, 5, 40), strict=True))
    assert read_usage(usage) == Usage(input=300, cache_read=700, output=45, context_tokens=1000)


def test_the_providers_own_compaction_is_billed_though_the_totals_leave_it_out():
    reply = {"input_tokens": 23_000, "output_tokens": 1000}
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}
    usage = read_usage({**reply, "iterations": [compaction, {"type": "message", **reply}]})
    assert (usage.input, usage.output, usage.context_tokens) == (203_000, 4500, None)


@pytest.mark.parametrize(
    "usage",
    [
        {**ANTHROPIC, "cache_creation": {"ephemeral_1h_input_tokens": 150}},
        {
            "input_tokens": 1000,
            "input_tokens_details": CACHED
            | {"cache_write_tokens_details": {"ttl_12h_tokens": 150}},
        },
        {
            "inputTokens": 100,
            "cacheWriteInputTokens": 200,
            "cacheDetails": [{"ttl": "1h", "inputTokens": 150}, {"ttl": "5m", "inputTokens": 50}],
        },
    ],
)
def test_writes_with_the_dearer_lifetime_are_told_apart(usage):
    assert (read_usage(usage).cache_write, read_usage(usage).cache_write_1h) == (200, 150)
