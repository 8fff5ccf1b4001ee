"""Recognises a model's refusal in languages other than English, by its grammar.

A refusal can be worded in countless ways, but it is a negative sentence, and it is about the model
rather than the ask. A title such as "Drucker druckt nicht" is negative too, but its words are the
ask's. Negations and first-person words are few in any language, so these lists stay short.
"""

import regex

_NEGATIONS = """
nicht kein keine keinen niet geen ikke ikkje não nie nem не ні δεν tidak không نمی لا לא नहीं
nemohu nemůžu nemôžem negaliu hindi
"""
# These are also words in English titles, so they count only beside a first-person word.
_AMBIGUOUS_NEGATIONS = "no non ne pas inte nu en ei"
# Where a language drops the pronoun, "I can" is one word.
_FIRST_PERSON = """
ich ik jag jeg je я saya tôi אני मैं puedo podré puc posso consigo riesco mogę могу можу μπορώ
pot tudok voi mogu nemohu nemůžu nemôžem يمكنني أستطيع
"""
# These languages negate with an ending, or are written without spaces.
_ATTACHED_NEGATION = regex.compile(
    r"[无無没沒]法|不能|不可以|不了|ません|かねます|없습니다|없어요|않습니다|못합니다|ไม่สามารถ"
    r"|\w(?:amam|emem|amıyorum|emiyorum)\b"
)
_CLEAR, _AMBIGUOUS, _SPEAKER = (
    frozenset(words.casefold().split())
    for words in (_NEGATIONS, _AMBIGUOUS_NEGATIONS, _FIRST_PERSON)
)
_WORD = regex.compile(r"[\p{L}\p{M}]+")
# A stem is two characters in a script of syllables, and otherwise a word's first four letters.
_STEM = regex.compile(r"[\p{Han}\p{Hangul}\p{Katakana}ー]{2}|\p{Thai}{4}|\b[\p{L}\p{M}]{4}")


def is_refusal(title: str, ask: str, *, translated: bool) -> bool:
    """Whether the title refuses. A `translated` one is not expected to share the ask's words."""
    title, ask = title.casefold(), ask.casefold()
    words = _WORD.findall(title)
    negative = not _CLEAR.isdisjoint(words) or bool(_ATTACHED_NEGATION.search(title))
    speaks = not _SPEAKER.isdisjoint(words)
    if not (negative or (speaks and not _AMBIGUOUS.isdisjoint(words))):
        return False
    subject = _ATTACHED_NEGATION.sub(" ", " ".join(word for word in words if word not in _CLEAR))
    shared = [stem in ask for stem in _STEM.findall(subject)]
    if speaks:
        return not (shared and all(shared))  # "Ich kann nicht schlafen" may be the person's words.
    return not translated and (not shared or 2 * sum(shared) < len(shared))
