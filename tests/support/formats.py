"""The earlier home of the message builders."""

from tests.support.messages import (
    FORMATS,
    MARK,
    b64,
    calls,
    document,
    image,
    output_message,
    pdf,
    png,
    reasoning_item,
    results,
    server_call,
    server_result,
    text,
)

__all__ = [
    "FORMATS",
    "MARK",
    "b64",
    "calls",
    "document",
    "image",
    "output_message",
    "pdf",
    "png",
    "reasoning_item",
    "results",
    "server_call",
    "server_result",
    "text",
]
