"""Stems a word in every language that it may be in.

A word or a short message seldom shows its language, so none is guessed. The script chooses the
stemmers, and two words match if any of their stems are equal.
"""

import threading
from functools import cache

import regex
from Stemmer import Stemmer

_LANGUAGES_BY_SCRIPT = {
    "Latin": "basque catalan czech danish dutch esperanto estonian finnish french german hungarian"
    " indonesian irish italian lithuanian norwegian polish portuguese romanian serbian sesotho"
    " spanish swedish turkish",
    "Cyrillic": "russian serbian",
    "Arabic": "arabic persian",
    "Devanagari": "hindi nepali",
    "Armenian": "armenian",
    "Greek": "greek",
    "Hebrew": "yiddish",
    "Tamil": "tamil",
}
_SCRIPT = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in _LANGUAGES_BY_SCRIPT))
# Snowball's Arabic stemmer misses an article after "and", and cuts some words' first letters.
_ARABIC_STEM = regex.compile(
    r"و?(?:[بكف]?ال|لل)?(\p{Arabic}{3,}?)(?:ات|ون|ين|ة|ت?(?:ي|ك|ه|ها|نا|هم))?"
)
_SHORTEST_STEM = 2
# A stemmer keeps state while it works, so threads take turns.
_IN_USE = threading.Lock()


def english_stem(word: str) -> str:
    with _IN_USE:
        return str(_stemmer("english").stemWord(word))


def other_stems(word: str) -> set[str]:
    """Returns a lowercase word's stems in all the languages of its script, apart from English."""
    script = _SCRIPT.match(word)
    languages = (
        _LANGUAGES_BY_SCRIPT[script.lastgroup].split() if script and script.lastgroup else []
    )
    with _IN_USE:
        stems = {_stemmer(language).stemWord(word) for language in languages}
    if light := _ARABIC_STEM.fullmatch(word):
        stems.add(light[1])
    return {stem for stem in stems if len(stem) >= _SHORTEST_STEM}


@cache
def _stemmer(language: str) -> Stemmer:
    return Stemmer(language, 0)
