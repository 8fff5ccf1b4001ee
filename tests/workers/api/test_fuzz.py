"""Generated requests never crash the service, and every answer matches the OpenAPI document."""

import subprocess
import sys

from tests.support.messages import assistant, user
from tests.support.servers import clean_environment
from tests.workers.api.rig import TOKEN


def test_schemathesis_finds_no_fault(shared, tmp_path):
    shared.ok("turn", "0", messages=[user("Plan a trip"), assistant("Where to?")])
    # A generated timeout could be too short for a busy machine.
    (tmp_path / "schemathesis.toml").write_text("[parameters]\ntimeout = 50\n")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{shared.url}/v1/openapi.json"]
    command += ["--phases", "fuzzing", "--seed", "1", "--max-examples", "5"]
    command += ["--header", f"Authorization: Bearer {TOKEN}"]
    command += ["--suppress-health-check", "all", "--request-timeout", "60"]
    command += ["--exclude-path", "/v1/updates"]  # Its answer never ends.
    # Some rules are beyond a schema, such as that a cursor comes from an earlier page.
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    environment = clean_environment() | {"NO_PROXY": "127.0.0.1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert shared.metric('offturn_http_requests_total{route="/v1/events/turn",status="400"}')
    assert not shared.get("/v1/status").json()["failed_jobs"]
