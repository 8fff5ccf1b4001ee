"""The cost report counts only calls of the model, and is honest about the cache."""

import pytest

from tests.support.wire import assistant, user
from tests.tasks.context.chat import Chat, OpenAI, exchanges, records

PRICES = {"input_price": 2.0, "output_price": 10.0}


class Provider:
    """Bills a prefix cache: what the last request began with is read, and the rest is written."""

    def __init__(self):
        self.cached, self.epoch = 0, None

    def usage(self, tokens, epoch=1):
        read = self.cached if epoch == self.epoch else 0
        self.cached, self.epoch = tokens, epoch
        written = {"cache_creation_input_tokens": tokens - read, "output_tokens": 5}
        return {"input_tokens": 0, "cache_read_input_tokens": read, **written}


def bill(usages):
    return sum(
        u["cache_read_input_tokens"] * 0.1 + u["cache_creation_input_tokens"] * 1.25 for u in usages
    )


def talk(chat, *, shadow=False):
    """Runs a tool loop with a compaction in it. Returns the bills with offturn and without."""
    ours, raw, usages = Provider(), Provider(), []
    chat.say(*exchanges(10), user("Check the orders"))
    for step in range(8):
        if step == 4:
            chat.compact()
        context = chat.context()
        whole = chat.ok("inspect")["served"][-1]["raw_tokens"]
        usages.append((ours.usage(context["tokens"], context["epoch"]), raw.usage(whole)))
        report = {"usage": usages[-1][shadow], "context_id": context["context_id"]}
        chat.say(OpenAI.call(f"c{step}"), **report, shadow=shadow)
        chat.say(*OpenAI.results(**{f"c{step}": records(40, 100 * step)}))
    return [bill(side) for side in zip(*usages, strict=True)]


@pytest.mark.parametrize("shadow", [False, True])
def test_the_saving_is_what_two_bills_would_differ_by(chat, shadow):
    chat = chat(**PRICES)
    with_us, without = talk(chat, shadow=shadow)
    report = chat.ok("costs")
    assert (report["calls"], report["shadow_calls"], report["output_tokens"]) == (8, 8 * shadow, 40)
    assert report["cost"] == pytest.approx((2 * (without if shadow else with_us) + 400) / 1e6, 1e-3)
    assert report["saving"] == pytest.approx(2 * (without - with_us) / 1e6, rel=0.01)
    assert report["input_share_saved"] == pytest.approx(1 - with_us / without, abs=0.01)
    assert report["tokens_saved"] > 0


def test_a_context_that_equals_the_transcript_saves_nothing(chat):
    chat, provider = chat(**PRICES), Provider()
    for message in exchanges(3):
        chat.say(message, usage=provider.usage(chat.last["tokens"]) if chat.last else None)
        chat.context()
    report = chat.ok("costs")
    assert (report["calls"], report["saving"], report["tokens_saved"]) == (5, 0, 0)


def test_a_compaction_that_breaks_a_warm_cache_shows_as_a_loss(chat):
    chat, provider = chat(**PRICES), Provider()
    chat.say(*exchanges(10), user("Go"))
    for _ in range(2):
        context = chat.context()
        chat.say(
            assistant("Yes"), user("On"), usage=provider.usage(context["tokens"], context["epoch"])
        )
        chat.compact()
    report = chat.ok("costs")
    assert report["saving"] < 0 < report["tokens_saved"]


def test_a_call_that_only_fetches_what_we_left_out_is_all_loss(chat):
    chat = chat(**PRICES)
    chat.say(user("Go"))
    chat.context()
    usage = {"prompt_tokens": 1000, "completion_tokens": 10}
    chat.say(OpenAI.call("a", tool="mcp__offturn__fetch_original"), usage=usage)
    report = chat.ok("costs")
    assert report["saving"] == -report["cost"] == -0.0021


def test_asking_for_contexts_adds_nothing_to_the_report_and_counts_a_saving_once(chat):
    chat = chat()
    chat.say(user("Go"), OpenAI.call("a"), *OpenAI.results(a=records(90)))
    chat.context()
    saved = chat.ok("get")["usage"]["tokens_saved"]
    chat.context()
    assert chat.ok("get")["usage"]["tokens_saved"] == saved > 0
    report = chat.ok("costs")
    assert (report["calls"], report["tokens_saved"], report["saving"]) == (0, 0, None)


def test_owners_and_the_deployment_are_summed_with_our_own_calls(manual, models, database_url):
    rig = manual(database_url, model=models, defaults=PRICES, model_input_price=1.0)
    chats = [Chat(rig) for _ in range(3)]
    for chat, owner in zip(chats, "aab", strict=True):
        chat.say(*exchanges(5), owner=owner, usage={"prompt_tokens": 1000})
    own = chats[0].compact()["input_tokens"]
    report = rig.wire.ok(None, "costs", owner="a")
    assert (report["calls"], report["cost"], report["own_calls"]) == (2, 0.004, 1)
    assert report["saving"] == -report["own_cost"] == -own / 1e6
    assert chats[2].refused("costs", owner="a")["code"] == "not_found"

    chats[2].ok("delete")
    chats[2].say(user("Again"), owner="b", usage={"prompt_tokens": 7})
    assert rig.wire.ok(None, "costs", owner="b")["input_tokens"] == 7
    assert rig.wire.ok(None, "costs")["input_tokens"] == 3007
    counters = rig.wire.redis.hgetall(rig.service.keys.counters)
    assert int(counters[b"chat_cost_millionths"]) == 6014
