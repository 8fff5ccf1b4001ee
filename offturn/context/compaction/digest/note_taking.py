"""Reads messages and takes a digest's notes on them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from offturn.context.compaction.digest.call_notes import CallNotes
from offturn.context.compaction.digest.notes import Kind, Note, forms
from offturn.context.compaction.summariser import ref_of, speaker
from offturn.context.tokens.sizes import shorten, text_tokens
from offturn.messages import Message, Pairing, readable
from offturn.messages.asks import ask_of, is_from_person
from offturn.messages.prose import SENTENCE_END
from offturn.titles.settings import TitleSettings

GAP = " […] "

# The priorities of a message's abridged form, and of its fullest.
_WORDS = (12.0, 3.0)
_CONCLUSION = (9.0, 4.0)
_ANSWER = (6.0, 3.0)
_REMARK = (3.5, 1.0)
_NOTICE = (3.0, 0.0)

_WORDS_TOKENS = 100
_REPLY_TOKENS = 40


class Noted(NamedTuple):
    """A message, with its place in the history and the id by which it can be fetched."""

    position: int
    id: str
    message: Message


def take_notes(history: Sequence[Noted], settings: TitleSettings, tokens: int) -> Iterator[Note]:
    """Yields the notes on these messages, in forms that suit a digest of about `tokens`."""
    messages = [each.message for each in history]
    pairing, fullest = Pairing(messages), min(1000, max(60, 2 * tokens // 3))
    calls = CallNotes(fullest)
    by_person = [is_from_person(message.raw, settings) for message in messages]
    concluding = _conclusions(messages)
    last_conclusion = max(concluding, default=-1)
    has_worked = False
    for index, (position, id, message) in enumerate(history):
        # What the assistant says after its calls is a finding. Otherwise it is mere conversation.
        has_worked = message.has_results or (has_worked and not by_person[index])
        is_open = index > last_conclusion
        for number, result in enumerate(message.results):
            call, ref = pairing.call_for((index, number)), ref_of(id, message, number)
            yield from calls.take(call, result, ref=ref, position=position, is_open=is_open)
        if text := readable(message.content if message.role != "tool" else ()).strip():
            if by_person[index]:
                kind, priorities = Kind.WORDS, _WORDS
                text = _own_words(text, ask_of(message.raw, settings))
                texts = _abridged(text, min(_WORDS_TOKENS, max(20, tokens // 4))), text
            else:
                kind, priorities = Kind.REPLY, _REMARK
                if message.role != "assistant":
                    kind, priorities = Kind.NOTICE, _NOTICE
                elif index in concluding:
                    priorities = _CONCLUSION if has_worked else _ANSWER
                texts = _abridged(text, _REPLY_TOKENS), _abridged(text, fullest)
            who = "notice" if kind is Kind.NOTICE else speaker(message)
            lines = forms(priorities, (f"{who}: {_indented(each)}" for each in texts))
            yield Note(kind=kind, position=position, ref=id, forms=lines)
        for number, call in enumerate(message.calls):
            if (index, number) not in pairing.answer_to:
                yield from calls.take(call, None, ref=id, position=position, is_open=is_open)


def _conclusions(messages: Sequence[Message]) -> set[int]:
    """Returns the index of each reply that ends a turn, as against a remark between two calls."""
    found = set()
    for index, message in enumerate(messages):
        goes_on = index + 1 < len(messages) and messages[index + 1].role == "assistant"
        if message.role == "assistant" and not message.calls and not goes_on:
            found.add(index)
    return found


def _own_words(text: str, ask: str | None) -> str:
    """Leaves out what a gateway put around the ask, where that is most of the message."""
    return f"{GAP.lstrip()}{ask}" if ask and len(text) > 2 * len(ask) + 200 else text


def _abridged(text: str, tokens: int) -> str:
    """Keeps the first and the last sentences, since a request or a verdict often comes last.

    A text of up to twice `tokens` stays whole, as cutting it would save little.
    """
    if len(text) < 20 * tokens and text_tokens(text) <= 2 * tokens:
        return text
    reach = 10 * tokens
    head = _sentences_within(SENTENCE_END.split(text[:reach])[:-1], tokens // 2 + 10)
    tail = _sentences_within(SENTENCE_END.split(text[-reach:])[:0:-1], tokens // 2 + 10)
    start = " ".join(head)
    if text_tokens(start) < tokens // 4:
        start = shorten(" ".join(text[:reach].split()), tokens // 2).rstrip("…")
    return f"{start}{GAP}{' '.join(reversed(tail))}".rstrip()


def _sentences_within(sentences: Sequence[str], tokens: int) -> list[str]:
    kept = []
    for sentence in filter(None, sentences):
        if (tokens := tokens - text_tokens(sentence)) < 0:
            break
        kept.append(sentence)
    return kept


def _indented(text: str) -> str:
    """Only a note's first line starts at the margin, so that no text can pass for another note."""
    return "\n ".join(line for line in text.splitlines() if line.strip())
