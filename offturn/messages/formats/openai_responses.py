"""OpenAI's Responses API, whose input is a flat list of items.

Most items have no role, and one reply is several of them: reasoning, a message, and each call.
"""

from collections.abc import Sequence
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import (
    ReadContent,
    json_text,
    made_by_code,
    mapping,
    media_at,
    opaque,
    said_to_fail,
    short_id,
    string,
    url_of,
    without,
)
from offturn.messages.formats.interface import Traits
from offturn.messages.parts import (
    Call,
    Media,
    MediaKind,
    Opaque,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
)

TRAITS = Traits(
    system_is_a_field=True,
    roles_alternate=False,
    reply_is_several_items=True,
    takes_empty_message=True,
)

TEXT_TYPES = ("input_text", "output_text")
BLOCK_TYPES = frozenset(("input_image", "input_file", "computer_screenshot"))
RESULT_MEDIA: tuple[MediaKind, ...] = ("image", "document")

_ROLES: dict[str, Role] = {
    "configuration_update": "system",
    "mcp_approval_response": "tool",
    "compaction_trigger": "tool",
    "current_time_reminder": "tool",
    "reasoning_deadline": "tool",
}
_ENVELOPE = ("type", "id", "call_id", "status", "caller", "execution", "meta")
CONTENT_OUTPUTS = ("function_call_output", "custom_tool_call_output")
TEXT_OUTPUTS = ("apply_patch_call_output", "local_shell_call_output")

# A computer tool's output can only be a screenshot, so one blank pixel stands for none.
_NO_SCREENSHOT = {
    "type": "computer_screenshot",
    "image_url": "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4"
    "nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==",
}


def is_item(raw: Json) -> bool:
    """Whether this is an item other than a message."""
    return "role" not in raw or raw.get("type") == "additional_tools"


def role_of(item: Json) -> Role:
    """Says who wrote an item that has no role: the model, or the gateway that runs its tools."""
    kind = string(item.get("type"))
    from_gateway = kind.endswith("_output") and not _runs_at_provider(item)
    return _ROLES.get(kind, "tool" if from_gateway else "assistant")


def _runs_at_provider(item: Json) -> bool:
    kind = string(item.get("type"))
    if kind.startswith("tool_search_"):
        return item.get("execution") != "client"
    return kind.startswith(("program", "clock_")) or item.get("execution") == "server"


def read_block(block: Json, read_content: ReadContent) -> Part:
    if block["type"] == "input_file":
        url, filename = block.get("file_data") or block.get("file_url"), block.get("filename")
        return media_at(url, "document", block, "responses", filename=filename)
    return media_at(block.get("image_url"), "image", block, "responses", detail=block.get("detail"))


def read_item(item: Json, read_content: ReadContent) -> Part:
    kind, call_id = string(item.get("type")), string(item.get("call_id"))
    if kind == "reasoning":
        blocks = item.get("content") or item.get("summary") or ()
        text = "\n".join(string(mapping(block).get("text")) for block in blocks)
        return Reasoning(text, item, "responses", string(item.get("encrypted_content")))
    if kind == "compaction":
        return Opaque(kind, item, "responses", is_compaction=True)
    if kind == "mcp_approval_request":
        return opaque(item, "responses", opens=string(item.get("id")))
    if _runs_at_provider(item):
        link = "closes" if kind.endswith("_output") else "opens"
        return opaque(item, "responses", **{link: call_id})
    if kind.endswith("_output"):
        return _read_result(item, call_id or string(item.get("id")), read_content)
    if kind.endswith("_call") and call_id:
        name = string(item.get("name")) or kind.removesuffix("_call")
        return Call(
            call_id,
            name,
            _arguments(item),
            item,
            "responses",
            from_code=made_by_code(item),
            in_background=bool(item.get("async")),
            has_fixed_arguments=kind not in ("function_call", "custom_tool_call"),
        )
    return opaque(item, "responses", closes=string(item.get("approval_request_id")))


def _arguments(item: Json) -> Any:
    if item["type"] == "custom_tool_call":
        return {"input": item.get("input")}
    return item.get("arguments", without(item, *_ENVELOPE, "name"))


def _read_result(item: Json, call_id: str, read_content: ReadContent) -> Result:
    kind, output, exact = item["type"], item.get("output"), made_by_code(item)
    if kind == "shell_call_output" and isinstance(output, list):
        output = "\n".join(filter(None, (_shell_text(mapping(chunk)) for chunk in output)))
    elif kind == "computer_call_output" and mapping(output).get("type") == "computer_screenshot":
        output = [output]
    elif kind not in (*CONTENT_OUTPUTS, *TEXT_OUTPUTS):
        output, exact = json_text(without(item, *_ENVELOPE)), True
    failed = item.get("status") == "failed"
    return Result(call_id, read_content(output), output, item, "responses", failed, exact=exact)


def _shell_text(chunk: Json) -> str:
    """Returns what one command printed and, unless it succeeded, how it ended."""
    outcome = mapping(chunk.get("outcome"))
    ending = f"[Exit code {code}]" if (code := outcome.get("exit_code")) else ""
    if outcome.get("type") == "timeout":
        ending = "[Timed out]"
    printed = (string(chunk.get(name)) for name in ("stdout", "stderr"))
    return "\n".join(filter(None, (*printed, ending)))


def text_block(text: str, role: str) -> Json:
    return {"type": "output_text" if role == "assistant" else "input_text", "text": text}


def change_call(call: Call, id: str, arguments: Any) -> Json:
    """Only a function or a custom tool takes other arguments, as the rest have fixed schemas."""
    item = {**call.raw, "call_id": id}
    if item["type"] == "function_call":
        return {**item, "arguments": json_text(arguments)}
    return {**item, "input": "", **arguments} if item["type"] == "custom_tool_call" else item


def change_result(result: Result, content: str | Sequence[Part]) -> Json:
    item, kind = result.raw, result.raw["type"]
    parts = () if isinstance(content, str) else content
    if kind == "computer_call_output":
        images = (part.raw for part in parts if not isinstance(part, Text))
        return {**item, "output": next(images, _NO_SCREENSHOT)}
    if parts and kind in CONTENT_OUTPUTS:
        return {**item, "output": [part.raw for part in parts]}
    texts = (part.text for part in parts if isinstance(part, Text))
    text = content if isinstance(content, str) else "\n".join(texts)
    if kind == "shell_call_output":
        last = mapping(item["output"][-1]) if item["output"] else {}
        return {**item, "output": [{**last, "stdout": text, "stderr": ""}]}
    if kind == "apply_patch_call_output" and not text and not item.get("output"):
        return item  # Its output is optional.
    return {**item, "output": text} if kind in (*CONTENT_OUTPUTS, *TEXT_OUTPUTS) else item


def write_media(media: Media) -> Json | None:
    if media.kind == "image" and (url := url_of(media)):
        detail = "low" if media.low_detail else "auto"
        return {"type": "input_image", "image_url": url, "detail": detail}
    if media.kind == "document" and media.data:
        filename = media.filename or "document.pdf"
        return {"type": "input_file", "filename": filename, "file_data": url_of(media)}
    if media.kind == "document" and media.url:
        return {"type": "input_file", "file_url": media.url}
    return None


def write_call(call: Call) -> Json:
    arguments = json_text(call.arguments)
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def write_message(role: str, content: str | list[Json], calls: list[Json]) -> list[Json]:
    if role == "assistant" and isinstance(content, list):
        # Blocks of output text belong to a message with an id, which only the provider can give.
        content = "\n\n".join(block.get("text") or block.get("refusal", "") for block in content)
    return [{"role": role, "content": content}, *calls] if content else calls


def write_result(call: Call, content: str | list[Json], failed: bool) -> Json:
    kind = call.raw["type"] if call.format == "responses" else "function_call"
    if failed:
        content = said_to_fail(content, text_block("", "tool"))
    item: Json = {"type": f"{kind}_output", "call_id": call.id, "output": content}
    status = "failed" if failed else "completed"
    match kind:
        case "computer_call":
            item["output"] = _NO_SCREENSHOT
        case "shell_call":
            outcome = {"type": "exit", "exit_code": int(failed)}
            item["output"] = [{"stdout": "", "stderr": content, "outcome": outcome}]
        case "local_shell_call":
            item["id"] = call.id
        case "apply_patch_call":
            item["status"] = status
        case "tool_search_call":
            return {
                "type": "tool_search_output",
                "call_id": call.id,
                "execution": "client",
                "tools": [],
            }
    return item | ({"caller": call.raw["caller"]} if call.from_code else {})


def readdress(result: Result, call: Call) -> Json:
    if (call.raw["type"] == "function_call") != (result.raw["type"] == "function_call_output"):
        # Erasure and conversion write any call or result as a function's, so the two may differ.
        return write_result(call, result.text, result.failed)
    return {**result.raw, "call_id" if result.raw.get("call_id") else "id": call.id}


def usable_id(id: str) -> str:
    return short_id(id)


def write_tool(name: str, description: str, schema: Json) -> Json:
    function = {"name": name, "description": description, "parameters": schema}
    # Unless told otherwise, the API would make every argument required.
    return {"type": "function", **function, "strict": False}
