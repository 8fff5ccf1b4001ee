"""The console tells the truth about outages, failed jobs and refused events."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.messages import user
from tests.support.provider import Provider, Reply, titled
from tests.support.servers import RedisServer
from tests.support.waiting import eventually
from tests.workers.api.browsing import go_to, overflows, press
from tests.workers.api.rig import Unmigrated


def test_a_refused_event_is_read_whole_and_a_double_click_acts_once(shared, visit):
    wire = shared.wire
    wire.send("long", "turn", messages=[user("x" * 500), "the fault"])
    for session in ("one", "two", "three"):
        event = {"id": session, "type": "rename", "session": session, "title": f"Astray {session}"}
        wire.put((wire.lane(session) + 1) % 16, json.dumps(event))
    eventually(lambda: shared.get("/v1/refused-events").json()["total"] == 4)
    page = visit(shared, "#status", viewport={"width": 800, "height": 1400})
    rows, dialog = (
        page.get_by_label("Refused events", exact=True).locator(".failure"),
        page.get_by_role("dialog"),
    )
    expect(rows).to_have_count(4)
    assert not overflows(page.locator("main"))
    heights = page.locator("tr").evaluate_all("rows => rows.map((row) => row.offsetHeight)")
    assert max(heights) < 60  # No cell is squeezed into more than two lines.
    page.set_viewport_size({"width": 360, "height": 1400})
    assert rows.first.locator(".fault").bounding_box()["width"] > 250

    press(rows.filter(has_text="xxxx"), "Read and retry")
    expect(dialog).to_contain_text("the fault")
    press(page, "Cancel")
    press(rows.filter(has_text="Astray one"), "Read and retry")
    dialog.get_by_role("button", name="Retry").dblclick()
    expect(page.locator("#toast")).to_contain_text("sent again")
    rows.filter(has_text="Astray two").get_by_role("button", name="Dismiss").click()
    expect(dialog).to_contain_text("Astray two")
    assert shared.get("/v1/refused-events").json()["total"] == 3
    dialog.get_by_role("button", name="Discard").dblclick()
    expect(page.locator("#toast")).to_contain_text("dismissed")
    page.mouse.move(0, 0)
    expect(rows).to_have_count(2)
    assert [each["title"] for each in shared.ok("list", None)["sessions"]] == ["Astray one"]


def test_failed_jobs_are_paged_dismissed_and_truthfully_retried(stack, serve, running, visit):
    model = stack.enter_context(Provider(lambda body: Reply(status=400)))
    http = serve(running(model=model, job_attempts=1))
    for n in range(31):
        http.wire.send(f"chat-{n}", "turn", messages=[user(f"Plan trip number {n}")])
    eventually(lambda: http.get("/v1/failed-jobs").json()["total"] == 31)
    http.ok("rename", "chat-1", title="Named by hand")
    model.respond = lambda body: titled("Oslo trip")
    page = visit(http, "#status")
    jobs, toast = page.get_by_label("Failed jobs", exact=True), page.locator("#toast")
    expect(jobs).to_contain_text("20 of 30")
    press(jobs, "Show more")
    expect(jobs).to_contain_text("30 of 30")
    for session, action, outcome in [
        ("chat-2", "Retry", "has started again"),
        ("chat-3", "Dismiss", "was dismissed"),
    ]:
        press(jobs.locator(".failure", has=page.get_by_text(session, exact=True)), action)
        expect(toast).to_contain_text(outcome)
    press(jobs, "Retry all")
    expect(toast).to_have_text("Started again: 28.")
    expect(jobs).to_contain_text("None.")


@pytest.mark.parametrize("touch", [False, True])
def test_a_list_follows_under_a_pointer_and_is_filtered_and_dismissed(serve, running, visit, touch):
    http = serve(running())

    def refuse(*sessions):
        for session in sessions:
            http.wire.send(session, "turn", messages=["no message"])

    refuse("kept")
    page = visit(http, "#status", has_touch=touch, viewport={"width": 1000, "height": 1000})
    events = page.get_by_label("Refused events", exact=True)
    cause = events.locator(".failure .fault")
    cause.tap() if touch else cause.hover()
    kept = events.locator(".failure", has_text="kept").get_by_role("button", name="Dismiss")
    kept.focus()
    refuse(*(f"flood-{n}" for n in range(12)))
    expect(events).to_contain_text("13 of 13")
    expect(kept).to_be_focused()

    events.get_by_role("searchbox").fill("FLOOD-1")
    expect(events).to_contain_text("3 of 3")
    press(events, "Dismiss all")
    expect(page.get_by_role("dialog")).to_contain_text("Dismiss 3 refused events?")
    refuse("flood-100")
    eventually(lambda: http.get("/v1/refused-events").json()["total"] == 14)
    press(page, "Dismiss")
    expect(page.locator("#toast")).to_have_text("Dismissed 3 refused events.")
    expect(events.locator(".failure")).to_contain_text(["flood-100"])


def test_an_error_is_red_and_neither_it_nor_a_warning_hides_or_moves_a_row(serve, running, visit):
    http = serve(running())
    http.wire.send("chat-9", "turn", messages=["no message"])
    page = visit(http, "#status", viewport={"width": 1000, "height": 1000})
    failure = page.locator(".failure")
    page.route("**/v1/refused-events/*", lambda route: route.fulfill(status=502))
    press(failure, "Read and retry")
    red = failure.locator(".fault").evaluate("node => getComputedStyle(node).color")
    expect(failure.locator(".outcome")).to_have_text("The API answered 502.")
    expect(failure.locator(".outcome")).to_have_css("color", red)
    expect(page.locator("#toast")).to_have_css("background-color", red)
    failure.get_by_role("link", name="chat-9").click(trial=True)

    before, status = failure.bounding_box(), http.get("/v1/status").json()
    status["warnings"] = [f"Warning {n} is {'very ' * 40}long." for n in range(5)]
    page.route("**/v1/status", lambda route: route.fulfill(json=status))
    expect(page.get_by_label("Findings")).to_contain_text("Warning 4")
    assert failure.bounding_box() == before


def test_a_job_with_no_model_stays_on_the_list(stack, serve, manual, running, visit):
    model = stack.enter_context(Provider(lambda body: Reply(status=400)))
    earlier = manual(model=model, job_attempts=1)
    earlier.wire.send("s", "turn", messages=[user("Plan a trip to Oslo")])
    earlier.run_jobs()
    http = serve(running(database_url=earlier.settings.database_url))
    page = visit(http, "#status")
    expect(page.locator("h1")).to_have_text("Needs a look")
    press(page, "Retry")
    expect(page.locator(".outcome")).to_contain_text("No worker has a model")
    assert http.get("/v1/failed-jobs").json()["total"] == 1


def test_a_failing_provider_and_a_frozen_api_are_named(stack, serve, running, visit):
    model = stack.enter_context(Provider(lambda body: Reply(status=500)))
    http = serve(running(model=model, retry_seconds=30))
    http.ok("turn", messages=[user("Plan a trip to Oslo")])
    page = visit(http, "#status")
    expect(page.locator("#warnings")).to_contain_text("HTTP 500")
    expect(page.locator("h1")).to_have_text("Needs a look")
    expect(page.locator("#live")).to_have_text("Live")

    held = []
    page.route("**/v1/status", lambda route: held.append(route))
    expect(page.locator("#warnings")).to_contain_text("The API does not answer.")
    expect(page.locator("#live")).to_have_text("Not live")
    expect(page.locator("h1")).to_have_text("Unhealthy")
    page.unroute("**/v1/status")


def test_with_no_worker_the_status_moves_and_reads_add_no_backlog(serve, manual, visit):
    http = serve(manual())
    page = visit(http)
    for session in "abcd":
        go_to(page, f"session={session}")
        expect(page).to_have_title(f"{session} · offturn")
        expect(page.locator("main")).to_contain_text("No worker is running.")
    expect(page.locator("#warnings")).to_have_text("No worker is running.")
    assert http.get("/v1/status").json()["events"]["waiting"] == 0
    http.wire.send("a", "rename", title="A")
    expect(page.locator("#health")).to_have_text("0 workers · 1 waiting")


def test_a_stopped_server_and_an_empty_database_are_named(stack, serve, visit, postgres_server):
    redis = stack.enter_context(RedisServer())
    behind = stack.enter_context(Unmigrated(redis.url, postgres_server.new_database()))
    page = visit(serve(behind), "#status")
    warnings = page.locator("#warnings")
    expect(warnings).to_contain_text("start a worker, which creates its tables")
    expect(warnings).not_to_contain_text("does not exist")
    behind.service.database.migrate()
    expect(warnings).to_have_text("No worker is running.")
    for server, name in ((postgres_server, "database"), (redis, "Redis")):
        server.stop()
        try:
            expect(warnings).to_contain_text(name)
            expect(page.locator("#live")).to_have_text("Not live")
        finally:
            server.start()
