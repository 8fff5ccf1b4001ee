"""Small windows and one-line messages, where a summary's fixed costs decide."""

from tests.support.messages import assistant, user
from tests.tasks.context.chat import exchanges, prose


def test_a_digest_of_one_line_messages_keeps_every_ask(chat):
    chat = chat()
    for n in range(5):
        chat.say(user(f"Paint wall {n} blue"), assistant(f"Wall {n} is now painted."))
    reply = chat.compact()
    assert reply["tokens_after"] < reply["tokens_before"]
    assert [n for n in range(4) if f"Paint wall {n} blue" not in chat.summary()] == []


def test_a_number_that_the_model_left_out_comes_with_what_it_is(chat_with_model):
    chat = chat_with_model()
    chat.say(user("Serve it on port 8443"), assistant("Noted."), *exchanges(2))
    chat.compact()
    assert "[m1] user: Serve it on port 8443" in chat.summary()


def test_no_model_is_asked_to_summarise_next_to_nothing(chat_with_model, models):
    models.respond = lambda _: prose(15)
    chat = chat_with_model(trigger_tokens=100)
    chat.say(user("Serve it on port 8443 for now, please"), assistant("Noted, and done."))
    for n in range(3):
        chat.say(*exchanges(1, start=n, words=70))
        chat.rig.run_jobs()
    assert chat.updates("failed") == []
    assert chat.sources() == ["llm", "llm"]


def test_a_long_tail_that_was_asked_for_still_leaves_room_to_grow(chat):
    chat = chat(context_window=4000, keep_last=40)
    for n in range(100):
        chat.say(*exchanges(1, start=n, words=50))
    sizes = [each["tokens_after"] for each in chat.updates("compacted")]
    assert len(sizes) > 2
    assert max(sizes) < 0.72 * chat.limit
