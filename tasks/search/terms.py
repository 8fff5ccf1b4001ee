"""Splits text into the terms by which it is indexed and searched.

This is done here, not by the databases' own tokenisers, so that both databases find the same
messages and so that scripts without spaces work. A change to the terms needs a migration that
empties the index, which is then built again in the background.
"""

import unicodedata
from functools import lru_cache
from itertools import pairwise

import regex
from Stemmer import Stemmer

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


def text_terms(text: str) -> list[str]:
    """Returns the terms by which a text is indexed, with repeats."""
    return [term for word in _WORD.findall(text) for term in _terms(word)]


def tag(term: str) -> str:
    """Returns the term that marks who said a passage or in which month, and is not in its text."""
    return f"@{term}"


def query_terms(query: str, *, ignoring: frozenset[str]) -> list[str]:
    """Returns the distinct terms to look up. No character of a query has a special meaning."""
    terms: list[str] = []
    for word in _WORD.findall(query):
        if _HAN_WORD.fullmatch(word):
            # This is one word, so its single characters would only find other words.
            terms += [term for term in _terms(word) if len(term) > 1]
        elif _ENGLISH_ENDING.sub("", word).lower() not in ignoring:
            terms += _terms(word)
    return list(dict.fromkeys(terms))[:MAX_QUERY_TERMS]


@lru_cache(maxsize=20_000)
def _terms(word: str) -> tuple[str, ...]:
    word = unicodedata.normalize("NFKC", word)
    if _IS_UNSPACED.match(word):
        # With no dictionary, every pair of characters may be a word, and so may one Han character.
        pairs = [first + second for first, second in pairwise(word)]
        return (*pairs, *_HAN.findall(word)) if pairs else (word,)
    word = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
    pieces = _SEPARATOR.split(_ENGLISH_ENDING.sub("", word))
    parts = [part for piece in pieces for part in _CAMEL_HUMP.split(piece)]
    # Joined neighbours let `PX-991` match `PX991`, and `user_id` rank above `user` and `id`.
    joined = [first + second for first, second in pairwise(parts)]
    forms = dict.fromkeys(form.casefold() for form in (*pieces, *parts, *joined))
    # A stemmer may not be shared between threads, and making one costs little.
    return tuple(Stemmer("english", 0).stemWords(list(forms)))
