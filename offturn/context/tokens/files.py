"""Reads an image's size, a PDF's page count and a recording's length from the file's own headers.

Gateways install this library alone, so it uses no imaging or PDF package. Each reader returns None
for a file that it does not understand.
"""

import re
import struct
import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

_HEAD_CHARACTERS = 2**12
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MOST_JPEG_SEGMENTS = 1000

_PAGE = re.compile(rb"/Type\s{0,8}/Page(?![A-Za-z])")
_PAGE_TREE = re.compile(rb"/Type\s{0,8}/Pages(?![A-Za-z])")
_COUNT = re.compile(rb"/Count\s{1,8}(\d{1,6})(?!\d|\s+\d+\s+R)")
_OBJECT_STREAM = re.compile(rb"/Type\s{0,8}/ObjStm.{0,500}?stream\r?\n", re.DOTALL)
_DICTIONARY_BYTES = 2**14
_MOST_INFLATED_BYTES = 2**24
_MOST_OBJECTS = 2000


def decode(base64: str) -> bytes:
    """Decodes base64, which may be wrapped in lines or cut short. Anything else gives no bytes."""
    unwrapped = "".join(base64.split()).rstrip("=")
    whole = unwrapped[:-1] if len(unwrapped) % 4 == 1 else unwrapped
    try:
        return b64decode(whole + "==")
    except ValueError:
        return b""


def image_size(base64: str) -> tuple[int, int] | None:
    """Returns the width and height of a PNG, JPEG, GIF or WebP image."""
    head, size = decode(base64[:_HEAD_CHARACTERS]), None
    with suppress(struct.error, IndexError):
        if head.startswith(b"\x89PNG"):
            size = struct.unpack_from(">II", head, 16)
        elif head.startswith(b"GIF8"):
            size = struct.unpack_from("<HH", head, 6)
        elif head[8:12] == b"WEBP":
            size = _webp_size(head)
        elif head.startswith(b"\xff\xd8"):
            # A thumbnail or a colour profile may come first, and be of any length.
            size = _jpeg_size(head) or _jpeg_size(decode(base64))
    return (size[0], size[1]) if size and min(size) > 0 else None


def _webp_size(data: bytes) -> tuple[int, ...]:
    if data[12:16] == b"VP8X":
        return tuple(1 + int.from_bytes(data[at : at + 3], "little") for at in (24, 27))
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return 1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF)
    return tuple(edge & 0x3FFF for edge in struct.unpack_from("<HH", data, 26))


def _jpeg_size(data: bytes) -> tuple[int, ...] | None:
    at = 2
    for _ in range(_MOST_JPEG_SEGMENTS):
        if at + 9 > len(data) or data[at] != 0xFF:
            break
        if data[at + 1] in _JPEG_FRAMES:
            return struct.unpack_from(">HH", data, at + 5)[::-1]
        at += 1 if data[at + 1] == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4])
    return None


def page_count(data: bytes) -> int | None:
    """Returns the number of pages in a PDF."""
    if b"%PDF-" not in data[:1024]:
        return None
    pieces = [data, *_object_streams(data)]
    # The root of the page tree has the largest count. Page objects repeat in an edited file.
    counts = [count for piece in pieces for count in _tree_counts(piece)]
    return max(counts, default=0) or sum(len(_PAGE.findall(piece)) for piece in pieces) or None


def _tree_counts(data: bytes) -> Iterator[int]:
    for tree in islice(_PAGE_TREE.finditer(data), _MOST_OBJECTS):
        start = data.rfind(b"<<", max(0, tree.start() - _DICTIONARY_BYTES), tree.start())
        end = data.find(b">>", tree.end(), tree.end() + _DICTIONARY_BYTES)
        if start >= 0 and (count := _COUNT.search(data, start, end if end >= 0 else tree.end())):
            yield int(count[1])


def _object_streams(data: bytes) -> Iterator[bytes]:
    """Yields the compressed objects of a PDF, up to a limit on their total size."""
    room = _MOST_INFLATED_BYTES
    for stream in islice(_OBJECT_STREAM.finditer(data), _MOST_OBJECTS):
        end = data.find(b"endstream", stream.end())
        if room <= 0 or end < 0:
            return
        room -= end - stream.end()
        with suppress(zlib.error):
            inflated = zlib.decompressobj().decompress(data[stream.end() : end], max(1, room))
            room -= len(inflated)
            yield inflated


def duration(data: bytes) -> float | None:
    """Returns the seconds in a WAV or an MP4 file."""
    with suppress(struct.error, IndexError, ZeroDivisionError):
        if data[8:12] == b"WAVE" and (at := data.find(b"fmt ")) >= 0:
            return len(data) / int(struct.unpack_from("<I", data, at + 16)[0])
        if data[4:8] == b"ftyp" and (at := data.find(b"mvhd")) >= 0:
            layout, offset = (">IQ", 24) if data[at + 4] else (">II", 16)
            ticks_a_second, ticks = struct.unpack_from(layout, data, at + offset)
            return float(ticks / ticks_a_second)
    return None
