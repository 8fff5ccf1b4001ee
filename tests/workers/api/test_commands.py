"""`offturn serve` and `offturn api` as processes."""

import json
import socket
import subprocess
import sys

import pytest

from offturn.errors import Unavailable
from offturn.workers.api.server import listen
from offturn.workers.api.settings import ApiSettings
from offturn.workers.cli.processes import _on_port, _sole_user
from tests.support.servers import clean_environment
from tests.workers.api.rig import TOKEN, Stream, connect


@pytest.fixture
def start(stack, tmp_path):
    def run(*arguments, **variables):
        """The process, and a client of the address that it logs."""
        environment = clean_environment() | {"XDG_STATE_HOME": str(tmp_path), **variables}
        command = [sys.executable, "-m", "offturn", *arguments]
        process = stack.enter_context(
            subprocess.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.PIPE)
        )
        stack.callback(process.kill)
        ready = next(json.loads(line) for line in process.stderr if b'"ready"' in line)
        return process, stack.enter_context(connect(ready["console"], token=None))

    return run


def test_api_finds_serve_and_both_stop_cleanly_with_streams_open(start, stack, tmp_path):
    serving, inner = start("serve", "--port", "0", "--redis-port", "0")
    fronting, outer = start("api", OFFTURN_API_PORT="0", OFFTURN_API_TOKEN=TOKEN)
    assert outer.get(f"/v1/status?token={TOKEN}").status_code == 401
    outer.headers["Authorization"] = f"Bearer {TOKEN}"
    inner.headers["Authorization"] = f"Bearer {(tmp_path / 'offturn/token').read_text()}"
    streams = [stack.enter_context(Stream(each, session="s")) for each in (outer, inner)]
    outer.post("/v1/events/rename", json={"session": "s", "title": "Private"})
    assert outer.get("/v1/status").json()["healthy"]
    for process, stream in zip((fronting, serving), streams, strict=True):
        assert stream.titles(1) == ["Private"]
        process.terminate()
        assert set(stream.lines) <= {"", ":"}  # A cut connection would raise.
        log = process.stderr.read().decode()
        assert process.wait() == 0
        assert not any(word in log for word in (TOKEN, "Private", '"error"', "Traceback")), log


def test_a_busy_default_port_gives_way_and_a_chosen_one_does_not():
    def open_on(port):
        return listen(ApiSettings(), port)

    with socket.create_server(("127.0.0.1", 0)) as other:
        busy = other.getsockname()[1]
        with _on_port(open_on, None, default=busy) as taken:
            assert taken.getsockname()[1] != busy
        with pytest.raises(Unavailable, match=f"Port {busy} .* is in use"):
            _on_port(open_on, busy, default=0)


def test_one_embedded_database_serves_one_process_at_a_time(tmp_path):
    file = tmp_path / "offturn.db"
    with _sole_user(file), pytest.raises(Unavailable, match="Another"), _sole_user(file):
        pass
    with _sole_user(file):
        pass


def test_the_command_and_a_worker_load_no_web_framework():
    script = "import sys, offturn.workers.cli.main, offturn.workers.embedded; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"fastapi", "starlette", "uvicorn"} & set(loaded)


def test_the_port_variable_that_kubernetes_injects_is_ignored(monkeypatch):
    monkeypatch.setenv("OFFTURN_API_PORT", "tcp://127.0.0.1:7380")
    assert ApiSettings().api_port is None
