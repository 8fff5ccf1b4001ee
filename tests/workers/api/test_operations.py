"""Status, health, metrics and retries, which need no worker."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.messages import user
from tests.support.provider import Provider, Reply, in_turn, titled
from tests.support.waiting import eventually
from tests.workers.api.rig import Unmigrated, refusal


def test_metrics_count_the_deployments_work_and_name_no_session(shared):
    shared.ok("turn", "private", messages=[user("Plan a trip")])
    shared.get("/private")
    eventually(lambda: shared.metric("offturn_events_applied_total"))
    text = shared.get("/metrics").text
    names = {each.name for each in text_string_to_metric_families(text)}
    assert {"offturn_backlog_age_seconds", "offturn_http_request_seconds"} <= names
    assert "private" not in text
    assert shared.metric("offturn_healthy") == shared.metric("offturn_workers") == 1
    assert shared.metric('offturn_http_requests_total{route="/v1/events/turn",status="200"}') == 1


def test_health_follows_the_age_of_waiting_work(serve, manual):
    behind = manual(healthy_wait_seconds=0.01, lane_lease_seconds=600)
    behind.lanes.renew()
    http = serve(behind)
    assert http.get("/healthz").status_code == http.client.head("/healthz").status_code == 200
    behind.wire.send("s", "rename", title="A")
    eventually(lambda: http.get("/healthz").status_code == 503)
    assert "oldest event" in http.get("/healthz").json()["problems"][0]
    assert http.metric('offturn_backlog{queue="events"}') == 1
    assert http.get("/v1/status").json()["events"]["waiting"] == 1


def test_a_failing_provider_and_refused_turns_show_in_the_metrics(stack, serve, manual):
    model = stack.enter_context(Provider(lambda body: Reply(status=500)))
    behind = manual(model=model)
    http = serve(behind)
    assert http.metric("offturn_needs_attention") == 0
    behind.wire.send("s", "turn", messages=[user("Plan a trip to Oslo")])
    behind.wire.send("s", "turn", messages=["no message"])
    behind.run_jobs()
    eventually(lambda: http.metric("offturn_needs_attention"))
    assert http.metric("offturn_warnings") == 2
    assert "offturn_provider_failing{" in http.get("/metrics").text


def test_with_redis_alone_events_and_health_work(serve, running, manual):
    http = serve(running(), database=False)
    http.ok("rename", title="A")
    assert http.get("/healthz").status_code == 200
    assert http.metric("offturn_healthy") == 1
    assert "OFFTURN_DATABASE_URL" in http.get("/v1/status").json()["error"]["message"]
    unmanned = serve(manual(), database=False).get("/healthz")
    assert (unmanned.status_code, unmanned.json()["problems"]) == (503, ["No worker is running."])


def test_an_empty_database_is_unavailable_until_a_worker_migrates_it(
    stack, serve, redis_server, empty_database_url
):
    behind = stack.enter_context(Unmigrated(redis_server.url, empty_database_url))
    http = serve(behind)
    assert refusal(http.get("/v1/status")) == (503, "unavailable")
    said = http.get("/v1/status").json()["error"]["message"]
    assert said.endswith("start a worker, which creates its tables.")
    assert http.get("/healthz").status_code == 503
    assert http.metric("offturn_healthy") == 0
    behind.service.database.migrate()
    assert http.get("/v1/status").status_code == 200


def test_a_failed_job_and_a_refused_event_can_be_retried(stack, serve, manual):
    model = stack.enter_context(Provider(in_turn(Reply(status=500), titled("Oslo trip"))))
    behind = manual(model=model, job_attempts=1)
    http = serve(behind)
    behind.wire.send("s", "turn", messages=[user("Plan a trip to Oslo")])
    astray = '{"id": "e", "type": "rename", "session": "t", "title": "\\ud83d Astray"}'
    behind.wire.put((behind.wire.lane("t") + 1) % 16, astray)
    behind.run_jobs()
    status = http.get("/v1/status").json()
    (job,), (event,) = status["failed_jobs"], status["refused_events"]
    assert http.post(f"/v1/failed-jobs/{job['id']}/retry").json()["restarted"]
    assert http.post(f"/v1/refused-events/{event['id']}/retry").json()["restarted"]
    assert refusal(http.post(f"/v1/failed-jobs/{job['id']}/retry")) == (404, "not_found")
    assert refusal(http.post("/v1/failed-jobs/%00/retry")) == (400, "invalid")
    behind.advance(600)
    behind.run_jobs()
    assert behind.wire.ok("s", "get")["title"] == "Oslo trip"
    assert "Astray" in behind.wire.ok("t", "get")["title"]


def test_failures_are_paged_read_whole_and_dismissed(stack, serve, manual):
    model = stack.enter_context(Provider(lambda body: Reply(status=400)))
    behind = manual(model=model, job_attempts=1)
    http = serve(behind)
    for session in "abc":
        behind.wire.send(session, "turn", messages=[user(f"Plan a trip to {session}")])
    behind.wire.send("a", "turn", messages=[user("x" * 500), "the fault"])
    behind.run_jobs()
    first = http.get("/v1/failed-jobs", params={"limit": 2}).json()
    (last,) = http.get("/v1/failed-jobs", params={"cursor": first["next_cursor"]}).json()["items"]
    assert http.client.delete(f"/v1/failed-jobs/{last['id']}").json() == {"ok": True}
    assert http.get("/v1/failed-jobs").json()["items"] == first["items"]
    assert http.post("/v1/retry-failed-jobs").json()["outcomes"] == {"started": 2}

    (event,) = http.get("/v1/refused-events").json()["items"]
    assert "the fault" in http.get(f"/v1/refused-events/{event['id']}").json()["body"]
    assert http.client.delete(f"/v1/refused-events/{event['id']}").status_code == 200
    assert refusal(http.get(f"/v1/refused-events/{event['id']}")) == (404, "not_found")
