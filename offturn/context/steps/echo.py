"""The echo: a reminder of the ask that follows shrunk output.

A reminder of an order that was withdrawn is worse than none. So an echo repeats the latest message,
and reaches back past it only if every word of it is known to agree.
"""

import re

from offturn.context.tokens.sizes import text_tokens
from offturn.messages.prose import SENTENCE_END, UNSPACED

UNKNOWN_ASK = "…"
"""Takes the place of the ask when the person may have changed it in a way that we cannot quote."""

MIN_DISTANCE = 500
"""An echo comes at least this many tokens after the ask or its last echo."""

_READ_CHARACTERS = 20_000
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+(?:['.@-]\w+)*")
_PASTED = re.compile(r"```.*?(?:```|\Z)|<(\w{2,40})>.*?</\1>", re.DOTALL)

_AGREES = (
    "yes|yeah|yep|yup|sure|ok|okay|alright|all right|of course|absolutely|agreed|sounds good"
    "|go ahead|go on|carry on|keep going|continue|proceed|do (?:it|that|so)|i confirm|confirmed"
    "|sí|vale|adelante|oui|d'accord|ja|weiter|sim|да|хорошо|네|好的|是的|可以|继续|繼續|はい|了解"
)
_POLITE = (
    "please|thanks|thank you|great|perfect|and|por favor|gracias|merci|bitte|danke|obrigad[oa]"
    "|grazie|спасибо|감사합니다|谢谢|謝謝|请|請|吧|ありがとう(?:ございます)?"
)
_ENDS_A_WORD = rf"(?![^\W{UNSPACED}]|')"
_PAUSE = r"[\s,.!，。！、]*"
_COURTESIES = re.compile(rf"(?:(?:{_AGREES}|{_POLITE}){_ENDS_A_WORD}{_PAUSE})+")
_AGREEMENT = re.compile(rf"(?<![^\W{UNSPACED}])(?:{_AGREES}){_ENDS_A_WORD}")
_THANKS = re.compile(
    r"(?:thanks|thank you)(?: so much| very much| a lot)?(?: for [^,.!?]*)?(?:[,.!]+\s*|\Z)"
)


def is_agreement(message: str) -> bool:
    """Whether a message does nothing but agree, so that the ask before it still stands."""
    found = len(message) < 200 and _COURTESIES.fullmatch(_folded(message))
    return bool(found and _AGREEMENT.search(found[0]))


def excerpt_of_ask(ask: str, characters: int) -> str:
    """Returns what to repeat of an ask, in whole sentences where it can, or "" for nothing."""
    text = _without_courtesies(ask.strip())
    if len(_WORD.findall(text)) < (1 if text.endswith(("?", "？")) else 2):
        return ""
    if len(whole := " ".join(text[: 20 * characters].split())) <= characters:
        return whole
    if len(text) > 2 * _READ_CHARACTERS:
        text = f"{text[:_READ_CHARACTERS]}\n{text[-_READ_CHARACTERS:]}"
    own_words = _PASTED.sub("\n", text).strip() or text
    sentences = [" ".join(each.split()) for each in SENTENCE_END.split(own_words) if each.strip()]
    # People put a request in a question, or else at the end or the start of what they paste.
    questions = [n for n, each in enumerate(sentences) if each.endswith(("?", "？"))]
    wanted = dict.fromkeys([*questions[-1:], len(sentences) - 1, 0])
    kept: list[int] = []
    for index in wanted:
        if len(_joined(sentences, [*kept, index])) <= characters:
            kept.append(index)
    # A closing line is often only about manner, as in "Keep it short", after the request itself.
    for index in reversed(range(len(sentences) - 1) if kept and not questions else ()):
        if index in kept or len(_joined(sentences, [*kept, index])) > characters:
            break
        kept.append(index)
    first = sentences[next(iter(wanted))]
    return _joined(sentences, kept) if kept else first[: characters - 1].rstrip() + "…"


def _folded(text: str) -> str:
    """Folds case and apostrophes, keeping each character in its place."""
    return "".join(each.lower()[0] for each in text.strip()).replace("’", "'")


def _without_courtesies(text: str) -> str:
    """Drops opening thanks or agreement. A "no" is never dropped, since it bears on the rest."""
    start = _folded(text[:300])
    if thanks := _THANKS.match(start):
        return text[thanks.end() :]
    opening = _COURTESIES.match(start)
    if not opening or not _AGREEMENT.search(opening[0]):
        return text
    rest = text[opening.end() :]
    # "Sure, my id is 42" answers a question of the assistant's, and is no ask by itself.
    is_answer = opening[0].rstrip().endswith(",") and "?" not in rest
    return "" if is_answer else rest


def _joined(sentences: list[str], kept: list[int]) -> str:
    parts, before = [], -1
    for index in sorted(kept):
        parts += ["…"] * (index > before + 1) + [sentences[index]]
        before = index
    return " ".join(parts + ["…"] * (before < len(sentences) - 1))


def echo(
    shrunk: str,
    *,
    original: str,
    ask: str,
    distance: int,
    min_saving: float = 0.3,
    min_distance: int = MIN_DISTANCE,
    max_characters: int = 200,
    may_grow: bool = False,
) -> str:
    """Returns the reminder to append to shrunk output, or "" where none is due.

    `distance` is the tokens from the ask, or its last echo, to the end of this output.
    """
    before, after = text_tokens(original), text_tokens(shrunk)
    if distance < min_distance or after >= before or before - after < min_saving * before:
        return ""
    if not (text := excerpt_of_ask(ask, max_characters)):
        return ""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    text = text.translate(str.maketrans('"“”[]', "'''()"))
    reminder = f"\n\n[Recall: User asked: '{text}']"
    grows = after + text_tokens(reminder) > before or len(shrunk + reminder) > len(original)
    return "" if grows and not may_grow else reminder
