"""The manual's samples run, its links lead somewhere, and its references are complete."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from scripts import reference

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
SAMPLES = {
    str(path.relative_to(ROOT)): "\n".join(blocks)
    for path, text in sorted(PAGES.items())
    if (blocks := re.findall(r"^```python\n(.*?)^```", text, re.M | re.S))
}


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


def test_the_generated_references_are_current():
    assert [path.name for path, text in reference.pages().items() if text != PAGES[path]] == [], (
        "Run `make docs`."
    )


def test_the_references_describe_all_that_they_list():
    for name in ("settings", "python"):
        assert re.findall(r"^.*\|  \|$", PAGES[ROOT / f"docs/reference/{name}.md"], re.M) == []
