"""Rename, Suggest and Undo change only what their dialog showed."""

from playwright.sync_api import expect

from tests.support.messages import assistant, user
from tests.support.provider import Provider, in_turn, titled
from tests.workers.api.browsing import card, go_to, press, row, transcript
from tests.workers.api.rig import refusal

CHAT = [user("Plan a trip to Oslo"), assistant("When?"), user("In May"), assistant("Fine.")]


def set_hidden(page, hidden):
    """Headless Chromium never hides a tab, so the page is told what a browser would tell it."""
    page.evaluate(
        """value => {
            Object.defineProperty(document, "hidden", { value, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


def test_a_title_is_followed_through_a_hidden_tab_then_suggested_and_renamed(
    stack, serve, running, visit
):
    model = stack.enter_context(Provider(in_turn(titled("Oslo trip"), titled("Norway in May"))))
    http, session = serve(running(model=model)), "a/b#c&d=+%"
    page = visit(http)
    listed = row(page, session)
    expect(page.locator("#live")).to_have_text("Live")
    with model.holding():
        http.ok("turn", session, messages=CHAT)
        expect(listed).to_contain_text("Plan a trip to Osloderived")
        expect(listed.locator(".spinner")).to_be_visible()
        set_hidden(page, True)
        expect(page.locator("#live")).to_have_text("Reconnecting")
    http.wire.settled(session)
    set_hidden(page, False)
    expect(listed).to_contain_text("Oslo tripllm")
    expect(listed.locator(".spinner")).to_have_count(0)

    listed.click()
    press(page, "Suggest")
    title = page.get_by_label("Title", exact=True)
    expect(title).to_have_value("Norway in May")
    title.fill("x" * 500)
    press(page, "Save")
    expect(page.locator("dialog .fault")).to_contain_text("longer than")
    title.fill("Norway")
    press(page, "Save")
    expect(listed).to_contain_text("Norwayuser")
    expect(page).to_have_title("Norway · offturn")


def test_a_rename_does_not_bring_a_deleted_session_back(shared, visit):
    shared.ok("turn", "deleted", messages=CHAT)
    page = visit(shared, "#session=deleted")
    press(page, "Rename")
    shared.ok("delete", "deleted")
    press(page, "Save")
    expect(page.locator("dialog .fault")).to_contain_text("no such session")
    expect(page.locator(".message")).to_have_count(0)
    assert refusal(shared.event("get", "deleted")) == (404, "not_found")


def test_undo_takes_only_the_turn_that_it_quotes_and_gives_the_whole_ask_back(shared, visit):
    ask = "Book the night train. " * 24 + "Then Voss."
    shared.ok("turn", "undone", messages=CHAT)
    page = visit(shared, "#session=other")
    dialog = page.get_by_role("dialog")
    go_to(page, "session=undone")
    press(page, "Undo")
    expect(dialog).to_contain_text("In May")
    page.go_back()
    expect(dialog).to_have_count(0)

    page.go_forward()
    press(page, "Undo")
    expect(dialog).to_contain_text("Plan a trip to Oslo · undone")
    expect(dialog).to_contain_text("In May")
    shared.ok("turn", "undone", messages=[user(ask)])
    press(page, "Undo")
    expect(dialog).to_contain_text("nothing was undone")
    expect(dialog).to_contain_text("Book the night train.")
    assert shared.ok("get", "undone")["turns"] == 3

    press(page, "Undo")
    expect(page.get_by_label("The ask")).to_have_value(ask)
    press(page, "Close")
    expect(card(transcript(page), "m5")).to_have_count(0)
    assert shared.ok("get", "undone")["messages"] == CHAT


def test_an_undo_whose_reply_was_lost_is_reported_and_takes_no_second_turn(shared, visit):
    shared.ok("turn", "lost", messages=CHAT)
    page = visit(shared, "#session=lost")
    dialog = page.get_by_role("dialog")
    press(page, "Undo")
    expect(dialog).to_contain_text("In May")
    page.route("**/shown/rewind", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Undo")
    expect(dialog).to_contain_text("may have been undone")
    press(page, "Undo")
    expect(page.get_by_role("dialog", name="Undid 2 messages")).to_be_visible()
    assert shared.ok("get", "lost")["messages"] == CHAT[:2]
