"""A newcomer gets into the console, and finds a session or a route of the API."""

import shlex

from playwright.sync_api import expect

from offturn.wire.events import PUBLIC_EVENTS
from tests.support.messages import assistant, user
from tests.workers.api.browsing import card, press, row, transcript
from tests.workers.api.rig import TOKEN, connect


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


def test_the_exact_id_comes_first_and_an_owner_is_found_by_a_part_of_the_name(shared, visit):
    for session, owner in (("ÄRGER-1", "Östen"), ("ÄRGER-10", "Östlund"), ("ÄRGER-11", None)):
        shared.ok(
            "turn", session, owner=owner, messages=[user("Mend the fence"), assistant("Oak?")]
        )
    shared.ok("rename", "ÄRGER-10", title="The garden")
    page = visit(shared, "#search=ärger-1")
    expect(page.locator("#sessions .names > :first-child")).to_have_text(
        ["ÄRGER-1", "ÄRGER-10", "ÄRGER-11"]
    )
    page.get_by_label("Search sessions").fill("oak")
    page.get_by_label("Owner", exact=True).fill("öst")
    expect(page.locator("#hits")).to_have_text("Pick one owner to search messages")
    page.locator("#owners").get_by_text("Östlund").click()
    expect(page.locator(".hit b")).to_have_text(["The garden"])


def test_a_search_shows_that_it_is_loading_and_that_the_index_is_behind(shared, visit):
    page, held = visit(shared), []
    expect(page.locator("#live")).to_have_text("Live")
    page.route("**/shown/search", lambda route: held.append(route), times=1)
    with page.expect_request("**/shown/search"):
        page.get_by_label("Search sessions").fill("quince")
    expect(page.locator("nav")).to_have_attribute("aria-busy", "true")
    page.route("**/shown/search", lambda route: route.fulfill(json={"hits": [], "indexing": True}))
    held[0].fulfill(json={"hits": [], "indexing": True})
    expect(page.locator("#hits")).to_contain_text("still being indexed")
    expect(page.locator("nav")).not_to_have_attribute("aria-busy", "true")
    page.unroute("**/shown/search")
    expect(page.locator("#hits")).to_have_text("No message matches")


def test_a_row_keeps_the_keyboards_focus_when_it_changes_and_moves(shared, visit):
    for session in ("focused", "newer"):
        shared.ok("turn", session, messages=[user("Hello")])
    page = visit(shared)
    row(page, "focused").focus()
    shared.ok("turn", "focused", messages=[assistant("Hi"), user("Again")])
    expect(row(page, "focused")).to_contain_text("2 turns")
    expect(row(page, "focused")).to_be_focused()


def test_a_link_signs_in_and_only_a_checked_token_does_so_after_signing_out(shared, visit):
    page = visit(shared, permissions=["clipboard-read", "clipboard-write"])
    press(page, "Copy, with the token filled in")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert TOKEN not in page.url + page.content()
    command = page.evaluate("navigator.clipboard.readText()").replace("\\\n", "")
    _, url, _, header, _, body = shlex.split(command)
    with connect(shared.url, token=None) as stranger:
        assert stranger.post(url, headers=[header.split(": ")], content=body).status_code == 200

    press(page, "Sign out")
    page.get_by_label("Token", exact=True).fill("wrong")
    page.route("**/shown/caller", lambda route: route.fulfill(status=502), times=1)
    press(page, "Open")
    expect(page.get_by_role("alert")).to_contain_text("could not be checked")
    press(page, "Open")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    assert page.evaluate("sessionStorage.length") == 0
    page.get_by_label("Token", exact=True).fill(TOKEN)
    press(page, "Open")

    row(page, "demo").click()
    expect(card(transcript(page), "m1")).to_contain_text("Oslo")
    page.evaluate("sessionStorage.setItem('token', 'one-that-the-api-no-longer-takes')")
    expect(page.locator("h1")).to_have_text("That token is not valid")
    assert "Oslo" not in page.content()


def test_the_reference_page_has_examples_errors_updates_and_descriptions(shared, visit):
    page = visit(shared)
    page.get_by_role("link", name="API").click()
    expect(page.locator(".opblock", has_text="/v1/events/")).to_have_count(len(PUBLIC_EVENTS))
    for heading, name in (("Error codes", "cannot_fit"), ("Update types", "title.pending")):
        page.get_by_text(heading, exact=True).click()
        expect(page.get_by_role("cell", name=name, exact=True)).to_be_visible()
    rename = page.locator("#operations-Events-rename")
    rename.locator(".opblock-summary-control").click()
    request = rename.locator(".opblock-section-request-body")
    expect(request).to_contain_text('"title": "Oslo in May"')
    request.get_by_role("tab", name="Schema").click()
    expect(request).to_contain_text("The new title. An empty one clears it.")

    stream = page.locator("#operations-Updates-stream")
    stream.locator(".opblock-summary-control").click()
    stream.get_by_role("button", name="Try it out").click()
    stream.get_by_role("button", name="Execute").click()
    expect(stream.locator(".live-responses-table")).to_contain_text("retry: 1000")
