"""A newcomer gets into the console, and finds a session or a route of the API."""

import shlex

from playwright.sync_api import expect

from offturn.wire.events import EVENTS
from tests.support.wire import assistant, user
from tests.workers.api.browsing import card, go_to, press, row, transcript
from tests.workers.api.rig import TOKEN, Http


def test_sessions_are_found_by_id_title_content_and_owner(shared, visit):
    shared.ok("turn", "chat-41", owner="ada", messages=[user("Plan a trip")])
    shared.ok("turn", "chat-52", owner="bob", messages=[user("Bake a loaf")])
    page = visit(shared)
    search, owners = page.get_by_label("Search sessions"), page.locator("#sessions .owner")
    expect(owners).to_have_text(["bob", "ada"])
    page.get_by_label("Owner", exact=True).fill("ada")
    expect(owners).to_have_text(["ada"])
    page.get_by_label("Owner", exact=True).clear()
    search.fill("loaf")
    expect(owners).to_have_text(["bob"])
    search.fill("chat-41")
    expect(owners).to_have_text(["ada"])

    search.fill("Tromsø")
    expect(owners).to_have_count(0)
    expect(page.locator("#hits")).to_contain_text("No message matches")
    shared.ok("turn", "chat-41", messages=[assistant("Tromsø?")])
    page.locator(".hit", has_text="Tromsø").click()
    page.reload()
    expect(search).to_have_value("Tromsø")
    expect(page.locator(".hit")).to_have_count(1)
    expect(transcript(page).locator(".revealed mark")).to_have_text("Tromsø")

    error = {"ok": False, "error": {"code": "internal", "message": "The list broke."}}
    page.route("**/shown/list", lambda route: route.fulfill(status=500, json=error))
    search.fill("loaf")
    expect(page.locator("#list-note")).to_have_text("The list broke.")
    expect(page.locator(".row")).to_have_count(0)


def test_the_keyboard_leads_from_the_list_to_a_session_and_back(shared, visit):
    shared.ok("turn", "keys", messages=[user("Tune a piano")])
    page = visit(shared)
    expect(row(page, "keys")).to_be_visible()
    for key in ("/", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_title("Tune a piano · offturn")
    expect(page.locator("main")).to_be_focused()
    page.keyboard.press("f")
    expect(page.get_by_label("Find in this session")).to_be_focused()
    page.keyboard.press("Escape")
    expect(row(page, "keys")).to_be_focused()


def test_the_welcome_command_has_the_token_and_a_new_token_hides_the_page(stack, shared, visit):
    http = stack.enter_context(Http(shared.behind, token=TOKEN))
    page = visit(http, permissions=["clipboard-read", "clipboard-write"])
    page.get_by_label("Token", exact=True).fill("wrong")
    press(page, "Open")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    page.get_by_label("Token", exact=True).fill(TOKEN)
    press(page, "Open")
    press(page, "Copy, with the token filled in")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text(TOKEN)
    command = page.evaluate("navigator.clipboard.readText()").replace("\\\n", "")
    _, url, _, header, _, body = shlex.split(command)
    assert http.post(url, headers=[header.split(": ")], content=body).status_code == 200

    go_to(page, "session=demo")
    expect(card(transcript(page), "m1")).to_contain_text("Oslo")
    page.evaluate("sessionStorage.setItem('token', 'one-that-the-api-no-longer-takes')")
    expect(page.locator("h1")).to_have_text("The API's token has changed")
    assert "Oslo" not in page.content()


def test_the_reference_page_has_examples_errors_updates_and_descriptions(shared, visit):
    page = visit(shared, "docs")
    expect(page.locator(".opblock", has_text="/v1/events/")).to_have_count(len(EVENTS))
    for heading, name in (("Error codes", "cannot_fit"), ("Update types", "title.pending")):
        page.get_by_text(heading, exact=True).click()
        expect(page.get_by_role("cell", name=name, exact=True)).to_be_visible()
    rename = page.locator("#operations-Events-rename")
    rename.locator(".opblock-summary-control").click()
    request = rename.locator(".opblock-section-request-body")
    expect(request).to_contain_text('"title": "Oslo in May"')
    request.get_by_role("tab", name="Schema").click()
    expect(request).to_contain_text("The new title. An empty one clears it.")
