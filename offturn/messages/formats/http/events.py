"""Splits a stream's bytes into server-sent events, and writes such events."""

import re
from typing import NamedTuple

from offturn.jsonio import Json
from offturn.messages.encoding import encode

_BLANK_LINE = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")
_LONGEST_BLANK_LINE = 4


class Frame(NamedTuple):
    raw: bytes
    """The event as it came, with the blank line that ends it."""
    data: bytes
    """Its data, which is empty for a comment."""


class FrameSplitter:
    def __init__(self) -> None:
        self._unread = bytearray()

    def feed(self, chunk: bytes) -> list[Frame]:
        """Takes the next bytes, and returns the events that they complete."""
        unsearched, start = max(0, len(self._unread) - _LONGEST_BLANK_LINE + 1), 0
        self._unread += chunk
        frames = []
        for end in [found.end() for found in _BLANK_LINE.finditer(self._unread, unsearched)]:
            frames.append(_frame(bytes(self._unread[start:end])))
            start = end
        del self._unread[:start]
        return frames

    def rest(self) -> list[Frame]:
        """Returns the last event, if the stream ended with no blank line after it."""
        return [_frame(bytes(self._unread))] if self._unread else []


def write_event(event: Json) -> bytes:
    """Writes an event. Anthropic's and Responses' events are named after their type."""
    name = f"event: {event['type']}\n" if "type" in event else ""
    return b"%sdata: %s\n\n" % (name.encode(), encode(event).data)


def _frame(raw: bytes) -> Frame:
    lines = [line[5:].strip() for line in raw.splitlines() if line.startswith(b"data:")]
    return Frame(raw, b"\n".join(lines))
