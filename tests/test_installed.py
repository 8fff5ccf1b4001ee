"""The built package works from a gateway's folder that has modules named like ours."""

import subprocess
import sys
from pathlib import Path

from tests.support.servers import clean_environment

ROOT = Path(__file__).parent.parent


def test_the_wheel_replays_from_a_folder_with_its_own_tasks_store_and_workers(tmp_path):
    site, gateway = tmp_path / "site", tmp_path / "gateway"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)
    gateway.mkdir()
    for name in ("tasks", "store", "workers"):
        (gateway / f"{name}.py").write_text("raise SystemExit('the gateway module was loaded')")

    def run(*command):
        environment = {**clean_environment(), "PYTHONPATH": f"{gateway}:{site}"}
        done = subprocess.run(command, cwd=gateway, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert str(site) in run(sys.executable, "-c", "import offturn.client as c; print(c.__file__)")
    assert "derived" in run(site / "bin/offturn", "replay", ROOT / "examples/demo.jsonl")
    assert (site / "workers/api/console/index.html").exists()
