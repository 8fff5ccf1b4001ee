"""Reads a model's answer from a copy of the bytes that are relayed to the caller."""

import zlib
from collections.abc import Mapping

from offturn.messages.formats.http.answers import Answer, new_gatherer
from offturn.messages.parts import Format

READABLE_ENCODINGS = ("gzip", "deflate", "identity")

_MOST_BYTES = 64 * 2**20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error)


class Listener:
    """Follows one response. What it cannot read gives an empty answer, and never an error."""

    def __init__(self, format: Format, headers: Mapping[str, str]) -> None:
        self._gatherer = new_gatherer(format)
        self._is_stream = "event-stream" in headers.get("content-type", "").lower()
        encoding = headers.get("content-encoding", "identity").lower()
        self._inflater = None if encoding == "identity" else zlib.decompressobj(_GZIP_OR_ZLIB)
        length = headers.get("content-length", "")
        self._bytes_due = int(length) if length.isdecimal() else None
        self._room = _MOST_BYTES
        self._unread = bytearray()
        self._data: list[bytes] = []
        self._gave_up = False

    @property
    def ended(self) -> bool:
        """Whether the caller will have the whole answer once it has the bytes heard so far."""
        return self._gatherer.ended or self._bytes_due == 0

    def hear(self, chunk: bytes) -> None:
        if self._bytes_due is not None:
            self._bytes_due -= len(chunk)
        if self._gave_up:
            return
        try:
            text = self._inflater.decompress(chunk, self._room) if self._inflater else chunk
            self._room -= len(text)
            self._gave_up = self._room <= 0
            self._unread += text
            if self._is_stream and (b"\n" in text or b"\r" in text):
                self._read_lines()
        except _MALFORMED:
            self._gave_up = True

    def answer(self) -> Answer:
        if self._gave_up:
            return Answer()
        try:
            if not self._is_stream:
                self._gatherer.add_body(bytes(self._unread))
            return self._gatherer.answer()
        except _MALFORMED:
            return Answer()

    def _read_lines(self) -> None:
        lines = bytes(self._unread).splitlines(keepends=True)
        # A carriage return may be the first half of a line's end.
        self._unread = bytearray(b"" if lines[-1].endswith(b"\n") else lines.pop())
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif line.isspace() and self._data:
                data, self._data = b"\n".join(self._data), []
                if data:
                    self._gatherer.add_event(data)
