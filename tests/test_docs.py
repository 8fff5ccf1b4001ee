"""The manual's samples run, its links lead somewhere, and its references are complete."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from offturn.errors import OffturnError
from offturn.settings import SessionSettings
from offturn.wire.events import EVENTS
from offturn.wire.replies import REPLIES
from offturn.wire.updates import UPDATES
from offturn.workers.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
SAMPLES = {
    str(path.relative_to(ROOT)): "\n".join(blocks)
    for path, text in sorted(PAGES.items())
    if (blocks := re.findall(r"^```python\n(.*?)^```", text, re.M | re.S))
}


def named_in(text):
    return set(re.findall(r"[\w.]+", " ".join(re.findall("`([^`\n]+)`", text))))


@pytest.mark.parametrize("page", SAMPLES)
def test_a_pages_python_samples_run(running, tmp_path, page):
    command, environment = [sys.executable, "-c", SAMPLES[page]], running().environment
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


def test_links_between_pages_lead_somewhere():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            found = (path.parent / target).resolve() if target else path
            assert found.exists(), f"{path.name} links to {target}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(found, ""), re.M)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in slugs, f"{path.name} links to {target}#{anchor}"


def test_every_setting_is_documented():
    variables = {
        field.alias or f"OFFTURN_{name.upper()}" for name, field in Settings.model_fields.items()
    }
    assert (variables | set(SessionSettings.model_fields)) - named_in(
        "".join(PAGES.values())
    ) == set()


def test_the_wire_reference_names_every_type_field_and_code():
    models = [*EVENTS.values(), *REPLIES.values(), *UPDATES.values()]
    names = {*EVENTS, *UPDATES, *(name for model in models for name in model.model_fields)}
    ours = [each for each in OffturnError.__subclasses__() if each.__module__ == "offturn.errors"]
    assert (names | {each.code for each in ours}) - named_in(
        PAGES[ROOT / "docs/reference/wire.md"]
    ) == set()
