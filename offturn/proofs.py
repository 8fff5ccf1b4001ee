"""Tells a long random value, which only its holder can show, from one that anybody could guess."""

import re

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONG_WORD = re.compile(r"[0-9A-Za-z]{16,}")
_DIGIT_SWITCH = re.compile(r"\d(?=\D)|\D(?=\d)")
_CASE_SWITCH = re.compile(r"[a-z](?=[A-Z])|[A-Z](?=[a-z])")
_CHARACTERS_READ = 256
_FEWEST_DISTINCT = 8
_SHORTEST_ID = 9  # Mistral's have no more.


def is_unguessable(value: str) -> bool:
    """Says whether a name, a call id or a signature holds a UUID or a long random word.

    Counters, dates and words in camel case are long too, but seldom switch between digits, small
    letters and capitals.
    """
    value = value[:_CHARACTERS_READ]
    if uuid := _UUID.search(value):
        return len(set(uuid[0])) > _FEWEST_DISTINCT
    return any(map(_looks_random, _LONG_WORD.findall(value)))


def is_unique(call_id: str) -> bool:
    """Says whether a call's id seems random enough not to recur by chance, as `call_0` does."""
    word = call_id[:_CHARACTERS_READ].replace("-", "").rpartition("_")[2]
    is_mixed = not (word.isdigit() or (word.isalpha() and word.islower()))
    return len(word) >= _SHORTEST_ID and len(set(word)) >= _FEWEST_DISTINCT - 2 and is_mixed


def _looks_random(word: str) -> bool:
    with_digits = len(_DIGIT_SWITCH.findall(word))
    switches = with_digits + len(_CASE_SWITCH.findall(word))
    return len(set(word)) >= _FEWEST_DISTINCT and (with_digits >= 5 or 2 * switches >= len(word))
