"""Renamers beside the real service: from a turn to a name, and recovery from the store."""

import json
import signal

import pytest

from offturn.tasks.intake import batches
from offturn.tenancy import new_token, token_hash
from offturn.workers.bots import recovery, renamer
from tests.support.messages import user
from tests.support.provider import Provider, Reply
from tests.support.waiting import eventually
from tests.workers.bots.rig import PLATFORMS, Rig


@pytest.fixture
def beside(stack):
    def rig(service, platform="telegram"):
        server = stack.enter_context(PLATFORMS[platform][1]())
        return stack.enter_context(Rig(platform, server, service.wire.url, service.wire.prefix))

    return rig


def rename(service, rig, thread, title, **fields):
    service.wire.ok(f"s{thread}", "rename", title=title, route=rig.server.route(thread), **fields)


def age_out_every_update(service):
    while service.service.relay.trim(seconds=-60):
        pass
    assert service.wire.stream() == []


def test_a_tenants_renamer_renames_only_that_tenants_threads(running, beside):
    service = running(real_redis=True)
    service.wire.ok(
        None, "tenant_set", name="acme", create=True, token_hash=token_hash(new_token())
    )
    rig = beside(service)
    others, before, after = (rig.server.add_thread("New chat") for _ in range(3))
    rename(service, rig, others, "Payroll")
    rename(service, rig, before, "Oslo", tenant="acme")
    rig.start(tenant="acme")
    rig.named(before, "Oslo")
    rename(service, rig, after, "Bergen", tenant="acme")
    rig.named(after, "Bergen")
    eventually(lambda: service.wire.ok(f"s{after}", "get", tenant="acme")["rename_note"])
    assert rig.server.name(others) == "New chat"


def test_a_renamer_for_an_unknown_tenant_stops_and_says_so(running, beside):
    error = beside(running(real_redis=True)).start(tenant="nobody").ended.result(30)
    assert "tenant" in error.message


@pytest.mark.parametrize(("platform", "real_redis"), [("discord", True), ("telegram", False)])
def test_a_turn_and_then_a_rename_reach_the_thread_through_the_command(
    stack, running, beside, platform, real_redis
):
    answer = Reply(json.dumps({"title": "Oslo weekend trip"}))
    model = stack.enter_context(Provider(lambda _: answer))
    service = running(model=model, real_redis=real_redis)
    rig = beside(service, platform)
    thread = rig.server.add_thread("New chat")
    route = rig.server.route(thread) | {"initial_name": "New chat"}

    service.wire.ok("s", "turn", messages=[user("Help me plan two days in Oslo")], route=route)
    command = rig.command()
    rig.named(thread, "Oslo weekend trip")
    service.wire.ok("s", "rename", title="Oslo in May")
    rig.named(thread, "Oslo in May")

    command.send_signal(signal.SIGTERM)
    assert command.wait(30) == 0
    assert rig.server.renames == {thread: ["Oslo weekend trip", "Oslo in May"]}
    assert {json.loads(line)["level"] for line in command.output.splitlines()} == {"info"}


@pytest.mark.parametrize("real_redis", [True, False])
def test_a_first_run_recovers_titles_whose_updates_aged_out(
    running, beside, monkeypatch, real_redis
):
    monkeypatch.setattr(recovery, "_PAGE", 2)
    service = running(real_redis=real_redis)
    rig = beside(service)
    derived, set_there, *renamed = (rig.server.add_thread() for _ in range(7))
    for thread in renamed:
        rename(service, rig, thread, f"Title {thread}")
    rename(service, rig, set_there, "Set there", origin="platform")
    service.wire.ok("d", "turn", messages=[user("Fix DNS")], route=rig.server.route(derived))
    service.wire.ok("no route", "rename", title="Nowhere")
    age_out_every_update(service)

    rig.start()
    eventually(lambda: len(rig.server.renames) == len(renamed))
    assert rig.server.renames == {thread: [f"Title {thread}"] for thread in renamed}


def test_a_session_that_jumps_the_cursor_during_a_recovery_is_not_missed(
    manual, beside, monkeypatch
):
    monkeypatch.setattr(recovery, "_PAGE", 1)
    service = manual()
    rig = beside(service)
    oldest, newest = rig.server.add_thread(), rig.server.add_thread()
    for thread in (oldest, newest):
        rename(service, rig, thread, "Title")
    age_out_every_update(service)

    rig.start()
    first_page = eventually(lambda: service.lanes.next_batch(wait=False))
    service.wire.send(f"s{oldest}", "turn", messages=[user("More")])
    batches.apply(service.service, first_page)
    eventually(lambda: service.take_in() or rig.server.name(oldest) == "Title")


def test_after_a_long_absence_only_what_changed_is_renamed(running, beside):
    service = running(real_redis=True)
    rig = beside(service)
    same, changed = rig.server.add_thread(), rig.server.add_thread()
    copy = rig.start()
    for thread in (same, changed):
        rename(service, rig, thread, "Before")
    rig.settle()
    copy.stop()

    rig.server.topics[same] = "A person's"
    service.wire.ok(f"s{same}", "turn", messages=[user("More")])
    rename(service, rig, changed, "After")
    age_out_every_update(service)
    rig.start()
    rig.named(changed, "After")
    eventually(lambda: not rig.redis.exists(rig.keys.bot("telegram", "due")))
    assert rig.server.name(same) == "A person's"


def test_a_waiting_title_is_dropped_though_its_sessions_deletion_aged_out(running, beside):
    service = running(real_redis=True)
    rig = beside(service)
    thread, rig.server.limit.count = rig.server.add_thread(), 1
    copy = rig.start()
    rename(service, rig, thread, "First")
    rig.named(thread, "First")
    rename(service, rig, thread, "Private")
    eventually(lambda: rig.logged("rate limited"))
    copy.stop()

    service.wire.ok(f"s{thread}", "delete")
    age_out_every_update(service)
    assert "Private" in str(rig.stored())
    rig.start()
    eventually(lambda: "Private" not in str(rig.stored()))


def test_a_recovery_that_no_worker_answers_is_repeated_while_renames_go_on(
    manual, beside, monkeypatch
):
    monkeypatch.setattr(renamer, "_RECOVERY_SECONDS", 0.05)
    service = manual()
    rig = beside(service)
    lost, fresh = rig.server.add_thread(), rig.server.add_thread()
    rename(service, rig, lost, "Lost")
    age_out_every_update(service)
    rename(service, rig, fresh, "Fresh")

    rig.start(bot_timeout=0.5)
    rig.named(fresh, "Fresh")
    assert rig.logged("titles not recovered yet; will retry")
    eventually(lambda: service.take_in() or rig.server.name(lost) == "Lost")


def test_a_renamer_that_keeps_up_asks_the_store_only_on_its_first_run(running, beside, monkeypatch):
    monkeypatch.setattr(renamer, "_RECOVERY_SECONDS", 0.05)
    service = running()
    rig = beside(service)
    thread, copy = rig.server.add_thread(), rig.start()
    rename(service, rig, thread, "Title")
    rig.named(thread, "Title")
    [(newest, _)] = rig.redis.xrevrange(rig.keys.updates, count=1)
    mark = rig.keys.bot("telegram", "mark")
    eventually(lambda: int(rig.redis.get(mark) or 0) == recovery.position(newest))
    copy.stop()

    age_out_every_update(service)
    rig.start()
    eventually(lambda: len(rig.logged("renamer ready")) == 2)
    assert len(rig.logged("recovering titles from the store")) == 1


def test_an_embedded_service_is_followed_to_its_next_address(running, beside, tmp_path):
    database_url = f"sqlite:///{tmp_path}/offturn.db"
    first = running(database_url=database_url, prefix="moving")
    rig = beside(first)
    thread = rig.server.add_thread()
    rig.start()
    rename(first, rig, thread, "Before")
    rig.named(thread, "Before")
    first.close()

    second = running(database_url=database_url, prefix="moving")
    rig.address = second.address
    rename(second, rig, thread, "After")
    rig.named(thread, "After")


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_renamer_outlasts_a_restart_of_the_embedded_service(running, beside, tmp_path, platform):
    where = {"database_url": f"sqlite:///{tmp_path}/offturn.db", "prefix": "restarting"}
    first = running(**where)
    rig = beside(first, platform)
    later, missed, same = threads = [rig.server.add_thread("New chat") for _ in range(3)]
    copy = rig.start()
    for thread in threads:
        route = rig.server.route(thread) | {"initial_name": "New chat"}
        first.wire.ok(f"s{thread}", "rename", title="Before", route=route)
        eventually(lambda session=f"s{thread}": first.wire.ok(session, "get")["rename_note"])
    copy.stop()
    first.wire.ok(f"s{missed}", "rename", title="Set while away")
    first.close()

    second = running(**where)
    rig.address = second.address
    rig.start()
    second.wire.ok(f"s{later}", "rename", title="After")
    rig.named(later, "After")
    rig.named(missed, "Set while away")
    assert len(rig.server.rename_calls) == 5
    assert rig.server.name(same) == "Before"
