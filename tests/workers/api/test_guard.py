"""No web page reaches a local API, and nobody reaches it without a token."""

import pytest

from offturn.client.connection import finish
from offturn.errors import Invalid
from offturn.tenancy import new_token
from offturn.workers.api.guard import Caller, Rules
from offturn.workers.api.responses import Forbidden
from offturn.workers.api.settings import ApiSettings
from offturn.workers.settings import load
from tests.workers.api.rig import TOKEN, bearer, refusal

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example:7380"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "0.0.0.0:7380"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_a_request_that_another_sites_page_could_make_is_refused(shared, headers):
    assert refusal(shared.event("rename", title="T", headers=headers)) == (403, "forbidden")
    assert refusal(shared.get("/v1/updates", headers=headers)) == (403, "forbidden")
    assert refusal(shared.event("get")) == (404, "not_found")


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "[::1]:7380", "127.0.0.1:9"])
def test_loopback_names_and_the_consoles_own_origin_are_let_in(shared, host):
    shared.ok("list", headers={"Host": host, "Origin": f"http://{host.lower()}"})


def test_a_link_from_another_site_opens_the_console_under_a_strict_policy(shared):
    response = shared.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert response.status_code == 200
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_a_listed_name_is_let_in_whether_or_not_a_proxy_keeps_the_host(serve, running):
    http = serve(running(), allowed_hosts="Chat.Example:443, api")
    http.ok("list", headers={"Host": "api:7380"})
    http.ok("list", headers={"Origin": "https://chat.example"})
    assert refusal(http.event("list", headers={"Host": "other.example"})) == (403, "forbidden")


def test_off_loopback_any_host_name_serves_unless_some_are_listed():
    def admit(path, **settings):
        rules = Rules(ApiSettings(api_token=TOKEN, **settings), None, local=False)
        return finish(rules.admit({"host": "api:7380", "authorization": f"Bearer {TOKEN}"}, path))

    assert admit("/metrics") == Caller(None)
    assert admit("/healthz", api_allowed_hosts="chat.example") is None
    with pytest.raises(Forbidden):
        admit("/metrics", api_allowed_hosts="chat.example")


def test_there_is_no_api_without_a_token():
    with pytest.raises(Invalid, match="OFFTURN_API_TOKEN"):
        Rules(ApiSettings(), None, local=True)


def test_every_route_that_holds_data_needs_the_token(serve, running):
    http = serve(running(), token=f"{TOKEN}\n")
    del http.client.headers["Authorization"]
    wrong = [{}, {"Authorization": TOKEN}, {"Authorization": f"Bearer {TOKEN}x"}]
    wrong += [{"Authorization": b"Bearer \xe9"}, bearer(new_token())]
    for path, methods in http.get("/v1/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            url = path.format(id="1", name="event")
            for headers in wrong:
                response = http.client.request(
                    method, url, headers=headers, params={"token": TOKEN}
                )
                assert response.status_code == (200 if "security" in operation else 401), path
    assert http.get("/metrics").headers["WWW-Authenticate"] == "Bearer"
    assert http.get("/console/%2e%2e/settings.py").status_code == 404
    assert http.get("/healthz").json() == {"healthy": True}
    assert http.get("/healthz", headers=BEARER).json() == {"healthy": True, "problems": []}
    http.ok("list", headers={"Authorization": f"bearer  {TOKEN}"})


@pytest.mark.parametrize(
    ("name", "value"),
    [("api_token", "two words"), ("api_token", " "), ("api_allowed_hosts", "https://a.example")],
)
def test_a_setting_that_could_never_match_is_refused_by_name(name, value):
    with pytest.raises(Invalid, match=f"OFFTURN_{name.upper()}: must be"):
        load(ApiSettings, **{name: value})
