"""Token estimates that need no vocabulary."""

import string

# Each character counts by its class, told from its first byte in UTF-8, and some neighbours count
# extra because tokenisers break between them. The weights are a least-squares fit to o200k_base
# on prose in 21 languages, JSON, code and logs.
_CLASSES: dict[bytes, tuple[bytes, float]] = {
    b"a": (string.ascii_lowercase.encode(), 0.25),
    b"A": (string.ascii_uppercase.encode(), 0.35),
    b"0": (string.digits.encode(), 0.49),
    b" ": (b" \t", 0.07),
    b"\n": (b"\r\n", 0.27),
    b"w": (bytes(range(0xC2, 0xE2)), 0.38),  # Accented Latin and the other alphabets.
    b"h": (bytes(range(0xE2, 0xF0)), 0.8),  # Han, kana, Hangul and symbols.
    b"e": (bytes(range(0xF0, 0xF8)), 2.35),  # Emoji.
}
_PUNCTUATION = 0.37
_RUNS = ((b" .", 0.77), (b"aaaaaa", -0.47))
_DIGIT_RUNS = ((b" 0", 2.15), (b"a0", 1.28), (b"A0", 2.8), (b"0A", 0.44), (b"0\n", 2.5))

_CLASS_OF = {byte: name for name, (members, _) in _CLASSES.items() for byte in members}
_TO_CLASS = b"".join(_CLASS_OF.get(byte, b".") for byte in range(256))
_TO_HUNDREDTHS = bytes(
    round(100 * _CLASSES.get(bytes([name]), (b"", _PUNCTUATION))[1]) for name in range(256)
)
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_PIECE = 32 * 1024


def estimate_tokens(text: str) -> int:
    """The plain estimate: a token for every four characters, and none for empty text."""
    return max(1, len(text) // 4) if text else 0


def count_tokens(text: str) -> int:
    """A closer estimate, which allows for JSON, code, numbers and scripts other than Latin."""
    if not text:
        return 0
    # No other thread runs while a piece is counted, and a result of 10 MB takes 0.2 s.
    pieces = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
    return max(1, round(sum(map(_piece_tokens, pieces))))


def _piece_tokens(text: str) -> float:
    shape = text.encode("utf-8", "replace").translate(_TO_CLASS, _CONTINUATIONS)
    tokens = sum(shape.translate(_TO_HUNDREDTHS)) / 100
    for run, weight in _RUNS + _DIGIT_RUNS if b"0" in shape else _RUNS:
        tokens += weight * shape.count(run)
    return tokens
