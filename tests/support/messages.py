"""Messages and files for tests, written as each provider's own API writes them."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass

FORMATS = ("openai", "anthropic", "responses")
MARK = {"cache_control": {"type": "ephemeral"}}


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content="Done.", **more):
    return {"role": "assistant", "content": content, **more}


def system(content, **more):
    return {"role": "system", "content": content, **more}


def b64(data):
    return base64.b64encode(data).decode()


def png(width, height):
    """The start of a PNG file, which is all that tells its size."""
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", width, height) + bytes(20)


def pdf(pages, *, compressed=False, padding=0):
    kids = b" ".join(b"%d 0 R" % (3 + n) for n in range(pages))
    objects = b"<</Kids[%s]/Type/Pages/Count %d>>" % (kids, pages) + b"<</Type/Page>>" * pages
    if compressed:
        objects = b"<</Type/ObjStm/N 2>>\nstream\n%s\nendstream" % zlib.compress(objects)
    return b"%PDF-1.5\n<</Type/Outlines/Count 900>>" + objects + b"x" * padding + b"\n%%EOF"


def text(words, format="anthropic", **more):
    return {"type": "input_text" if format == "responses" else "text", "text": words, **more}


def image(format, data=None):
    encoded = b64(data or png(64, 64))
    url = f"data:image/png;base64,{encoded}"
    source = {"type": "base64", "media_type": "image/png", "data": encoded}
    return {
        "openai": {"type": "image_url", "image_url": {"url": url}},
        "anthropic": {"type": "image", "source": source},
        "responses": {"type": "input_image", "image_url": url, "detail": "auto"},
    }[format]


def document(format, data):
    file = {"filename": "document.pdf", "file_data": f"data:application/pdf;base64,{b64(data)}"}
    source = {"type": "base64", "media_type": "application/pdf", "data": b64(data)}
    return {
        "openai": {"type": "file", "file": file},
        "anthropic": {"type": "document", "source": source},
        "responses": {"type": "input_file", **file},
    }[format]


def calls(format, *ids, tool="lookup", arguments=None):
    """The messages of a reply that calls the tool once for each id."""
    arguments = arguments or {"query": "orders"}
    function = {"name": tool, "arguments": json.dumps(arguments)}
    if format == "responses":
        return [{"type": "function_call", "call_id": id, **function} for id in ids]
    if format == "openai":
        made = [{"id": id, "type": "function", "function": function} for id in ids]
        return [assistant(None, tool_calls=made)]
    use = {"type": "tool_use", "name": tool, "input": arguments}
    return [assistant([{**use, "id": id} for id in ids])]


def results(format, **contents):
    """The messages that answer those calls."""
    pairs = contents.items()
    if format == "responses":
        return [{"type": "function_call_output", "call_id": id, "output": c} for id, c in pairs]
    if format == "openai":
        return [{"role": "tool", "tool_call_id": id, "content": c} for id, c in pairs]
    return [user([{"type": "tool_result", "tool_use_id": id, "content": c} for id, c in pairs])]


@dataclass(frozen=True)
class Shape:
    """`calls` and `results` in one format. With Responses, `call` takes a single id."""

    name: str

    def call(self, *ids, **fields):
        (message,) = calls(self.name, *ids, **fields)
        return message

    def results(self, **contents):
        return results(self.name, **contents)


OpenAI, Anthropic, Responses = map(Shape, FORMATS)


def reasoning_item(id, sealed="c2VhbGVk"):
    return {"type": "reasoning", "id": id, "summary": [], "encrypted_content": sealed}


def output_message(id, words, **more):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return {"type": "message", "id": id, "status": "completed", **assistant(content), **more}


def server_call(id, name="web_search"):
    return {"type": "server_tool_use", "id": id, "name": name, "input": {"query": "tides"}}


def server_result(id):
    return {"type": "web_search_tool_result", "tool_use_id": id, "content": []}
