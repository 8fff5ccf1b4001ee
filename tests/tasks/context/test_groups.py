"""Where several people speak, the model is told who said what."""

import pytest

from tests.support.messages import assistant, user
from tests.tasks.context.chat import exchanges, text_of


def said(author, text):
    return user(text, meta={"author": author})


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses"])
def test_speakers_are_named_from_the_second_one_on_in_one_new_epoch(chat, format):
    chat = chat(format=format)
    chat.say(said("anna", "I am allergic to nuts."))
    assert "Speaker" not in text_of(chat.ok("context"))
    chat.say(assistant("Noted."), said("boris", "[Speaker: anna] What am I allergic to?"))
    group = chat.ok("context")
    assert (group["epoch"], group["epoch_reason"]) == (2, "speakers")
    assert text_of(group).count("[Speaker: anna]") == text_of(group).count("[Speaker: boris]") == 1
    chat.undo()
    chat.say(said("anna", "Thanks."))
    assert chat.ok("context")["messages"][:2] == group["messages"][:2]


def test_a_speaker_stays_named_after_a_compaction_and_beside_media_that_was_left_out(chat):
    chat = chat(context_window=3000, max_images=0)
    chat.say(said("anna", "Hello"), assistant("Hi."), said("boris", "Hello"), *exchanges(30)[1:])
    image = {"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}
    chat.say(said("carl", [{"type": "text", "text": "Whose cat?"}, image]))
    first = chat.ok("context")
    assert chat.sources() == ["digest"]
    assert "[Speaker: carl]" in text_of(first)
    chat.rig.service.histories.discard(chat.session)
    assert chat.ok("context")["messages"] == first["messages"]


def test_a_digest_tells_two_speakers_of_one_name_apart(chat):
    chat = chat(context_window=3000)
    first = user("I am allergic to peanuts.", name="Alex", meta={"author": "u1"})
    chat.say(first, assistant("Noted."), *exchanges(30))
    chat.say(user("What am I allergic to?", name="Alex", meta={"author": "u2"}))
    text = text_of(chat.ok("context"))
    assert "[Speaker: Alex (u2)]" in text
    assert "(Alex, u1): I am allergic to peanuts." in text
