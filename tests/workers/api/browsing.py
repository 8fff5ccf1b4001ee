"""Helpers for the tests that use the console in Chromium."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def press(scope, name):
    """Presses the last button of that name, which is the dialog's if one is open."""
    scope.get_by_role("button", name=name, exact=True).last.click()


def transcript(page):
    return page.get_by_role("region", name="Transcript", exact=True)


def context(page):
    return page.get_by_role("region", name="Context", exact=True)


def card(column, id):
    return column.locator(f".message[data-id={id}]")


def row(page, session):
    return page.locator(f'#sessions .row[data-session="{session}"]')


def go_to(page, place):
    """Follows a link within the console, without loading the page again."""
    page.evaluate("place => location.hash = place", place)


def overflows(locator):
    """Says whether an element is wider inside than it is shown."""
    return locator.evaluate("node => node.scrollWidth > node.clientWidth")
