"""The providers' rules on where a message or a part may stand, and on what must go with it."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping, string, without
from offturn.messages.message import Message
from offturn.messages.parts import Opaque, Part, Reasoning, Text

_DEMANDED_REASONING = "reasoning_content"
_ID_IS_OPTIONAL = ("message", "function_call", "custom_tool_call", "shell_call", "apply_patch_call")


def fits_system_field(message: Message) -> bool:
    """Whether Anthropic's `system` field can hold all that a system message says."""
    own = any(part.format == "anthropic" for part in message.parts)
    return not own and not message.raw.keys() & {"clear_at", "output_config"}


def lasts_one_turn(message: Message) -> bool:
    """Whether the provider stops showing a system message once the user has written again."""
    return message.raw.get("clear_at") == "next_user_message"


def joined_system_messages(messages: Sequence[Message]) -> list[Message]:
    """Joins Anthropic system messages that have come side by side, as the API wants only one."""
    lasting = [each for each in messages if not lasts_one_turn(each)]
    if len(lasting) < 2:
        return list(messages)
    fields = {name: value for each in lasting for name, value in each.raw.items()}
    blocks = [part.raw for each in lasting for part in each.content]
    joined = Message(without(fields, "content") | ({"content": blocks} if blocks else {}))
    return [joined, *filter(lasts_one_turn, messages)]


def hides_earlier_messages(message: Message) -> bool:
    """Whether the provider neither reads nor bills the messages before this one."""
    return any(part.format == "anthropic" for part in message.compactions)


def must_be_last(message: Message) -> bool:
    return message.raw.get("type") == "compaction_trigger"


def refers_to_stored_item(message: Message) -> bool:
    """Whether it stands for an item that the provider keeps, which may be a call."""
    return message.raw.get("type") == "item_reference"


def is_reasoning_item(message: Message) -> bool:
    """Whether it is reasoning alone, which must be followed by what the model then wrote."""
    return "role" not in message.raw and message.raw["type"] == "reasoning"


def needs_its_reasoning(reply: Sequence[Message]) -> bool:
    """Whether an item of a reply must have its id, and so the reasoning that the id belongs to."""
    return any(
        each.format == "responses"
        and "id" in each.raw
        and each.raw.get("type", "message") not in (*_ID_IS_OPTIONAL, "reasoning", "compaction")
        and not each.raw["type"].startswith("tool_search_")
        for each in reply
    )


def without_item_id(message: Message) -> Message | None:
    """Returns an item that can stand without its reasoning, or None if it says nothing."""
    if "id" not in message.raw or message.compactions:
        return message
    if "role" not in message.raw:
        return message.with_raw(without(message.raw, "id"))
    words = [part.text for part in message.parts if isinstance(part, Text | Opaque)]
    plain = without(message.raw, "id", "status") | {"content": "\n\n".join(words)}
    return message.with_raw(plain) if any(words) else None


def without_server_parts(message: Message, ids: set[str]) -> Message:
    """Takes out these calls to a provider's own tools, and their results.

    A call that such a tool's code made is kept, as if the model had made it.
    """
    changes: list[tuple[Part, Json | None]] = []
    for part in message.parts:
        caller = mapping(part.raw.get("caller"))
        if isinstance(part, Opaque) and (part.opens in ids or part.closes in ids):
            changes.append((part, None))
        elif string(caller.get("tool_id") or caller.get("caller_id")) in ids:
            changes.append((part, without(part.raw, "caller")))
    return message.with_parts_changed(changes)


def pads_reasoning(replies: Iterable[Message]) -> bool:
    """Whether there are replies and each has `reasoning_content`, which DeepSeek then demands."""
    has_field = [each.raw.get(_DEMANDED_REASONING) is not None for each in replies]
    return bool(has_field) and all(has_field)


def with_reasoning_padded(reply: Message) -> Message:
    """Gives a reply blank reasoning if it has none. An empty string would be refused too."""
    if reply.raw.get(_DEMANDED_REASONING) is not None:
        return reply
    return reply.with_raw({**reply.raw, _DEMANDED_REASONING: " "})


def with_reasoning_like(reply: Message, examples: Sequence[Message]) -> Message:
    """Treats a reply's `reasoning_content` as a caller treats that of these replies.

    DeepSeek refuses a reply that lacks the field, and Groq one that has it.
    """
    if pads_reasoning(examples):
        return with_reasoning_padded(reply)
    return without_reasoning_field(reply)


def without_reasoning_field(reply: Message) -> Message:
    if _DEMANDED_REASONING not in reply.raw:
        return reply
    return reply.with_raw(without(reply.raw, _DEMANDED_REASONING))


def is_about_reasoning_field(error: str) -> bool:
    return _DEMANDED_REASONING in error


def without_reasoning(messages: Iterable[Message]) -> list[Message]:
    """Leaves out signed reasoning, and the ids by which the items after it would ask for it."""
    kept: list[Message | None] = []
    follows_reasoning = False
    for message in messages:
        is_item = is_reasoning_item(message)
        follows_reasoning = is_item or (follows_reasoning and message.role == "assistant")
        if not follows_reasoning:
            plain = message.without_signed_reasoning
            kept.append(plain if plain is message or plain.parts else None)
        elif not is_item:
            kept.append(without_item_id(message))
    return list(filter(None, kept))


def first_spliced_reply(history: Sequence[Message]) -> int | None:
    """Returns where the first reply begins that looks like several rounds of thinking in one.

    Without the provider's own tools, a model has no cause to think twice in one reply.
    """
    for is_reply, run in groupby(enumerate(history), lambda each: each[1].role == "assistant"):
        indexes, messages = zip(*run, strict=True)
        parts = [part for each in messages for part in each.parts] if is_reply else []
        thoughts = [part for part in parts if isinstance(part, Reasoning) and part.signed]
        if len(thoughts) > 1 and not any(isinstance(part, Opaque) for part in parts):
            return int(indexes[0])
    return None


def is_signed_over_tools(message: Message) -> bool:
    """Whether it has thinking that the provider refuses once the request's tools have changed."""
    return message.has_signed_reasoning and message.format == "anthropic"


def needs_approval(message: Message) -> bool:
    """Whether the provider waits for the caller's consent before it runs a tool of its own."""
    return message.raw.get("type") == "mcp_approval_request"


def stored_item_ids(messages: Iterable[Message]) -> set[str]:
    """Returns the ids under which the provider may have stored these items."""
    return {string(each.raw.get("id")) for each in messages if each.format == "responses"} - {""}
