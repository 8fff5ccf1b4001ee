"""Tells a long random value, which only its holder can show, from one that anybody could guess."""

import re

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONG_WORD = re.compile(r"[0-9A-Za-z]{16,}")
_DIGIT_SWITCH = re.compile(r"\d(?=\D)|\D(?=\d)")
_CASE_SWITCH = re.compile(r"[a-z](?=[A-Z])|[A-Z](?=[a-z])")
_CHARACTERS_READ = 256
_FEWEST_DISTINCT = 8


def is_unguessable(value: str) -> bool:
    """Says whether a name, a call id or a signature holds a UUID or a long random word.

    Counters, dates and words in camel case are long too, but seldom switch between digits, small
    letters and capitals.
    """
    value = value[:_CHARACTERS_READ]
    if uuid := _UUID.search(value):
        return len(set(uuid[0])) > _FEWEST_DISTINCT
    return any(map(_looks_random, _LONG_WORD.findall(value)))


def _looks_random(word: str) -> bool:
    with_digits = len(_DIGIT_SWITCH.findall(word))
    switches = with_digits + len(_CASE_SWITCH.findall(word))
    return len(set(word)) >= _FEWEST_DISTINCT and (with_digits >= 5 or 2 * switches >= len(word))
