"""Updates are handed over in order, once each, and none is missed."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import offturn
from offturn import errors
from offturn.client import ordering
from offturn.keys import Keys
from offturn.store.updates import OutboxBatch
from offturn.tasks.jobs import scheduler
from offturn.wire.updates import TitleChanged
from tests.support.messages import user
from tests.support.waiting import eventually


@pytest.fixture
def subscribe(stack, client):
    def subscribe(*args, through=client, **options):
        subscription = through.subscribe(*args, **options)
        stack.callback(subscription.close)
        return subscription

    return subscribe


@pytest.fixture(params=["one session", "all sessions"])
def scope(request, session):
    return session if request.param == "one session" else None


@pytest.fixture
def held(service, monkeypatch):
    """Keeps updates from Redis, as a stalled worker would, until `held(*seqs)` sends them."""
    relay, kept = service.service.relay, {}
    send = relay.send

    def hold(parcel, **rest):
        kept.update({each.seq: each for each in (parcel.updates if parcel else ())})
        send(parcel and OutboxBatch(parcel.id, [], parcel.replies), **rest)

    monkeypatch.setattr(relay, "send", hold)
    return lambda *seqs: send(OutboxBatch("late", [kept[seq] for seq in seqs], []))


def titles(subscription, count):
    return [subscription.get(timeout=30).title for _ in range(count)]


def rename(client, session, *names):
    for name in names:
        client.rename(session, name)


def test_a_subscription_starts_now_and_is_live_at_once(client, subscribe, session, scope):
    rename(client, session, "Before")
    updates = subscribe(scope)
    assert updates.get(timeout=0) is None
    rename(client, session, "After")
    update = eventually(lambda: updates.get(timeout=0))
    assert isinstance(update, TitleChanged)
    assert (update.session, update.seq, update.title) == (session, 2, "After")


def test_filters_keep_types_and_title_sources(client, subscribe, session, scope):
    by_source = subscribe(scope, sources=["llm", "user"])
    by_type = subscribe(scope, types="rewound")
    client.publish(session, user("Derived"))
    client.rewind(session)
    rename(client, session, "Chosen")
    assert titles(by_source, 1) == ["Chosen"]
    assert by_type.get(timeout=30).turns_undone == 1


def test_glob_characters_in_a_session_are_plain_text(client, subscribe, session):
    updates = subscribe(f"{session}[a]*")
    rename(client, f"{session}a1", "Not this")
    rename(client, f"{session}[a]*", "This")
    assert titles(updates, 1) == ["This"]


def test_it_resumes_after_a_seq_across_pages(client, subscribe, session):
    names = [f"T{n}" for n in range(1, 26)]
    rename(client, session, *names)
    updates = subscribe(session, after_seq=2)
    rename(client, session, "Live")
    assert titles(updates, 24) == [*names[2:], "Live"]


@pytest.mark.parametrize("earlier", [0, 1], ids=["new session", "known session"])
def test_repeats_and_overtaking_are_put_right(client, subscribe, session, scope, held, earlier):
    if earlier:
        rename(client, session, "Earlier")
        held(1)
    updates = subscribe(scope)
    rename(client, session, "A", "B", "C", "D")
    held(earlier + 3)
    assert titles(updates, 3) == ["A", "B", "C"]
    held(*(earlier + seq for seq in (1, 3, 2, 4)))
    assert titles(updates, 1) == ["D"]


def test_a_long_quiet_session_does_not_replay_its_past(client, subscribe, session, held):
    rename(client, session, "Aged out of the stream")
    updates = subscribe()
    rename(client, session, "New")
    held(2)
    assert titles(updates, 1) == ["New"]


def test_it_catches_up_after_an_outage(connect, client, subscribe, service, proxy, session, scope):
    updates = subscribe(scope, through=connect(proxy.url, prefix=service.prefix))
    with proxy.outage():
        rename(client, session, "A", "B")
        assert updates.get(timeout=0.05) is None
    assert titles(updates, 2) == ["A", "B"]
    rename(client, session, "C")
    assert titles(updates, 1) == ["C"]


def test_a_forgotten_session_still_has_no_repeats(client, subscribe, session, held, monkeypatch):
    monkeypatch.setattr(ordering, "_REMEMBERED_SESSIONS", 1)
    updates = subscribe()
    rename(client, session, "A", "B", "C")
    held(1, 2)
    rename(client, f"{session}-other", "Other")
    assert titles(updates, 2) == ["A", "B"]
    held(1)
    assert titles(updates, 1) == ["Other"]
    held(2, 3)
    assert titles(updates, 1) == ["C"]


def test_pruned_updates_raise_gap_once(connect, manual):
    worker = manual()
    for name in ("A", "B"):
        worker.wire.ok("s", "rename", title=name)
    worker.ahead += 30 * 86400
    worker.wire.ok("s", "rename", title="C")
    list(scheduler.periodic_tasks(worker.service))
    updates = connect(worker.wire.url, prefix=worker.settings.prefix).subscribe("s", after_seq=0)
    with ThreadPoolExecutor() as pool:

        def get():
            got = pool.submit(updates.get, timeout=30)
            eventually(lambda: worker.take_in() or got.done())
            return got.result()

        with pytest.raises(errors.Gap) as raised:
            get()
        assert raised.value.details == {"session": "s", "first_seq": 3}
        assert get().title == "C"
    updates.close()


def test_a_seq_that_the_store_never_reached_is_a_gap(client, subscribe, session):
    rename(client, session, "A")
    updates = subscribe(session, after_seq=90)
    with pytest.raises(errors.Gap):
        updates.get(timeout=30)
    rename(client, session, "B")
    assert titles(updates, 1) == ["B"]


def test_a_stream_trimmed_past_the_reader_is_a_gap(client, subscribe, service, session):
    updates = subscribe()
    rename(client, session, "Trimmed")
    while service.service.relay.trim(seconds=-5):
        pass
    assert not service.wire.redis.xlen(Keys(service.prefix).updates)
    rename(client, f"{session}-other", "Kept")
    with pytest.raises(errors.Gap):
        updates.get(timeout=30)
    assert titles(updates, 1) == ["Kept"]


@pytest.mark.parametrize("closed", ["subscription", "client"])
def test_closing_from_another_thread_ends_the_loop(service, session, scope, closed):
    seen = []
    with offturn.Client(service.url, prefix=service.prefix) as client, ThreadPoolExecutor() as pool:
        updates = client.subscribe(scope)
        reading = pool.submit(seen.extend, updates)
        rename(client, session, "A")
        eventually(lambda: seen)
        (updates if closed == "subscription" else client).close()
        reading.result(30)
    assert [each.title for each in seen] == ["A"]


def test_a_cancelled_wait_loses_nothing(service, session, scope):
    async def read():
        async with (
            offturn.AsyncClient(service.url, prefix=service.prefix) as client,
            await client.subscribe(scope) as updates,
        ):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(updates), 0.02)
            await client.rename(session, "A")
            return await anext(updates)

    assert asyncio.run(read()).title == "A"
