"""The tool with which a model fetches what was shrunk or summarised."""

import json
from dataclasses import dataclass
from typing import Any

from offturn.client.sdk import Data, as_dict
from offturn.errors import Invalid
from offturn.history.messages import is_text
from offturn.jsonio import Json
from offturn.wire.events import Format

NAME = "fetch_original"
_DESCRIPTION = (
    "Fetch the original of a tool result or message that was shortened or summarised in this"
    " conversation. Use it when a note gives a ref and you need something that was left out."
    " For a long original, give either `lines` or `search` instead of fetching all of it."
)
_RESULT_BLOCKS = ("text", "image", "document", "search_result")


def retrieval_tool(format: Format) -> Any:
    """The definition of `fetch_original`, for the `tools` of a request in that format."""
    schema = {
        "type": "object",
        "properties": {
            "ref": {"type": "string", "description": "The ref, exactly as the note gives it."},
            "lines": {
                "type": "array",
                "items": {"type": "integer"},
                "description": "Only these lines: [first, last], counted from 1.",
            },
            "search": {
                "type": "string",
                "description": "Only the lines that hold this text. It is not a pattern.",
            },
        },
        "required": ["ref"],
    }
    tool = {"name": NAME, "description": _DESCRIPTION}
    if format == "anthropic":
        return {**tool, "input_schema": schema}
    if format == "openai":
        return {"type": "function", "function": {**tool, "parameters": schema}}
    raise Invalid('format: must be "openai" or "anthropic".')


@dataclass(frozen=True)
class ToolCall:
    """A model's call of the tool, which is answered in the shape that it came in."""

    id: str
    arguments: Any
    anthropic: bool

    @classmethod
    def read(cls, call: Data) -> "ToolCall":
        fields = as_dict(call, "call")
        anthropic = fields.get("type") == "tool_use"
        function = fields if anthropic else fields.get("function") or {}
        if function.get("name") != NAME or "id" not in fields:
            raise Invalid(f"call: a tool_use block or a tool call of {NAME} is required.")
        return cls(fields["id"], function.get("input" if anthropic else "arguments"), anthropic)

    def selection(self) -> Json:
        """The fields of the `original` event. The service judges their values."""
        try:
            given = json.loads(self.arguments) if type(self.arguments) is str else self.arguments
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise Invalid("The arguments must be a JSON object with a ref.")
        names = ("ref", "lines", "search")
        if given.keys() - set(names):
            raise Invalid("The only arguments are ref, lines and search.")
        # Models fill arguments that they do not need with empty values.
        return {name: given[name] for name in names if given.get(name) not in (None, "", [])}

    def result(self, content: str | list[Json] | None) -> Json:
        if isinstance(content, list):
            content = [self._block(block) for block in content if block.get("text") != ""]
        content = content or "(nothing)"
        if self.anthropic:
            return {"type": "tool_result", "tool_use_id": self.id, "content": content}
        return {"role": "tool", "tool_call_id": self.id, "content": content}

    def failure(self, cause: str) -> Json:
        return self.result(f"Error: {cause}") | ({"is_error": True} if self.anthropic else {})

    def _block(self, block: Json) -> Json:
        """The block as a tool result may hold it."""
        kind = block["type"]
        if is_text(block):
            text = block["text"]
        elif self.anthropic and kind in _RESULT_BLOCKS:
            return {name: value for name, value in block.items() if name != "cache_control"}
        elif kind == "tool_use" or kind.endswith("tool_result"):
            text = json.dumps(block, ensure_ascii=False)
        else:
            text = f"[{kind}: cannot be shown in a tool result]"
        return {"type": "text", "text": text}
