"""The console in headless Chromium. Any script error or outside request fails the test."""

import json
import re

from playwright.sync_api import expect

from offturn.wire.events import EVENTS
from tests.support.formats import calls, reasoning_item, results
from tests.support.model_server import Answer, ModelServer, in_turn, titled
from tests.support.wire import assistant, user
from tests.workers.api.browsing import press
from tests.workers.api.rig import TOKEN

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_titles_change_live_and_can_be_suggested_renamed_and_undone(stack, serve, running, visit):
    model = stack.enter_context(ModelServer(in_turn(titled("Oslo trip"), titled("Norway in May"))))
    http = serve(running(model=model))
    page, session = visit(http), "a/b#c&d=+%"
    expect(page.locator("#live")).to_have_text("Live")
    row = page.locator(".row")
    with model.holding():
        chat = [user("Plan a trip to Oslo"), assistant("When?"), user("In May"), assistant("Fine.")]
        http.ok("turn", session, messages=chat)
        expect(row).to_contain_text("Plan a trip to Osloderived")
    expect(row).to_contain_text("Oslo tripllm")

    row.click()
    press(page, "Suggest")
    expect(page.get_by_label("Title", exact=True)).to_have_value("Norway in May")
    page.get_by_label("Title", exact=True).fill("x" * 500)
    press(page, "Save")
    expect(page.locator("dialog .fault")).to_contain_text("longer than")
    page.get_by_label("Title", exact=True).fill("Norway")
    press(page, "Save")
    expect(row).to_contain_text("Norwayuser")

    press(page, "Undo")
    expect(page.locator("dialog")).to_contain_text("In May")
    press(page, "Undo")
    press(page, "Close")
    expect(page.get_by_label("Transcript").locator(".message")).to_have_count(2)
    http.ok("turn", session, messages=[user("In June")])
    expect(page.get_by_label("Context", exact=True)).to_contain_text("In June")
    page.get_by_label("Search sessions").fill("sweden")
    expect(row).to_have_count(0)
    http.ok("delete", session)
    expect(page.locator(".message")).to_have_count(0)


def test_marks_lead_to_their_originals_and_the_plot_has_each_context(shared, visit):
    orders = json.dumps(
        [{"order": f"ORD-{n}", "status": "held", "city": "Graz"} for n in range(150)]
    )
    call = {"type": "tool_use", "id": "c", "name": "orders", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": orders}
    shared.ok("configure", "marks", settings={"keep_last": 3})
    for step in range(8):
        chat = [user(f"Check step {step} for me"), assistant(f"Step {step} went well. " * 40)]
        shared.ok("turn", "marks", messages=chat)
        shared.ok("context", "marks")
    shared.ok("compact", "marks")
    shared.ok(
        "turn", "marks", messages=[user("Which are held?"), assistant([call]), user([result])]
    )
    shared.wire.settled("marks")

    page = visit(shared, "#session=marks")
    expect(page.locator("circle.served")).to_have_count(8)
    expect(page.locator(".echo")).to_contain_text("Which are held?")
    expect(page.get_by_label("Transcript").get_by_text("summarised").first).to_be_visible()
    press(page, re.compile("^shrunk"))
    expect(page.locator("dialog .original")).to_have_text(orders)
    press(page, "Close")
    press(page, "summary")
    expect(page.locator("dialog")).to_contain_text("by digest")


def test_responses_items_are_shown_with_their_calls_and_results(shared, visit):
    items = [reasoning_item("rs"), *calls("responses", "a"), *results("responses", a="Two late")]
    shared.ok("turn", "items", messages=[user("Any late?"), *items])
    transcript = visit(shared, "#session=items").get_by_label("Transcript")
    expect(transcript.locator("pre")).to_have_text(['{"query": "orders"}', "Two late"])


def test_markup_is_shown_as_text_everywhere(shared, visit):
    call = {"id": "c", "type": "function", "function": {"name": MARKUP, "arguments": MARKUP}}
    image = {"type": "image_url", "image_url": {"url": f"{shared.url}/{TOKEN}.png"}}
    odd = [user([image, {"type": MARKUP}]), assistant(None, tool_calls=[call, {"id": "d"}])]
    shared.ok("turn", MARKUP, messages=[user(MARKUP), *odd], system=MARKUP, owner=MARKUP)
    shared.ok("rename", MARKUP, title=MARKUP)
    shared.wire.put(0, MARKUP)
    page = visit(shared)
    page.locator(".row", has_text=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.get_by_label("Transcript").locator(".message", has_text=MARKUP)).to_have_count(4)
    expect(page.locator("img")).to_have_count(1)
    page.locator("#health").click()
    expect(page.get_by_label("Refused events")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(1)


def test_with_a_token_the_console_asks_for_it_and_retries_a_failed_job(
    stack, serve, running, visit
):
    model = stack.enter_context(ModelServer(in_turn(Answer(status=400), titled("Oslo trip"))))
    http = serve(running(model=model, job_attempts=1), token=TOKEN)
    http.wire.ok("s", "turn", messages=[user("Plan a trip to Oslo")])
    page = visit(http, "#status")
    page.get_by_label("Token", exact=True).fill("wrong")
    press(page, "Open")
    expect(page.locator(".fault")).to_have_text("That is not the token.")
    page.get_by_label("Token", exact=True).fill(TOKEN)
    press(page, "Open")
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.locator("#health")).to_contain_text("1 failed job")
    press(page, "Retry")
    expect(page.locator(".row")).to_contain_text("Oslo tripllm")


def test_the_reference_page_shows_every_event(shared, visit):
    page = visit(shared, "docs")
    expect(page.locator(".opblock", has_text="/v1/events/")).to_have_count(len(EVENTS))
