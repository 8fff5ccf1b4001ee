"""Trimming, the policy, the summarisers, the echo and the estimates work with no server."""

import pytest

from offturn.context import (
    ConcatSummariser,
    Policy,
    count_messages,
    count_tokens,
    estimate_tokens,
    keep_first_and_last,
    keep_last,
    keep_within,
)
from offturn.context.settings import ContextSettings
from offturn.errors import Invalid
from tests.support.messages import Anthropic, OpenAI, assistant, user
from tests.tasks.context.chat import exchanges, prose

SYSTEM = {"role": "system", "content": "Be brief"}
TALK = [SYSTEM, *exchanges(3, words=10)]


@pytest.fixture(params=[OpenAI, Anthropic], ids=lambda shape: shape.name)
def shape(request):
    return request.param


@pytest.mark.parametrize(("text", "tokens"), [("", 0), ("a", 1), ("a" * 11, 2), ("汉" * 8, 2)])
def test_the_plain_estimate_is_a_quarter_of_the_characters(text, tokens):
    assert estimate_tokens(text) == tokens


@pytest.mark.parametrize(
    ("text", "real"),
    [
        ("The train to the coast leaves every morning, and it is rarely late.", 15),
        ('{"id": 48213, "tags": ["a1", "b2"], "price": 19.5, "at": "2031-04-09"}', 37),
        ("def mean(xs):\n    return sum(xs) / len(xs) if xs else 0.0\n", 21),
        ("请把这份报告翻译成英文，并在明天上午之前发给我。", 19),
    ],
)
def test_the_closer_estimate_is_near_o200k_base(text, real):
    assert 0.75 * real <= count_tokens(text) <= 1.3 * real


def test_calls_and_thinking_count(shape):
    assert count_messages([shape.call("a", arguments={"text": prose(100)})]) > 100
    sealed = {"type": "thinking", "thinking": "", "signature": "x" * 5000}
    assert count_messages([assistant([sealed])]) > 500


def test_the_strategies_keep_system_messages_and_order():
    assert keep_last(TALK, 2) == [SYSTEM, *TALK[-2:]]
    assert keep_last(TALK, 0) == [SYSTEM]
    assert keep_last(TALK, 99) == keep_first_and_last(TALK, first=4, last=3) == TALK
    assert keep_first_and_last(TALK, first=1, last=1) == [*TALK[:2], TALK[-1]]
    assert keep_last([], 3) == keep_within([], 3) == []


def test_a_token_limit_drops_the_oldest_and_system_messages_last():
    kept = [keep_within(TALK, limit, count=len) for limit in (7, 3, 1, 0)]
    assert kept == [TALK, [SYSTEM, *TALK[-2:]], [SYSTEM], []]


def test_no_strategy_parts_a_call_from_its_results(shape):
    exchange = [shape.call("a", "b"), *shape.results(a="one"), SYSTEM, *shape.results(b="two")]
    messages = [user("Go"), *exchange, assistant("Done")]
    assert keep_last(messages, 2) == Policy(keep_last=2).plan(messages).keep == messages[1:]
    assert keep_first_and_last(messages, first=2, last=0) == messages[:-1]
    assert keep_within(messages, 4, count=len) == [SYSTEM, assistant("Done")]


def test_a_policy_triggers_at_its_share_of_a_window_or_else_above_its_tokens():
    windowed, plain = Policy(context_window=1001), Policy(trigger_tokens=500)
    assert [windowed.triggers(n) for n in (899, 900)] == [False, True]
    assert [plain.triggers(n) for n in (500, 501)] == [False, True]
    assert plain.triggers([user("汉" * 1000)])
    plan = Policy(keep_last=2).plan(TALK)
    assert (plan.summarise, plan.keep) == (TALK[1:5], [SYSTEM, *TALK[5:]])


@pytest.mark.parametrize(
    "nonsense",
    [
        lambda: keep_last(TALK, -1),
        lambda: Policy(threshold_fraction=0),
        lambda: Policy(context_window=0),
        lambda: Policy(keep_last=-1),
        lambda: ConcatSummariser().summarise([]),
        lambda: ConcatSummariser().summarise(TALK, ids=["one"]),
    ],
)
def test_nonsense_is_refused(nonsense):
    with pytest.raises(Invalid):
        nonsense()


def test_concat_labels_every_message_and_gives_its_provenance(shape):
    messages = [user("Go", meta={"id": 7}), shape.call("a"), *shape.results(a="one")]
    summary = ConcatSummariser().summarise(messages)
    assert summary.text.splitlines()[1:] == [
        "[7] user: Go",
        "[msg-1] assistant: call lookup",
        "  query: orders",
        "[msg-2] result of lookup: one",
    ]
    assert summary.provenance.source_ids == ["7", "msg-1", "msg-2"]
    assert summary.provenance.tokens_before == count_messages(messages)
    assert summary.provenance.tokens_after == count_messages([summary.message])


@pytest.mark.parametrize(
    "settings",
    [
        {"context_window": 200_000, "trigger_tokens": 50_000},
        {"context_window": 200_000},
        {"context_window": 1000, "threshold_fraction": 1},
    ],
)
def test_a_policy_triggers_where_the_service_does(settings):
    assert Policy(**settings).threshold == ContextSettings(**settings).threshold


def test_trims_keep_a_pinned_message():
    pinned = user("Always answer in metric.", meta={"pin": True})
    history = [*exchanges(2), pinned, *exchanges(3)[1:]]
    assert keep_last(history, 1) == Policy(keep_last=1).plan(history).keep == [pinned, history[-1]]
    assert keep_within(history, 2, count=len) == [pinned, history[-1]]
