"""The ShareGPT layout of training sets, with the tool calls that LLaMA-Factory added to it."""

from pydantic import AliasChoices, Field

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import parse_json
from offturn.messages.formats.common import mapping, string
from offturn.workers.replay.conversation import Reading
from offturn.workers.replay.files import Record
from offturn.workers.replay.readers.common import ChatWriter, Fields, validated

_LISTS = ("conversations", "conversation", "items", "messages")
_ROLES = {
    "system": "system",
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "assistant", "model", "bard", "bing"), "assistant"),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
    **dict.fromkeys(("observation", "tool", "function_response", "function"), "result"),
}


class _Turn(Fields):
    speaker: str = Field(validation_alias=AliasChoices("from", "role"))
    text: str = Field(validation_alias=AliasChoices("value", "content"))


class _Sample(Fields):
    id: str = ""
    system: str = ""
    turns: list[_Turn] = Field(validation_alias=AliasChoices(*_LISTS))


def recognises(record: Json) -> bool:
    if "role" in record:
        return False
    if "messages" not in record and isinstance(record.get("conversations"), list):
        return True
    lists = ("messages",) if "messages" in record else _LISTS
    firsts = [mapping(t[0]) for name in lists if isinstance(t := record.get(name), list) and t]
    return any("from" in turn and "value" in turn for turn in firsts)


def read(record: Record, default_name: str, reading: Reading) -> None:
    sample = validated(_Sample, record, "ShareGPT")
    writer = ChatWriter(sample.id or default_name, sample.system, reading)
    for number, turn in enumerate(sample.turns, 1):
        role = _ROLES.get(turn.speaker.strip().lower())
        if role is None:
            known = ", ".join(_ROLES)
            raise Invalid(f'{record.place}: message {number}: "from" must be one of {known}.')
        if role == "call":
            value = parse_json(turn.text)
            for call in map(mapping, value if isinstance(value, list) else [value]):
                name = string(call.get("name")) or "tool"
                writer.call(name, call.get("arguments", turn.text), None)
        elif role == "result":
            writer.answer(turn.text, None)
        else:
            reading.skipped["empty messages"] += not turn.text.strip()
            writer.say(role, turn.text, None)
    writer.finish()
