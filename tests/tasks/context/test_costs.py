"""The cost report counts only calls of the model, and is honest about the cache."""

import pytest

from offturn.context.tokens.sizes import count_messages
from tests.support.messages import OpenAI, assistant, user
from tests.tasks.context.chat import Chat, exchanges, prose, records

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


def test_what_the_provider_once_counted_is_not_estimated_again_after_a_compaction(chat):
    """This provider counts the opening as we do, and all that follows as half as much again."""
    chat, ours, direct, usages = chat(**PRICES), Provider(), Provider(), []
    chat.say(*exchanges(30), user("Go"))
    sent = whole = chat.context()["tokens"]
    for step in range(8):
        usages.append((ours.usage(sent, chat.last["epoch"]), direct.usage(whole)))
        new = [assistant(prose(300 if step else 1, step)), user("On")]
        chat.say(*new, usage=usages[-1][0])
        if step == 0:
            chat.compact()
        grown = round(1.5 * count_messages(new))
        context = chat.context()
        sent = sent + grown if step else count_messages(context["messages"]) + grown // 3
        whole += grown
    with_us, without = (bill(side) for side in zip(*usages, strict=True))
    assert chat.ok("costs")["input_share_saved"] == pytest.approx(1 - with_us / without, abs=0.005)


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


def test_a_fetch_that_the_gateway_answers_is_no_part_of_the_history_without_offturn(chat):
    chat, provider = chat(**PRICES), Provider()
    chat.say(*exchanges(3), user("Go"))
    asked = chat.context()["tokens"]
    chat.say(OpenAI.call("a", tool="fetch_original"), usage=provider.usage(asked))
    chat.say(*OpenAI.results(a="A long original. " * 30))
    answered = chat.context()["tokens"]
    chat.say(assistant("Done"), user("More"), usage=provider.usage(answered))
    later = chat.context()["tokens"]
    chat.say(assistant("Yes"), usage=provider.usage(later))
    direct = Provider()
    without = bill([direct.usage(asked), direct.usage(later - (answered - asked))])
    report = chat.ok("costs")
    assert report["cost"] + report["saving"] == pytest.approx((2 * without + 100) / 1e6, abs=3e-6)


def test_the_rounds_and_tools_that_the_proxy_adds_are_billed_as_a_loss(chat):
    chat = chat(**PRICES)
    chat.say(user("Go"))
    chat.context()
    first = {"prompt_tokens": 1200, "completion_tokens": 10}
    second = {"prompt_tokens": 1500, "completion_tokens": 40}
    chat.say(assistant("Done"), usage=first, later_usage=[second], added_tokens=200)
    report = chat.ok("costs")
    assert (report["calls"], report["cost"], report["tokens_saved"]) == (2, 0.0059, -1700)
    assert report["cost"] + report["saving"] == pytest.approx((2 * 1000 + 10 * 40) / 1e6)


def test_a_cache_that_lasts_an_hour_was_still_warm_when_we_broke_it(chat):
    def saving(**settings):
        talker, provider = chat(**PRICES, **settings), Provider()
        talker.say(*exchanges(10), user("Go"))
        for at in (1000, 1600):
            context = talker.ok("context", at=at)
            usage = provider.usage(context["tokens"], context["epoch"])
            talker.say(assistant("Yes"), user("On"), usage=usage, at=at)
            talker.compact()
        return talker.ok("costs")["saving"]

    assert saving(cache_seconds=3600) < 0 < saving(cache_seconds=300)


def test_each_call_has_the_prices_of_its_model_and_its_step(chat):
    chat = chat()
    long = {"cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    cached = {"cache_read_input_tokens": 20_000, "cache_creation_input_tokens": 1000, **long}
    for model, usage in [
        ("claude-opus-5-5", {"input_tokens": 10, "output_tokens": 100, **cached}),
        ("claude-haiku-5-5", {"input_tokens": 100_000}),
        ("claude-haiku-5-5", {"input_tokens": 100_002}),
        ("my-own-model", {"input_tokens": 500}),
    ]:
        chat.say(user("Go"), assistant("Yes"), model=model, usage=usage)
    report = chat.ok("costs", by="model")
    assert {each["key"]: each["cost"] for each in report["groups"]} == {
        "claude-opus-5-5": (4 * (10 + 0.05 * 20_000 + 2 * 1000) + 20 * 100) / 1e6,
        "claude-haiku-5-5": (10_000 + 50_001) / 1e6,
        "my-own-model": None,
    }
    assert (report["calls"], report["priced_calls"], report["unpriced_calls"]) == (4, 3, 1)


def test_a_side_request_is_billed_and_begins_no_session(chat):
    chat, usage = chat(), {"input_tokens": 1000}
    chat.rig.wire.ok("new", "bill", owner="ada", model="claude-haiku-4-5", usage=usage)
    assert chat.rig.wire.ok(None, "list", owner="ada")["sessions"] == []
    chat.rig.wire.ok("new", "turn", messages=[user("Go")], owner="ada")
    assert chat.rig.wire.ok("new", "costs")["cost"] == 0.001


def test_a_side_request_that_began_with_our_context_saves_what_that_left_out(chat):
    chat = chat(**PRICES)
    chat.say(user("Go"), OpenAI.call("a"), *OpenAI.results(a=records(90)))
    context = chat.context()
    served = chat.ok("inspect")["served"][-1]
    chat.ok("bill", usage={"input_tokens": context["tokens"]}, context_id=context["context_id"])
    assert chat.ok("costs")["tokens_saved"] == served["raw_tokens"] - served["tokens"] > 0


def test_get_and_costs_count_the_same_saved_tokens_and_only_for_calls(chat):
    chat = chat()
    chat.say(user("Go"), OpenAI.call("a"), *OpenAI.results(a=records(90)))
    context = chat.context()
    report = chat.ok("costs")
    assert (report["calls"], report["tokens_saved"], report["saving"]) == (0, 0, None)
    assert chat.ok("get")["usage"]["tokens_saved"] == 0
    chat.say(assistant("Done"), usage={"prompt_tokens": context["tokens"]})
    assert chat.ok("get")["usage"]["tokens_saved"] == chat.ok("costs")["tokens_saved"] > 0


def test_owners_and_the_deployment_are_summed_with_our_own_calls(manual, models, database_url):
    rig = manual(database_url, model=models, defaults=PRICES)
    chats = [Chat(rig) for _ in range(3)]
    for chat, owner in zip(chats, "aab", strict=True):
        chat.say(*exchanges(5), owner=owner, usage={"prompt_tokens": 1000})
    own = chats[0].compact()
    report = rig.wire.ok(None, "costs", owner="a", model="claude-haiku-5-5")
    assert (report["calls"], report["own_calls"], report["own_unpriced_calls"]) == (0, 1, 0)
    own_cost = round(0.1 * own["input_tokens"] + 0.5 * own["output_tokens"]) / 1e6
    report = rig.wire.ok(None, "costs", owner="a")
    assert (report["calls"], report["cost"], report["own_cost"]) == (2, 0.004, own_cost)
    assert report["saving"] == -own_cost
    chats[2].refused("costs", owner="a")
    counters = rig.wire.redis.hgetall(rig.service.keys.counters)
    assert int(counters[b"chat_cost_millionths"]) == 6000


def test_a_bill_outlives_its_sessions_and_then_its_owners_name(manual, database_url):
    wire = manual(database_url).wire

    def input_by(by, **fields):
        groups = wire.ok(None, "costs", by=by, **fields)["groups"]
        return {each["key"]: each["input_tokens"] for each in groups}

    for session, owner, tokens in (("a", "ada", 1), ("b", "ada", 20), ("c", None, 300)):
        wire.ok(session, "turn", messages=[user("Go")], owner=owner, usage={"input_tokens": tokens})
    wire.ok("a", "delete")
    assert input_by("session", owner="ada") == {None: 1, "b": 20}
    wire.ok("a", "turn", messages=[user("Again")], usage={"input_tokens": 4000})
    assert wire.ok("a", "costs")["input_tokens"] == 4000

    wire.ok(None, "delete_all", owner="ada")
    wire.ok("b", "bill", owner="ada", usage={"input_tokens": 50_000})
    assert input_by("owner") == {None: 54_321}
    assert input_by("session") == {None: 50_021, "a": 4000, "c": 300}


def test_a_period_is_exact_to_the_call_and_a_limit_leaves_the_totals_whole(manual, database_url):
    wire, midnight = manual(database_url).wire, 1_798_761_600  # The start of 2027.
    times = [midnight + hours * 3600 for hours in (-1, 0, 13, 30, 47.5, 48, 250, 500, 720)]
    for power, at in enumerate(times):
        usage = {"input_tokens": 2**power}
        wire.ok(f"s{power}", "turn", messages=[user("Go")], usage=usage, at=at)
    for first, since in enumerate(times):
        for end, until in enumerate(times[first:], first):
            report = wire.ok(None, "costs", since=since, until=until)
            assert report["input_tokens"] == 2**end - 2**first
    days = wire.ok(None, "costs", by="day", since=times[0], until=times[5] - 1)["groups"]
    assert [(each["key"], each["input_tokens"]) for each in days] == [
        ("2026-12-31", 1),
        ("2027-01-01", 6),
        ("2027-01-02", 24),
    ]
    report = wire.ok(None, "costs", by="session", limit=2)
    assert [each["key"] for each in report["groups"]] == ["s8", "s7"]
    assert (report["more"], report["input_tokens"]) == (True, 511)
