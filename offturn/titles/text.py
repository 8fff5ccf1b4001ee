"""What any title may hold, and how one is cut."""

import re

import regex

MAX_TITLE = 100

# U+200C and U+200D stay, because Persian spelling and emoji sequences need these joiners.
_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]{0,32}[A-Za-z]|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200b\u200e\u200f"
    r"\u202a-\u202e\u2060-\u206f\ufeff\ufff9-\ufffc\ud800-\udfff]"
)
_GRAPHEME = regex.compile(r"\X")
_FIRST_COMBINING = "\u0300"
_TRAILING = " .,;:!?…-–—([{、。，；：！？（「،؛؟।"
# A phrase that starts with one of these can go. The sense needs one after "of" or "and".
_PHRASE_START = re.compile(
    r"[:;] | [-–—] | \(|[：；（]"
    r"| (?:about|across|after|at|based|before|by|during|for|from|in|inside|into|on|to|via|with"
    r"|using|without|avec|dans|pour|sur|con|para|sobre|com|в|для|на|с)(?= )"
)
_UNFINISHED = re.compile(
    r"\b(?:how|what|why|when|where|which|whether|if|that|between)\b|[(\"“«]"
    r"|\b(?:a|an|the|and|or|of|my|your|about|at|based|by|for|from|in|into|on|to|with)$",
    re.IGNORECASE,
)


def visible(text: str) -> str:
    """Drops control and direction characters and lone surrogates. White space stays."""
    return text if text.isascii() and text.isprintable() else _INVISIBLE.sub("", text)


def clean_title(text: str) -> str:
    """Returns the title as it is stored: one line, and empty if nothing in it can be seen."""
    title = " ".join(visible(text).split())
    return title if title.strip(" \u200c\u200d") else ""


def numbered(title: str, n: int) -> str:
    suffix = f" #{n}"
    return head(title, MAX_TITLE - len(suffix)).rstrip() + suffix


def head(text: str, limit: int) -> str:
    """Keeps at most `limit` characters, and splits no grapheme unless the first is too long."""
    if len(text) <= limit or max(text[limit - 1 : limit + 1]) < _FIRST_COMBINING:
        return text[:limit]
    last = _GRAPHEME.findall(text[: limit + 1])[-1]
    return text[: limit + 1 - len(last) or limit]


def shorten(title: str, limit: int, *, ending: str = "") -> str:
    """Cuts between words if that keeps more than half. `ending` marks a cut, within the limit."""
    if len(title) <= limit:
        return title
    room = limit - len(ending)
    space = title.rfind(" ", 0, room + 1)
    kept = title[:space] if space > limit // 2 else head(title, room)
    return (kept.rstrip(_TRAILING) or kept) + ending


def whole_phrases(title: str, limit: int) -> str | None:
    """Drops phrases from the end until the title fits. Returns None if no whole part of it does."""
    if len(title) <= limit:
        return title
    parts = [title[: each.start()].rstrip(",") for each in _PHRASE_START.finditer(title)]
    fitting = (part for part in reversed(parts) if limit // 4 <= len(part) <= limit)
    return next((part for part in fitting if not _UNFINISHED.search(part)), None)
