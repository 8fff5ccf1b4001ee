"""A worker's copy of a history spares it reading, and never differs from what SQL holds."""

import random
from dataclasses import replace

import pytest

from offturn.sized_cache import SizedCache
from offturn.store import histories, messages
from offturn.tasks import shrink_process
from offturn.tasks.context import fit_job, session_context
from offturn.tasks.context.cache import first_difference, with_change
from offturn.tasks.handlers import HANDLERS
from offturn.tasks.jobs.runner import Runner
from offturn.tasks.unit_of_work import commit
from offturn.wire.events import EVENTS
from tests.support.messages import OpenAI, assistant, user
from tests.tasks.context.chat import Chat, exchanges, prose, records


def use_cache(rig, cache=None):
    """Makes the rig another worker: one with this cache, or with an empty one."""
    rig.service = replace(rig.service, histories=cache or SizedCache(2**30))
    rig.runner = Runner(rig.service)
    return rig.service.histories


def rolled_back(chat, *events):
    def change(work):
        for type, fields in events:
            HANDLERS[type](work, EVENTS[type](id="x", session=chat.session, **fields))
        raise InterruptedError

    with pytest.raises(InterruptedError):
        commit(chat.rig.service, change)


def log(number):
    return "".join(
        f"2026-01-01 10:00:{n % 60:02} INFO run {number} polled queue {n}\n" for n in range(900)
    )


@pytest.fixture
def reads(monkeypatch):
    """Records the positions that are read for histories, and those read as originals."""
    seen, between, at = {"window": [], "whole": []}, histories.between, messages.at

    def watched_between(*args, **options):
        rows = between(*args, **options)
        seen["window"] += [row.position for row in rows]
        return rows

    def watched_at(tx, session, positions):
        seen["whole"] += positions
        return at(tx, session, positions)

    monkeypatch.setattr(histories, "between", watched_between)
    monkeypatch.setattr(messages, "at", watched_at)
    return seen


@pytest.mark.parametrize("seed", range(3))
def test_workers_with_stale_copies_serve_what_a_new_worker_does(manual, models, seed):
    rig, chance = manual(model=models if seed else None), random.Random(seed)
    chat, caches = Chat(rig, context_window=6000), [use_cache(rig) for _ in range(2)]
    chat.say(user("Begin"))
    for step in range(30):
        use_cache(rig, chance.choice(caches))
        ask, kind = user(f"Step {step}, please"), chance.randrange(8)
        if kind == 0 and chat.ok("get")["turns"] > 2:
            chat.undo(chance.randint(1, 2))
        elif kind == 1:
            lost = {"messages": [assistant(prose(2500)), user("Never stored")], "system": "Lost"}
            rolled_back(chat, ("turn", lost), ("context", {}))
        elif kind == 2:
            chat.compact()
        elif kind == 3:
            chat.say(ask, OpenAI.call(f"c{step}"), *OpenAI.results(**{f"c{step}": log(step)}))
        elif kind == 4:
            chat.say(ask, system=f"Prompt {step}", replace=step % 3 == 0)
        else:
            chat.say(ask, assistant(prose(600, step)))
        if chance.random() < 0.5:
            rig.run_jobs()
        use_cache(rig, chance.choice(caches))
        served = chat.context()
        use_cache(rig)
        assert chat.waiting("inspect", "quick")["messages"] == served["messages"]


def test_a_copy_from_a_rolled_back_turn_is_not_taken_for_the_turn_that_was_stored(
    manual, database_url
):
    chat = Chat(manual(database_url))
    chat.say(*exchanges(2))
    chat.context()
    first = chat.rig.service.histories
    rolled_back(chat, ("turn", {"messages": [user("Lost")]}), ("context", {}))
    use_cache(chat.rig)
    chat.say(user("Stored"))
    use_cache(chat.rig, first)
    assert chat.context()["messages"] == [*exchanges(2), user("Stored")]


def test_a_worker_reads_only_what_another_one_added(manual, reads):
    chat = Chat(manual())
    chat.say(*exchanges(5))
    chat.context()
    chat.say(user("Seen"))
    chat.context()
    first = chat.rig.service.histories
    use_cache(chat.rig)
    chat.say(assistant("Unseen"))
    use_cache(chat.rig, first)
    chat.context()
    assert reads["window"] == [*range(1, 11), 12]


def test_a_shrunk_result_is_served_without_its_original(manual, database_url, reads):
    chat = Chat(manual(database_url), retrieval=True)
    chat.say(user("What happened?"), OpenAI.call("a"), *OpenAI.results(a=log(1)))
    served = chat.context()["messages"]
    cache = use_cache(chat.rig)
    assert chat.context()["messages"] == served
    assert cache.get(chat.session).history.tally.characters < len(log(1)) / 10
    assert reads["whole"] == []
    chat.configure(shrink=False)
    assert chat.context()["messages"] == chat.transcript


def test_a_window_larger_than_a_page_and_than_the_cache_is_served(manual, monkeypatch):
    monkeypatch.setattr(fit_job, "_PAGE_BYTES", 20_000)
    monkeypatch.setattr(session_context, "_LIGHT_READ_BYTES", 1000)
    chat = Chat(manual(), retrieval=True)
    use_cache(chat.rig, SizedCache(100))
    calls = [(OpenAI.call(f"c{n}"), *OpenAI.results(**{f"c{n}": log(n)})) for n in range(8)]
    chat.say(user("Read them all"), *(message for call in calls for message in call))
    assert len(chat.context()["messages"]) == len(chat.context()["messages"]) == 17
    assert len(chat.updates("shrunk")) == 8


def test_a_result_that_another_process_shrinks_comes_out_the_same(manual, monkeypatch):
    def served():
        chat = Chat(manual(), retrieval=True)
        chat.say(user("Go"), OpenAI.call("a"), *OpenAI.results(a=log(1) * 6))
        return chat.context()["messages"]

    here = served()
    monkeypatch.setattr(shrink_process, "_WORTH_A_PROCESS", 1000)
    monkeypatch.setattr(shrink_process, "shrink", None)
    assert served() == here
    assert len(here[-1]["content"]) < len(log(1))


def test_inspect_commits_no_compaction_even_when_it_needs_a_job(manual):
    chat = Chat(manual(), context_window=20_000, keep_last=2)
    chat.say(*exchanges(700))
    chat.context()
    chat.undo(2)
    before = chat.ok("get")
    seen = chat.waiting("inspect", "quick")
    assert seen["tokens"] < 20_000
    assert chat.ok("get") == before
    assert chat.context()["messages"] == seen["messages"]
    assert chat.sources() == ["digest", "digest"]


def test_a_summary_waits_for_the_preparation_without_polling(chat_with_model):
    chat = chat_with_model()
    chat.say(*exchanges(3), user("Go"), OpenAI.call("a"), *OpenAI.results(a=records(3000)))
    token = chat.wire.begin(chat.session, "compact")
    chat.rig.take_in()
    chat.rig.ahead += 5
    assert not chat.rig.run_job("summaries")
    assert chat.rig.run_job("quick")
    assert chat.rig.run_job("summaries")
    assert chat.wire.reply(token)["source"] == "llm"


def test_the_reply_says_why_its_epoch_began(chat):
    chat = chat()
    chat.say(*exchanges(4), system="Be brief")
    steps = [
        ("first", lambda: None),
        ("first", lambda: chat.say(*exchanges(1, start=4))),
        ("rewind", chat.undo),
        ("system", lambda: chat.say(system="Be kind")),
        ("compaction", chat.compact),
        ("compaction", lambda: chat.say(user("Go"), OpenAI.call("a"))),
        ("repair", lambda: chat.say(*OpenAI.results(a=records(90)))),
        ("settings", lambda: chat.configure(shrink=False)),
    ]
    for reason, step in steps:
        step()
        assert chat.context()["epoch_reason"] == reason
    assert chat.ok("context", format="anthropic")["epoch_reason"] == "format"


def test_a_copy_is_read_again_from_the_first_change_that_either_side_lacks():
    common = ((1, 0), (2, 5))
    assert first_difference(common, common) is None
    assert first_difference(common, (*common, (3, 9), (4, 7))) == 7
    rolled_back = (*common, (5, 6))
    assert first_difference(rolled_back, common) == 6
    assert first_difference(rolled_back, (*common, (6, 8))) == 6


def test_a_copy_with_no_change_in_common_is_read_again_whole():
    old = log = ((0, 3),)
    for _ in range(20):
        log = with_change(log, 50)
    assert first_difference(old, log) == first_difference((), ()) == 0


def test_more_kept_positions_than_a_statement_takes_are_read(manual, database_url):
    chat = Chat(manual(database_url))
    chat.say(*exchanges(2))
    with chat.rig.service.database.read() as tx:
        rows = histories.kept(tx, chat.session, upto=4, positions=range(2, 70_000))
    assert [row.position for row in rows] == [2, 3, 4]
