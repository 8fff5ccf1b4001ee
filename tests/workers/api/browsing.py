"""Helpers for the tests that use the console in Chromium."""

from playwright.sync_api import expect

expect.set_options(timeout=10_000)


def press(scope, name):
    """Presses the last button of that name, which is the dialog's if one is open."""
    scope.get_by_role("button", name=name, exact=True).last.click()


def transcript(page):
    return page.get_by_role("region", name="Transcript", exact=True)


def context(page):
    return page.get_by_role("region", name="Context", exact=True)


def card(column, id):
    return column.locator(f".message[data-id={id}]")
