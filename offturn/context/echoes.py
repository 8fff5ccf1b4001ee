"""The reminder of the ask that follows shrunk output."""

import re

from offturn.context.tokens.sizes import text_tokens

_READ = 4000
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W{_UNSPACED}]+(?:['’.@-]\w+)*")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")

# What follows an answer is mostly more of the answer; what follows thanks is often a new ask.
_ANSWERS = (
    "yes|yeah|yep|yup|sure|no|nope|of course|absolutely|certainly|correct|exactly|agreed"
    "|sí|oui|ja|sim|claro|nein|non|да|нет|네|예"
)
_THANKS = (
    "ok|okay|alright|all right|thanks|thank you|thx|great|perfect|cool|nice|awesome|excellent"
    "|got it|understood|i see|i understand|sounds good|that works|that's (?:fine|great|right)"
    "|oh|ah|hmm|gracias|vale|merci|d'accord|danke|obrigad[oa]|grazie|спасибо|хорошо|감사합니다"
)
_UNSPACED_THANKS = (
    "好的|是的|谢谢你?|謝謝你?|没问题|明白了?|はい|ありがとう(?:ございます)?|了解(?:です)?"
)
_OPENING = re.compile(
    rf"(?:(?:(?P<answer>(?:{_ANSWERS})(?=\s*(?:[,.!;:—–-]|$|please\b|i\b|that\b|go\b|do\b)))"
    rf"|(?:{_THANKS})\b|{_UNSPACED_THANKS})[\s,.!;:，。！、—–-]*)+",
    re.IGNORECASE,
)
_NEW_ASK = re.compile(
    r"[?？]|\b(?:also|but|instead|however|actually|additionally)\b|^(?:and )?(?:now|next|then)\b",
    re.IGNORECASE,
)
_FILLER = frozenset(
    re.findall(
        r"\S+",
        "a again ahead all and appreciate assistance be bye can carry confirm continue day do fine "
        "for go going good goodbye have hello help hey hi i i'd i'll is it keep let's like lot me "
        "much my now on please proceed really so thank thanks that that's the this to too try very "
        "will with you your 继续 繼續 你好 可以 吧 请 請 bitte weiter por favor",
    )
)


def substance(ask: str) -> str | None:
    """The ask without an opening acknowledgement, or None if it only acknowledges."""
    text = " ".join(ask.lstrip()[:_READ].split())
    if opening := _OPENING.match(text):
        sentences = _SENTENCE_END.split(text[opening.end() :])
        # Thanks that run on, as in "thanks for checking", take their sentence with them.
        runs_on = opening.group().rstrip()[-1].isalpha() and sentences[0].lower().startswith(
            ("for ", "so ", "very ", "a lot", "again")
        )
        asking = [at for at, sentence in enumerate(sentences) if _NEW_ASK.search(sentence)]
        if opening["answer"] and not asking:
            return None
        start = asking[0] if opening["answer"] else int(runs_on and 0 not in asking)
        text = " ".join(sentences[start:])
    words = [word for word in _WORD.findall(text.lower().replace("’", "'")) if word not in _FILLER]
    return text if len(words) >= (1 if text.endswith(("?", "？")) else 2) else None


def echo(
    shrunk: str,
    *,
    original: str,
    ask: str,
    distance: int,
    min_saving: float = 0.3,
    min_distance: int = 500,
    max_characters: int = 200,
    may_grow: bool = False,
) -> str:
    """The reminder to append to shrunk output, or "" where none is due.

    `distance` is the tokens from the ask, or its last echo, to the end of this output.
    """
    before, after = text_tokens(original), text_tokens(shrunk)
    if distance < min_distance or after >= before or before - after < min_saving * before:
        return ""
    if (text := substance(ask)) is None:
        return ""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    text = text.translate(str.maketrans('"“”[]', "'''()"))
    if len(text) > max_characters:
        text = text[: max_characters - 1].rstrip() + "…"
    reminder = f"\n\n[Recall: User asked: '{text}']"
    grows = after + text_tokens(reminder) > before or len(shrunk + reminder) > len(original)
    return "" if grows and not may_grow else reminder
