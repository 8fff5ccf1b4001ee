import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.conftest import missing
from tests.support.service import Running
from tests.workers.api.rig import TOKEN, Http

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture
def serve(stack):
    """Starts an API in front of a service."""
    return lambda behind, **settings: stack.enter_context(Http(behind, **settings))


@pytest.fixture(scope="module")
def shared():
    """One embedded service and API for the tests of a module that keep to their own sessions."""
    with Running() as behind, Http(behind) as http:
        yield http


@pytest.fixture(scope="module")
def browser():
    # Playwright holds this thread's event loop while it runs, so it ends with its module.
    program = shutil.which("chromium") or missing("chromium is not installed")
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in QUIET]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser, stack):
    """Opens the console, signed in. Any script error or request to another site fails the test."""
    faults = []

    def go(http, place="", token=TOKEN, **options):
        page = stack.enter_context(browser.new_page(reduced_motion="reduce", **options))
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(http.url) or faults.append(sent.url))
        page.on("request", lambda sent: TOKEN in sent.url and faults.append(sent.url))
        sign_in = f"{'&' if place else '#'}token={token}" if token else ""
        page.goto(f"{http.url}/{place}{sign_in}")
        return page

    yield go
    assert not faults
