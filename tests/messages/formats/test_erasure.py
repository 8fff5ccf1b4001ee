"""An erased message keeps none of its words, and leaves a history that the provider takes."""

import json

import pytest

from offturn.messages import check_message, erased, parse
from offturn.messages.arrangement import convert_request
from tests.support import validator
from tests.support.messages import FORMATS, assistant, calls, image, results, text, user

MARK = "zebra"


def history(format):
    meta = {"id": "platform-1", "author": MARK, "note": MARK}
    said = [
        user([text(MARK, format), image(format)], meta=meta, unknown=MARK),
        *calls(format, "a", "b", arguments={"query": MARK}),
        *results(format, a=MARK, b=[text(MARK, format)]),
        assistant(MARK),
    ]
    if format == "responses":
        said += [
            {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": MARK},
            {"type": "custom_tool_call_output", "call_id": "c", "output": MARK},
        ]
    return said


@pytest.mark.parametrize("format", FORMATS)
def test_any_one_message_can_be_erased(format):
    for index, message in enumerate(history(format)):
        said = [parse(each).unmarked.raw for each in history(format)]
        blank = parse(check_message(erased(parse(message)).raw))
        assert MARK not in json.dumps(blank.raw)
        assert (blank.role, blank.meta("id")) == (parse(message).role, parse(message).meta("id"))
        said[index] = blank.unmarked.raw
        system, messages = convert_request(None, said, format)
        validator.check_accepted({"format": format, "system": system, "messages": messages})
        assert len(messages) == len(said)


def test_reasoning_goes_but_a_field_that_the_provider_demands_stays():
    blank = erased(parse(assistant(MARK, reasoning_content=MARK)))
    assert blank.raw == assistant("[erased]", reasoning_content=" ")
