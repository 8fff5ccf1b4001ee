"""A program that follows the last release's manual keeps working."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.provider import Provider

RELEASE = Path(__file__).with_name("62d8301")
SAMPLES = json.loads(gzip.decompress((RELEASE / "samples.json.gz").read_bytes()))


@pytest.mark.parametrize("page", [name for name in SAMPLES if name.endswith(".md")])
def test_the_samples_of_its_manual_run(running, tmp_path, page):
    command, environment = [sys.executable, "-c", SAMPLES[page]], running().environment
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


def test_its_terminal_chat_holds_a_conversation(running, stack, tmp_path):
    models, service = stack.enter_context(Provider(lambda _: "Take the ferry.")), running()
    for name in ("assistant.py", "terminal_chat.py"):
        (tmp_path / name).write_text(SAMPLES[name], "utf-8")
    keys = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": models.url}
    said = subprocess.check_output(
        [sys.executable, "terminal_chat.py"],
        input="How do I get to Oslo?\n",
        env=service.environment | keys,
        cwd=tmp_path,
        text=True,
    )
    assert "Take the ferry." in said
