"""A session's page shows every message readably, and marks all that the model does not get."""

import json

from playwright.sync_api import expect

from tests.support.messages import (
    assistant,
    calls,
    reasoning_item,
    results,
    server_call,
    server_result,
    text,
    user,
)
from tests.workers.api.browsing import card, context, go_to, overflows, press, row, transcript
from tests.workers.api.rig import TOKEN

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def steps(count, words=40):
    pairs = [
        (user(f"Check step {n}"), assistant(f"Step {n} went well. " * words)) for n in range(count)
    ]
    return [message for pair in pairs for message in pair]


def test_each_loss_is_marked_and_leads_to_its_original(shared, visit):
    orders = json.dumps([{"order": f"ORD-{n}", "status": "held"} for n in range(150)])
    shared.ok("configure", "losses", settings={"context_window": 8000})
    chat = [user("Which are held?"), *calls("anthropic", "a"), *results("anthropic", a=orders)]
    chat += calls("anthropic", "b", arguments={"text": "many words " * 9000})
    chat += results("anthropic", b="Written", z="Nobody asked")
    shared.ok("turn", "losses", messages=chat)
    shared.wire.settled("losses")
    page = visit(shared, "#session=losses")
    expect(card(transcript(page), "m4").locator(".tag")).to_have_text("arguments cut")
    partly = card(transcript(page), "m5")
    expect(partly.locator(".tag").last).to_have_text("m5.2 dropped")
    expect(partly.locator(".part", has_text="m5.2")).to_contain_text("Nobody asked")
    expect(partly).not_to_have_attribute("data-kind", "dropped")
    expect(context(page)).not_to_contain_text("Nobody asked")
    card(transcript(page), "m3").locator("button.tag").click()
    expect(page.locator("dialog .original")).to_have_text(orders)


def test_results_that_were_set_aside_are_marked(shared, visit):
    shared.ok(
        "configure", "aside", settings={"retrieval": True, "cache_seconds": 0, "shrink": False}
    )
    chat = [user("Read the files")]
    for n in range(24):
        lines = "\n".join(
            f"Line {line} of file {n} says {'this and that ' * 8}" for line in range(40)
        )
        chat += calls("openai", f"c{n}", arguments={"path": f"file{n}"})
        chat += results("openai", **{f"c{n}": lines})
    shared.ok("turn", "aside", messages=chat)
    page = visit(shared, "#session=aside")
    expect(card(transcript(page), "m3").locator(".tag")).to_contain_text("set aside")
    expect(card(context(page), "m3")).to_contain_text("fetch_original ref=m3")


def test_a_long_run_opens_at_its_end_pages_back_and_marks_its_oldest_losses(shared, visit):
    shared.ok("configure", "long", settings={"trim": "keep_last", "keep_last": 2})
    chat = steps(104, words=2)
    for start in range(0, len(chat), 2):
        shared.wire.send("long", "turn", messages=chat[start : start + 2])
        shared.wire.send("long", "compact")
    shared.wire.settled("long")
    page, cursors = visit(shared, "#session=long", viewport={"width": 1280, "height": 900}), []
    column = transcript(page)
    expect(page.locator(".figure", has_text="compactions")).to_have_text("103compactions")
    expect(card(column, "m208")).to_be_in_viewport()
    expect(column.locator(".message")).to_have_count(100)
    page.get_by_label("Find in this session").fill("Check step 0")
    expect(page.locator(".verdict")).to_contain_text("does not have these exact words")
    expect(card(column, "m208")).to_be_in_viewport()

    def note(sent):
        if sent.url.endswith("/get") and sent.post_data_json["limit"] > 1:
            cursors.append(sent.post_data_json["cursor"])

    page.on("request", note)
    for count in (200, 208):
        column.get_by_text("Earlier messages").click()
        expect(column.locator(".message")).to_have_count(count)
    assert cursors == ["m109", "m9"]
    expect(column.locator(".message[data-kind=trimmed]")).to_have_count(206)


def test_a_long_transcript_jumps_to_either_end_and_shows_that_it_is_loading(shared, visit):
    shared.ok("turn", "jumps", system="Be brief.", messages=steps(200, words=1))
    page, held = visit(shared), []
    page.route("**/shown/get", lambda route: held.append(route), times=1)
    with page.expect_request("**/shown/get"):
        go_to(page, "session=jumps")
    expect(page.locator("main")).to_have_text("Loading the session")
    held[0].continue_()
    column = transcript(page)
    expect(card(column, "m400")).to_be_in_viewport()
    press(column, "Start")
    expect(card(column, "m1")).to_be_in_viewport()
    expect(column.locator(".message")).to_have_count(101)
    press(column, "End")
    expect(card(column, "m400")).to_be_in_viewport()


def test_find_takes_whole_words_from_every_part_of_a_message(shared, visit):
    thinking = {"type": "thinking", "thinking": "A giraffe, perhaps.", "signature": "c2ln"}
    (call,) = calls("anthropic", "a", arguments={"code": 'x = 1\nprint("hello zebra")'})
    chat = [user("Look at shot 1240, at 3.25 and at 東京タワー")]
    chat += [assistant([thinking, *call["content"]]), *results("anthropic", a="Done")]
    shared.ok("turn", "words", system="Never name the okapi.", messages=chat)
    page = visit(shared, "#session=words")
    for words, has in [
        ("shot 124", False),
        ("SHOT  1240", True),
        ("at 3", False),
        ("東京", True),
        ("hot 1240", False),
        ('print("hello zebra")', True),
    ]:
        page.get_by_label("Find in this session").fill(words)
        expect(page.locator(".verdict")).to_contain_text("context has" if has else "does not have")
    for words, where in (("giraffe", "thinking m2"), ("okapi", "system prompt")):
        page.get_by_label("Find in this session").fill(words)
        expect(page.locator(".match small")).to_have_text([where])
        page.locator(".match").click()
        expect(transcript(page).locator(".revealed mark")).to_have_text(words)


def test_the_context_of_an_earlier_answer_is_shown_with_its_hidden_fetches(shared, visit):
    shared.ok("configure", "why", settings={"trim": "keep_last", "keep_last": 1, "recall": False})
    shared.ok("turn", "why", messages=[user("The locker code is 7391. What was in the log?")])
    served = shared.ok("context", "why")["context_id"]
    reply = calls("openai", "f") + results("openai", f="A hidden line")
    reply = [{**each, "meta": {"id": "offturn:hidden"}} for each in [*reply, assistant("A line.")]]
    shared.ok("turn", "why", messages=reply, context_id=served)
    shared.ok("turn", "why", messages=[*steps(3), user("Next")])
    shared.ok("compact", "why")
    page = visit(shared, "#session=why&find=7391")
    expect(page.locator(".verdict")).to_contain_text("The next context does not have")
    card(transcript(page), "m4").get_by_role("link", name="its context").click()
    expect(page.locator(".verdict")).to_contain_text("The context of m4 has these exact words")
    expect(context(page).locator(".message", has_text="A hidden line")).to_contain_text("proxy")
    expect(context(page)).not_to_contain_text("Check step")
    press(context(page), "show the next")
    expect(context(page)).to_contain_text("what the model gets next")


def test_the_plot_numbers_contexts_beyond_those_that_it_holds(shared, visit):
    shared.ok("turn", "many", messages=[user("Hello")])
    for n in range(502):
        shared.wire.send("many", "context", volatile=str(n % 2))
    shared.wire.settled("many")
    page = visit(shared, "#session=many")
    expect(page.locator(".readout")).to_contain_text("Context 502:")
    expect(page.locator(".slot + text").first).to_have_text("3")


def test_erased_text_leaves_an_open_transcript(shared, visit):
    shared.ok("turn", "erased", messages=[user("Hello"), assistant("It is 7391"), *steps(2)])
    page = visit(shared, "#session=erased")
    expect(card(transcript(page), "m2")).to_contain_text("7391")
    shared.ok("erase", "erased", message_ids=["m2"])
    expect(page.locator("main")).not_to_contain_text("7391")


def test_a_fact_is_traced_to_its_summary_and_its_recall(shared, visit):
    shared.ok("configure", "fact", settings={"keep_last": 2, "summary_tokens": 100})
    chat = steps(12)
    chat[9] = assistant("All is in order. The locker code is 7391.")
    shared.ok("turn", "fact", messages=chat)
    shared.ok("compact", "fact")
    shared.ok("turn", "fact", messages=[user("What was the locker code?")])
    shared.wire.settled("fact")
    page = visit(shared, "#session=fact&find=7391")
    expect(page.locator(".verdict")).to_contain_text("The next context has these exact words")
    expect(page.locator(".match .tag")).to_have_text(["summarised", "recalled"])
    page.locator(".match").click()
    expect(card(transcript(page), "m10").locator("mark")).to_be_in_viewport()
    expect(context(page).locator(".revealed")).to_contain_text("7391")
    press(card(transcript(page), "m10"), "summarised")
    expect(page.get_by_role("dialog")).to_contain_text("by digest")


def test_every_kind_of_part_is_readable(shared, visit):
    source = {"type": "text", "media_type": "text/plain", "data": "High tide is at six."}
    found = {"type": "web_search_result", "title": "Tide tables", "url": "https://example.com"}
    thinking = {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}
    chat = [
        user([text("שלום עולם.\nHello, world."), {"type": "document", "source": source}]),
        assistant([thinking, server_call("s"), {**server_result("s"), "content": [found]}]),
    ]
    shared.ok("turn", "parts", messages=chat)
    page = visit(shared, "#session=parts")
    column = transcript(page)
    for words in ("High tide is at six.", "Let me look.", "Tide tables"):
        expect(column).to_contain_text(words)
    hebrew_left, english_left = column.get_by_text("Hello, world.").evaluate(
        """node => {
            const range = new Range();
            range.selectNodeContents(node);
            const lines = [...range.getClientRects()].filter((line) => line.width);
            return [lines[0].left, lines.at(-1).left];
        }"""
    )
    assert hebrew_left > english_left + 100

    (first,), (second,) = calls("anthropic", "a"), calls("anthropic", "b", arguments={"q": "tax"})
    (answers,) = results("anthropic", b="Timed out", a="Two late")
    answers["content"][0]["is_error"] = True
    both = assistant(first["content"] + second["content"])
    shared.ok("turn", "parallel", messages=[user("Any late?"), both, answers])
    go_to(page, "session=parallel")
    failed, fine = column.locator("[data-part=result]").first, column.locator(".part").last
    expect(failed).to_contain_text('errorm3.1 · result of lookup({"q": "tax"})')
    expect(fine).to_have_text('m3.2 · result of lookup({"query": "orders"})aTwo late')

    items = [reasoning_item("rs"), *calls("responses", "a"), *results("responses", a="Two late")]
    shared.ok("turn", "items", messages=[user("Any late?"), *items])
    go_to(page, "session=items")
    expect(column).to_contain_text("thinking, which only the provider can read")
    expect(column.locator("pre")).to_have_text(['{"query": "orders"}', "Two late"])

    shared.ok("turn", "refused", messages=[user("Do it"), assistant(None, refusal="I cannot.")])
    go_to(page, "session=refused")
    expect(card(column, "m2")).to_contain_text("I cannot.")


def test_the_figures_follow_the_session_until_it_cannot_fit(shared, visit):
    shared.ok("turn", "figures", system="Be brief. " * 600, messages=[user("Hello")])
    first = shared.ok("context", "figures")["tokens"]
    page = visit(
        shared, "#session=figures", viewport={"width": 1024, "height": 768}, has_touch=True
    )
    expect(page.locator("circle.served")).to_have_count(1)
    shared.ok("configure", "figures", settings={"input_price": 3, "output_price": 15})
    usage = {"input_tokens": first, "output_tokens": 9}
    shared.ok("turn", "figures", messages=[assistant("Hi"), user("Bye")], usage=usage)
    shared.ok("context", "figures")
    expect(page.locator(".receipt summary")).to_contain_text("1 call cost 0.0")
    expect(page.locator(".readout")).to_contain_text("Context 2")
    page.locator(".slot").first.tap()
    expect(page.locator(".readout")).to_contain_text(f"Context 1: {first:,} tokens served")
    expect(page.locator(".readout")).to_be_in_viewport()

    shared.ok("configure", "figures", settings={"context_window": 1000})
    expect(page.get_by_text("This session cannot fit.")).to_contain_text("system prompt")
    expect(page.locator("circle.served")).to_have_count(2)
    expect(card(transcript(page), "m3")).to_contain_text("Bye")
    page.set_viewport_size({"width": 360, "height": 700})
    assert not overflows(page.locator("html"))
    assert not overflows(page.locator("main"))


def test_markup_is_shown_as_text_everywhere(shared, visit):
    call = {"id": "c", "type": "function", "function": {"name": MARKUP, "arguments": MARKUP}}
    image = {"type": "image_url", "image_url": {"url": f"{shared.url}/{TOKEN}.png"}}
    odd = [user([image, {"type": MARKUP}]), assistant(None, tool_calls=[call, {"id": "d"}])]
    shared.ok("turn", MARKUP, messages=[user(MARKUP), *odd], system=MARKUP, owner=MARKUP)
    shared.ok("rename", MARKUP, title=MARKUP)
    shared.wire.put(0, MARKUP)
    page = visit(shared)
    row(page, MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(transcript(page).locator(".message", has_text=MARKUP)).to_have_count(4)
    page.get_by_label("Owner", exact=True).fill(MARKUP)
    page.get_by_label("Search sessions").fill(MARKUP)
    expect(page.locator(".hit mark", has_text=MARKUP).first).to_be_visible()
    expect(page.locator("img")).to_have_count(1)
    page.locator("#health").click()
    expect(page.get_by_label("Refused events", exact=True)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(1)
