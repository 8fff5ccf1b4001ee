"""The costs page breaks a period down, leads to its sessions, and shows a tenant only its own."""

import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.messages import user
from tests.support.waiting import eventually
from tests.workers.api.browsing import card, overflows, row, transcript
from tests.workers.api.rig import bearer

MARKUP = "<img src=x onerror=alert(1)>"
LONG_AGO = time.time() - 10 * 86_400


@pytest.fixture(scope="module")
def token(shared):
    """Bills two tenants, at a dollar for a million tokens, and returns the token of `acme`."""
    token = shared.add_tenant("acme")
    for tenant, owner, session, model, tokens, at in [
        (None, MARKUP, "ticket-1", "claude-haiku-4-5", 4_000_000, None),
        (None, MARKUP, "ticket-2", "our-own-model", 5, None),
        ("acme", "ann", "ticket-1", "claude-haiku-4-5", 2_000_000, None),
        ("acme", "bo", "ticket-3", "claude-haiku-4-5", 1_000_000, LONG_AGO),
    ]:
        call = {"model": model, "usage": {"input_tokens": tokens}, "at": at}
        messages = [user(f"Payroll of {tenant or 'the operator'} {session}")]
        shared.ok("turn", session, tenant=tenant, owner=owner, messages=messages, **call)
    eventually(lambda: shared.event("list", headers=bearer(token)).is_success)
    return token


def names(page, by):
    return page.get_by_role("region", name=f"By {by}").locator("td:first-child a")


def test_an_operator_goes_from_a_period_to_a_tenant_an_owner_and_a_session(shared, token, visit):
    page = visit(shared)
    page.get_by_role("link", name="Costs").click()
    spent = page.locator(".figure", has_text="spent")
    expect(spent).to_have_text("7.00spent")
    expect(page.locator(".caveat")).to_contain_text("leave out 1 call")
    expect(page.locator("rect.spent")).to_have_count(2)
    expect(names(page, "owner")).to_have_text([MARKUP, "ann", "bo"])
    expect(page.locator("img")).to_have_count(1)

    page.get_by_role("link", name="7 days").click()
    expect(spent).to_have_text("6.00spent")
    names(page, "model").get_by_text("our-own-model").click()
    expect(names(page, "session")).to_have_text(["Payroll of the operator ticket-2"])
    page.get_by_title("Remove this filter").click()
    names(page, "tenant").get_by_text("acme").click()
    expect(spent).to_have_text("2.00spent")
    names(page, "owner").click()
    expect(page.locator("#sessions .owner")).to_have_text(["ann"])
    names(page, "session").click()
    expect(card(transcript(page), "m1")).to_contain_text("Payroll of acme")

    page.get_by_label("Tenant", exact=True).select_option("default")
    expect(row(page, "ticket-1")).to_contain_text("Payroll of the operator")


def test_a_tenant_sees_only_its_own_and_opens_a_day_from_the_plot(shared, token, visit):
    page = visit(shared, "#costs", token=token, viewport={"width": 380, "height": 1400})
    expect(page.locator(".figure", has_text="spent")).to_have_text("3.00spent")
    expect(names(page, "owner")).to_have_text(["ann", "bo"])
    expect(page.locator("#sessions .owner")).to_have_text(["bo", "ann"])
    expect(page.locator("#health")).to_have_text("Healthy")
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.get_by_label("Tenant", exact=True)).to_be_hidden()
    assert not overflows(page.locator("main"))

    page.locator("rect.spent").first.click(force=True)
    expect(names(page, "session")).to_have_text(["Payroll of acme ticket-3"])
    day = datetime.fromtimestamp(LONG_AGO, UTC).date().isoformat()
    expect(page.get_by_label("From", exact=True)).to_have_value(day)


def test_an_operator_finds_every_tenants_messages_and_a_tenant_only_its_own(shared, token, visit):
    hits = visit(shared, "#search=payroll", token=token).locator(".hit")
    expect(hits).to_have_count(2)
    page = visit(shared, "#search=payroll")
    expect(page.locator(".hit")).to_have_count(4)
    page.locator(".hit", has_text="ticket-1 of acme").click()
    expect(card(transcript(page), "m1")).to_contain_text("Payroll of acme")
