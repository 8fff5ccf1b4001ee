"""Converts a context that was served in one format into another, with no service at hand."""

from collections.abc import Sequence

from offturn.jsonio import Json
from offturn.messages.arrangement import Arrangement, CallIds
from offturn.messages.formats import traits
from offturn.messages.formats.conversion import convert, convert_all, system_field
from offturn.messages.formats.placement import fits_system_field
from offturn.messages.message import new_message, parse
from offturn.messages.parts import Content, Format


def convert_request(
    system: Content, messages: Sequence[Json], format: Format
) -> tuple[Content, list[Json]]:
    """Returns the system prompt and the messages in that format."""
    prompts = list(convert(new_message("system", system), format).messages) if system else []
    converted = [message for _, message in convert_all(map(parse, messages), format)]
    body, joins_the_field = [], traits(format).system_messages_join_the_field
    for message in converted:
        if joins_the_field and message.is_system and fits_system_field(message):
            prompts.append(message.with_content(message.content))
        else:
            body.append(message)
    arranged = Arrangement(body, CallIds())
    return system_field(prompts, format), [placed.message.raw for placed in arranged]
