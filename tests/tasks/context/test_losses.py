"""`inspect` accounts for everything in the transcript that the model does not get as sent."""

import json

import pytest

from tests.support.messages import FORMATS, assistant, calls, image, results, user


def inspected(service, messages, **settings):
    service.wire.ok("s", "configure", settings=settings)
    service.wire.ok("s", "turn", messages=messages)
    service.run_jobs()
    return service.wire.ok("s", "inspect", allow_unfit=True)


def kinds(seen):
    return [(each["kind"], each["ref"]) for each in seen["losses"]]


@pytest.mark.parametrize("format", FORMATS)
def test_results_that_come_out_of_order_are_no_loss(manual, format):
    chat = [user("Look"), *calls(format, "a", "b"), *results(format, b="two", a="one")]
    seen = inspected(manual(), chat)
    assert (seen["losses"], seen["compacted_upto"], seen["refusal"]) == ([], None, None)
    assert seen["message_ids"] == [f"m{n}" for n in range(1, len(chat) + 1)]


@pytest.mark.parametrize("format", FORMATS)
def test_a_shrunk_result_an_orphan_and_a_blank_message_are_named(manual, format):
    rows = json.dumps([{"order": n, "status": "held"} for n in range(200)])
    chat = [user("Look"), *calls(format, "a"), *results(format, a=rows), assistant("Done.")]
    chat += [*results(format, z="Nobody asked"), user("Thanks"), assistant(" "), user("Bye")]
    assert kinds(inspected(manual(), chat)) == [
        ("shrunk", "m3"),
        ("dropped", "m5"),
        ("dropped", "m7"),
    ]


def test_cut_arguments_and_media_that_was_left_out_are_named(manual):
    long = calls("openai", "a", arguments={"text": "many words " * 9000})
    chat = [user("Write it"), *long, *results("openai", a="Written")]
    assert ("arguments", "m2") in kinds(inspected(manual(), chat, context_window=8000))
    chat = [user([image("openai")]), assistant("A square."), user([image("openai")])]
    assert kinds(inspected(manual(), chat, max_images=1)) == [("media", "m1")]


def test_thinking_that_another_format_cannot_hold_is_named(manual):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    service = manual()
    chat = [user("Hi"), assistant([thinking, {"type": "text", "text": "Hello"}]), user("Bye")]
    assert kinds(inspected(service, chat)) == []
    assert ("reasoning", "m2") in kinds(service.wire.ok("s", "inspect", format="openai"))


def test_a_compaction_names_where_it_ends_and_what_it_keeps(manual):
    chat = [{"role": "system", "content": "Be brief."}]
    for step in range(30):
        chat += [user(f"Check step {step}"), assistant(f"Step {step} went well. " * 60)]
    seen = inspected(manual(), chat, context_window=8000)
    upto = int(seen["compacted_upto"][1:])
    shown = [*seen["kept_ids"], *(f"m{n}" for n in range(upto + 1, len(chat) + 1))]
    assert [id for id in seen["message_ids"] if id] == shown
    assert "m1" in seen["kept_ids"]


def test_a_context_that_cannot_fit_is_shown_only_on_request(manual):
    service = manual()
    seen = inspected(service, [user("many words " * 9000)], context_window=8000)
    assert seen["refusal"] == service.wire.refused("s", "inspect")
    assert (seen["refusal"]["code"], seen["message_ids"]) == ("cannot_fit", ["m1"])
