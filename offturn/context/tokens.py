"""Token estimates that need no vocabulary."""

import string


def estimate_tokens(text: str) -> int:
    """The plain estimate: a token for every four characters, and none for empty text."""
    return max(1, len(text) // 4) if text else 0


def _classes(**members: bytes) -> bytes:
    table = bytearray(b"p" * 256)
    for name, codes in members.items():
        for code in codes:
            table[code] = ord(name)
    return bytes(table)


_CLASSES = _classes(
    a=string.ascii_lowercase.encode(),
    A=string.ascii_uppercase.encode(),
    d=string.digits.encode(),
    s=b" \t",
    n=b"\r\n",
    c=bytes(range(0xC2, 0xE0)),
    h=bytes(range(0xE0, 0xF0)),
    e=bytes(range(0xF0, 0xF8)),
)
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_WEIGHTS = (
    *((b"a", 0.08), (b"A", 0.4), (b"d", 0.4), (b"p", 0.5), (b"n", 0.7), (b"sa", 0.65)),
    *((b"pa", 0.4), (b"pd", 0.6), (b"sd", 1.5), (b"ad", 1.0), (b"c", 0.4), (b"h", 0.9), (b"e", 2)),
)


def count_tokens(text: str) -> int:
    """A closer estimate, which allows for JSON, code, numbers and scripts other than Latin."""
    if not text:
        return 0
    shape = text.encode("utf-8", "replace").translate(_CLASSES, _CONTINUATIONS)
    return max(1, round(sum(weight * shape.count(pattern) for pattern, weight in _WEIGHTS)))
