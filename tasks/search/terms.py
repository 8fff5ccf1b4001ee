"""Splits text into the terms by which it is indexed and searched.

This is done here, not by the databases' own tokenisers, so that both databases find the same
messages and so that scripts without spaces work. After a change to the terms, raise
`store.search.VERSION`, and the index is built again in the background.
"""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from offturn.tasks.search.stemming import english_stem, other_stems

MAX_QUERY_TERMS = 64

_LONGEST_WORD = 80
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]{{1,{_LONGEST_WORD}}}"
_WORD = regex.compile(
    rf"{_UNSPACED}{{1,{_LONGEST_WORD}}}|{_LETTERS}(?:[-_./:@'’]{_LETTERS}){{0,8}}|\p{{EPres}}",
    regex.VERSION1,
)
_IS_UNSPACED = regex.compile(_UNSPACED)
_HAN = regex.compile(r"\p{Han}")
_HAN_WORD = regex.compile(r"\p{Han}{2,4}")
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{M}+")
_ENGLISH_ENDING = regex.compile(r"['’](?:s|d|m|t|ll|re|ve)$", regex.IGNORECASE)
_SEPARATOR = regex.compile(r"[-_./:@'’]")
_CAMEL_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu}\p{Ll})", regex.VERSION1)
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s|\n\n")
_PLAIN_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")

_FUNCTION_WORDS = """
    a about after again all also am an and any are aren as at be because been before being both but
    by can could couldn did didn do does doesn doing don each for from had hadn has hasn have haven
    having he her here hers herself him himself his how i if in into is isn it its itself just me
    might more most much my myself no nor not now of off on once only or other our ours out over own
    same she should shouldn so some such than that the their theirs them themselves then there these
    they this those through to too up us very was wasn we were weren what when where which while who
    whom whose why will with would wouldn you your yours yourself
"""
_PLEASANTRIES = """
    absolutely ah alright amazing appreciate awesome bye cheers congrats congratulations cool
    definitely excellent exactly fine glad good goodbye gonna great haha hello hey hi hmm hope
    let lol nice nope oh ok okay perfect please really sorry sounds sure thank thanks totally well
    wonderful wow ya yeah yep yes yup
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
"""English words that say nothing of a topic. In other languages their frequency discounts them."""
SMALL_TALK = STOP_WORDS | frozenset(_PLEASANTRIES.split())
_SIGNS_OF_ENGLISH = """
    about and are been but could did does from have how if it's i'm not our she should that that's
    the their there they this those were what when where which why with would you your
    class const def else error false function import none null return self true
"""
_ONLY_ENGLISH = frozenset(_SIGNS_OF_ENGLISH.split())
"""Words, and keywords of programs, that are common in English and in no other language."""
_WORDS_PER_ENGLISH_WORD = 12


class Term(NamedTuple):
    """One word, as it is indexed and looked up."""

    text: str
    """The word in lowercase and without accents, stemmed as if it were English."""
    forms: tuple[str, ...] = ()
    """Its stems in other languages. A word of an English sentence has none."""


CHANGE = Term("@@change")
"""Marks a passage in which a person says that something is no longer as it was."""


def text_terms(text: str) -> list[Term]:
    """Returns the terms by which a text is indexed, with repeats."""
    return [term for word, is_english in _words(text) for term in _terms(word, is_english)]


def query_terms(query: str, *, ignoring: frozenset[str]) -> list[Term]:
    """Returns the distinct terms to look up. No character of a query has a special meaning."""
    terms: list[Term] = []
    for word, is_english in _words(query):
        if _HAN_WORD.fullmatch(word):
            # This is one word, so its single characters would only find other words.
            terms += [term for term in _terms(word, is_english) if len(term.text) > 1]
        elif _ENGLISH_ENDING.sub("", word).lower() not in ignoring:
            terms += _terms(word, is_english)
    return list({term.text: term for term in terms}.values())[:MAX_QUERY_TERMS]


def tag(term: Term) -> Term:
    """Returns the term that marks who said a passage or in which month, and is not in its text."""
    return Term(f"@{term.text}")


def _words(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each word, and whether it is plainly English or code.

    Such words get no other stems, which keeps most indexes small and English matches exact.
    """
    for sentence in _SENTENCE_END.split(text):
        words = _WORD.findall(sentence)
        signs = sum(word.lower() in _ONLY_ENGLISH for word in words)
        is_english = signs * _WORDS_PER_ENGLISH_WORD >= len(words)
        yield from ((word, is_english and word.isascii()) for word in words)


@lru_cache(maxsize=20_000)
def _terms(word: str, is_english: bool) -> tuple[Term, ...]:
    word = unicodedata.normalize("NFKC", word)
    if _IS_UNSPACED.match(word):
        # With no dictionary, every pair of characters may be a word, and so may one Han character.
        pairs = [first + second for first, second in pairwise(word)]
        return tuple(map(Term, (*pairs, *_HAN.findall(word)) if pairs else (word,)))
    pieces = _SEPARATOR.split(_ENGLISH_ENDING.sub("", word))
    parts = [part for piece in pieces for part in _CAMEL_HUMP.split(piece)]
    # Joined neighbours let `PX-991` match `PX991`, and `user_id` rank above `user` and `id`.
    joined = [first + second for first, second in pairwise(parts)]
    is_identifier = len(parts) > len(pieces) or (
        word.isascii() and not set(word).isdisjoint("_./:@")
    )
    inflected = [] if is_english or is_identifier else list(filter(_PLAIN_WORD.fullmatch, pieces))
    terms = (
        Term(english_stem(_folded(each)), _forms(each) if each in inflected else ())
        for each in (*pieces, *parts, *joined)
    )
    return tuple(dict.fromkeys(terms))


def _forms(word: str) -> tuple[str, ...]:
    """Stems the word with its accents, on which stemmers rely, and only then removes them."""
    stems = other_stems(word.replace("İ", "i").lower())
    return tuple(sorted({f"~{_folded(stem)}" for stem in stems}))


def _folded(word: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).casefold().replace("ı", "i")
