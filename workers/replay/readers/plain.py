"""Messages as a provider's API takes them, in any of the three formats, and our own exports."""

from collections.abc import Sequence
from typing import Any

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import check_content
from offturn.messages.formats.common import string
from offturn.workers.replay.conversation import Conversation, Reading
from offturn.workers.replay.files import Record
from offturn.workers.replay.readers.common import checked, seconds

_KNOWN_LAYOUTS = (
    'Replay reads an object with "messages", a list of messages or Responses items, Claude Code,'
    " Codex and pi sessions, ShareGPT, and exports of ChatGPT, Open WebUI and LibreChat"
)
# A field that gives away a file which people may well try, and what to tell them.
_LOOKALIKES = {
    "chat_messages": f"this is an export of claude.ai, which is not read. {_KNOWN_LAYOUTS}",
    "pastedContents": "this is Claude Code's list of prompts; its sessions are in"
    " ~/.claude/projects",
    "ts": "this looks like Codex's list of prompts; its sessions are in ~/.codex/sessions",
}


def is_message(value: Any) -> bool:
    has_kind = isinstance(value, dict) and ("role" in value or "type" in value)
    return has_kind and "messages" not in value


def is_conversation(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list)
    return not is_message(value) and not value.keys().isdisjoint(
        ("messages", "input", "chat_messages")
    )


def read(record: Record, default_name: str, reading: Reading) -> None:
    """Reads a list of messages, or an object that holds one, such as the body of a request."""
    fields = record.value if isinstance(record.value, dict) else {"messages": record.value}
    is_responses_request = "messages" not in fields
    given = fields.get("input" if is_responses_request else "messages")
    if not isinstance(given, list):
        known = (cause for field, cause in _LOOKALIKES.items() if field in fields)
        raise Invalid(f"{record.place}: {next(known, f'no list of messages. {_KNOWN_LAYOUTS}')}.")
    try:
        system = check_content(fields.get("instructions" if is_responses_request else "system"))
    except ValueError as error:
        raise Invalid(f"{record.place}: system: {error}.") from None
    messages = [
        _message(message, f"{record.place}: message {number}")
        for number, message in enumerate(given, 1)
    ]
    names = [fields.get("id"), fields.get("session"), default_name]
    name = next(str(name) for name in names if isinstance(name, str | int) and name != "")
    times = fields.get("at")
    if not isinstance(times, list) or len(times) != len(messages):
        times = [message.get("timestamp") for message in messages]
    model = string(fields.get("model")) or None
    conversation = Conversation(name, messages, list(map(seconds, times)), system, model)
    reading.conversations.append(conversation)


def read_lines(records: Sequence[Record], name: str) -> Conversation:
    """Reads one conversation that has a message on each line."""
    messages = [_message(record.value, record.place) for record in records]
    if not any("role" in each for each in messages):
        raise Invalid(f"{records[0].place}: a log in which nobody speaks. {_KNOWN_LAYOUTS}.")
    return Conversation(name, messages, [seconds(each.get("timestamp")) for each in messages])


def _message(message: Any, place: str) -> Json:
    if not isinstance(message, dict):
        raise Invalid(f"{place}: a message must be an object with a role.")
    if isinstance(message.get("role"), str):
        message["role"] = message["role"].strip().lower()
    # Text under another name would otherwise be played as an empty message, with no warning.
    needs_content = message.get("role") in ("system", "developer", "user", "tool")
    if needs_content and not message.keys() & {"content", "parts", "tools"}:
        raise Invalid(f'{place}: the message has no "content".')
    # The service keeps items of any type, so the events of some other log would pass as items.
    if "role" not in message and "type" in message and not _is_item(message):
        raise Invalid(f"{place}: neither a message nor a Responses item. {_KNOWN_LAYOUTS}.")
    return checked(message, place)


def _is_item(item: Json) -> bool:
    kind = str(item["type"])
    is_foreign = "." in kind or "message" in item or "timestamp" in item
    return kind.endswith(("_call", "_output", "reasoning")) or not is_foreign
