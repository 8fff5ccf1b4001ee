"""Titles are unique among one owner's sessions."""

from tests.support.messages import user
from tests.support.provider import in_turn, titled
from tests.support.waiting import eventually
from tests.tasks.titles.watching import say


def current(service, sessions):
    return [service.wire.settled(session)["title"] for session in sessions]


def series(title, count):
    return [title, *(f"{title} #{n}" for n in range(2, count + 1))]


def test_duplicates_in_one_batch_are_numbered(manual, database_url):
    service = manual(database_url)
    for session in "abc":
        service.wire.send(session, "turn", owner="ana", messages=[user("Reset router")])
    assert sorted(current(service, "abc")) == series("Reset router", 3)


def test_a_number_in_the_title_is_not_ours(manual):
    service = manual()
    for session in "ab":
        say(service, "Fix issue #4521", session=session, owner="ana")
    assert current(service, "ab") == ["Fix issue #4521", "Fix issue #4521 #2"]


def test_other_owners_and_sessions_with_none_are_not_numbered(manual):
    service = manual()
    for session, owner in zip("abcd", ("ana", "bo", None, None), strict=True):
        say(service, "Reset router", session=session, owner=owner)
    assert current(service, "abcd") == ["Reset router"] * 4


def test_an_upgrade_to_the_sessions_own_title_is_no_duplicate(manual, model):
    model.respond = in_turn(titled("Reset router"))
    service = manual(model=model)
    for session in "abc":
        say(service, "Reset router", session=session, owner="ana")
    service.run_jobs()
    assert current(service, "abc") == series("Reset router", 3)


def test_a_duplicate_rename_is_refused_unless_it_has_happened_on_the_platform(manual):
    service = manual()
    say(service, "Reset router", session="a", owner="ana")
    say(service, "Fix DNS", session="b", owner="ana")
    assert service.wire.refused("b", "rename", title="Reset router")["code"] == "title_taken"
    assert current(service, "b") == ["Fix DNS"]
    service.wire.ok("a", "rename", title="Reset router")
    service.wire.ok("b", "rename", title="Reset router", origin="platform")
    assert current(service, "ab") == ["Reset router"] * 2


def test_two_workers_never_give_the_same_title(cluster, model):
    model.respond = in_turn(titled("Router reset"))
    service, sessions = cluster(model=model), [f"s{n}" for n in range(12)]
    with model.holding():
        for session in sessions:
            service.wire.send(session, "turn", owner="ana", messages=[user("Reset router")])
        derived = {service.wire.ok(session, "get")["title"] for session in sessions}
        eventually(lambda: model.in_flight >= 4)
    assert derived == set(series("Reset router", 12))
    assert set(current(service, sessions)) == set(series("Router reset", 12))
