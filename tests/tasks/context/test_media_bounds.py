"""A context stays within the provider's bytes and images: old media gives way to a note."""

import json

import pytest

from tests.support import messages as formats
from tests.support.messages import Anthropic, assistant, user
from tests.tasks.context.chat import records, results_in, text_of


def image(characters=4):
    source = {"type": "base64", "media_type": "image/png", "data": "A" * characters}
    return {"type": "image", "source": source}


def images_in(context):
    return text_of(context).count('"type": "image"')


def screenshot(chat, *content):
    chat.say(Anthropic.call("shot"), *Anthropic.results(shot=list(content)))
    return chat.context()


def test_the_default_is_the_providers_limit(chat):
    chat = chat(context_window=1_000_000)
    chat.say(user("Click through the site"))
    for _ in range(100):
        chat.say(Anthropic.call("shot"), *Anthropic.results(shot=[image()]))
    assert images_in(chat.context()) == 100
    assert images_in(screenshot(chat, image())) == 50


@pytest.mark.parametrize("bound", [{"max_images": 10}, {"max_bytes": 110_000}])
def test_old_images_give_way_in_few_steps_and_can_be_fetched(chat, bound):
    chat = chat(retrieval=True, **bound)
    chat.say(user("Click through the site"))
    for _ in range(30):
        context = screenshot(chat, image(10_000))
        assert images_in(context) <= 10
        assert len(json.dumps(context["messages"], separators=",:")) <= 115_000
        assert results_in(context)[-1] == [image(10_000)]
    assert (context["epoch"] <= 6, context["epoch_reason"]) == (True, "media")
    assert results_in(context)[0][0]["text"] == "[Image left out; fetch_original ref=m3]"
    assert chat.ok("original", ref="m3")["content"] == [image(10_000)]


def test_the_text_beside_an_image_stays_with_its_note(chat):
    chat = chat(max_images=1, retrieval=True)
    chat.say(user("Click through the site"))
    screenshot(chat, {"type": "text", "text": records(40)}, image())
    ((first,), _) = results_in(screenshot(chat, image()))
    assert "ORD00039" in first["text"]
    assert first["text"].endswith("[Image left out; fetch_original ref=m3]")


def test_a_persons_images_give_way_too_and_name_no_missing_tool(chat):
    chat = chat(max_images=4, retrieval=False)
    chat.say(user([{"type": "text", "text": "Our old kitchen"}, image()]), assistant("Nice."))
    chat.say(user([image()] * 4))
    served = chat.ok("context")
    assert served["messages"][0]["content"][1]["text"] == "[Image left out]"
    assert served["messages"][-1]["content"] == [image()] * 4


def test_one_message_over_the_limit_loses_only_what_it_must(chat):
    chat = chat(max_images=4)
    chat.say(user("Render every page"))
    assert images_in(screenshot(chat, *[image()] * 7)) == 4


def test_raising_the_limit_brings_images_back(chat):
    chat = chat(max_images=2)
    chat.say(user("Click through the site"))
    for _ in range(4):
        screenshot(chat, image())
    chat.configure(max_images=10)
    assert images_in(chat.context()) == 4


@pytest.mark.parametrize(("width", "images"), [(2000, 21), (2001, 10)])
def test_anthropic_gets_few_images_if_one_is_large(chat, width, images):
    chat = chat()
    chat.say(user("Click through the site"))
    for size in [64] * 20 + [width]:
        screenshot = formats.image("anthropic", formats.png(size, 64))
        chat.say(Anthropic.call("shot"), *Anthropic.results(shot=[screenshot]))
    assert text_of(chat.context()).count('"type": "image"') == images


def test_a_screenshot_is_served_without_a_job(chat):
    chat = chat()
    chat.say(user("Look"))
    chat.context()
    chat.say(Anthropic.call("shot"), *Anthropic.results(shot=[image(500_000)]))
    assert chat.ok("get")["pending"] == 0
    assert chat.ok("context")["messages"] == chat.transcript
