"""Reads messages and takes a digest's notes on them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from offturn.context.compaction.digest.call_notes import CallNotes, spelled
from offturn.context.compaction.digest.notes import (
    ABRIDGED_WORDS,
    Form,
    Kind,
    Note,
    Notes,
    forms,
    subject_of,
)
from offturn.context.compaction.summariser import ref_of, speaker
from offturn.context.tokens.sizes import shorten, text_tokens
from offturn.messages import Call, Message, Pairing, kinds, lasting, readable
from offturn.messages.asks import ask_of, is_from_person
from offturn.messages.lasting import Weight
from offturn.messages.prose import SENTENCE_END
from offturn.titles.settings import TitleSettings

_GAP = " […] "

# These are the priorities of a message's forms, from the shortest to the fullest.
_WORDS = (ABRIDGED_WORDS + 1, ABRIDGED_WORDS, 3.0)
_DECISION = 18.0
_CONCLUSION = (10.0, 4.0)
_LAST_CONCLUSION = (16.0, 8.0)
"""The latest ask may only say "yes, do that"."""
_OPEN_FINDING = (12.0, 3.5)
_FINDING = (7.5, 2.0)
_ANSWER = (6.0, 3.0)
_ANNOUNCEMENT = (3.5, 1.0)
_SUMMARY = (23.0, 17.0)
_NOTICE = (3.0, 0.0)

_WORDS_TOKENS = 100
_REPLY_TOKENS = 40
_LASTING_TOKENS = 200
_DECISION_TOKENS = 90
_ANNOUNCEMENT_TOKENS = 15
"""A shorter remark between two calls only announces the next, as one with a colon does."""
_COMPARED_NOTES = 200
_SHARED_STEMS = 0.25


class Noted(NamedTuple):
    """A message, with its place in the history and the id by which it can be fetched."""

    position: int
    id: str
    message: Message


def take_notes(
    history: Sequence[Noted], earlier: Notes, settings: TitleSettings, tokens: int
) -> Notes:
    """Returns the `earlier` notes with those on `history`, in forms for a digest of `tokens`."""
    return earlier.followed_by(_NoteTaker(earlier, settings, tokens).take(history))


class _NoteTaker:
    def __init__(self, earlier: Notes, settings: TitleSettings, tokens: int) -> None:
        self._settings = settings
        self._fullest = min(1000, max(60, 2 * tokens // 3))
        self._words_tokens = min(_WORDS_TOKENS, max(20, tokens // 4))
        self._calls = CallNotes(self._fullest)
        self._standing: list[tuple[set[str], int]] = []
        """The stems and weight of each statement that a digest keeps, and so must keep true."""
        for note in earlier.kept:
            if note.kind is Kind.WORDS:
                self._remember(note.forms[0].text.partition(": ")[2], note.weight)

    def take(self, history: Sequence[Noted]) -> Iterator[Note]:
        pairing = Pairing(each.message for each in history)
        concluding = _conclusions(pairing.messages)
        last_conclusion = max(concluding, default=-1)
        has_worked = False
        for index, (position, id, message) in enumerate(history):
            by_person = is_from_person(message, self._settings)
            has_worked = message.has_results or (has_worked and not by_person)
            is_open = index > last_conclusion
            for number, result in enumerate(message.results):
                call, ref = pairing.call_for((index, number)), ref_of(id, message, number)
                passages = kinds.result_passages(call, result)
                yield from self._on_passages(passages, position, ref, call)
                yield from self._calls.take(
                    call, result, passages, ref=ref, position=position, is_open=is_open
                )
            if message.role == "user":
                reply = pairing.messages[index + 1].text if index + 1 in concluding else None
                yield from self._on_user_message(history[index], reply, by_person=by_person)
            elif message.role == "assistant" and (text := readable(message.content).strip()):
                if index == last_conclusion:
                    priorities = _LAST_CONCLUSION
                elif index in concluding:
                    priorities = _CONCLUSION if has_worked else _ANSWER
                else:
                    priorities = _OPEN_FINDING if is_open else _FINDING
                is_remark = index not in concluding
                yield self._on_reply(
                    history[index],
                    text,
                    priorities,
                    is_remark=is_remark,
                    at_work=has_worked or is_remark,
                )
            for number, call in enumerate(message.calls):
                if (index, number) not in pairing.answer_to:
                    yield from self._calls.take(
                        call, None, (), ref=id, position=position, is_open=is_open
                    )

    def _on_passages(
        self, passages: Iterable[kinds.Passage], position: int, ref: str, call: Call | None
    ) -> Iterator[Note]:
        """Notes each passage under the name of its call, so that it cannot pass for an ask."""
        for passage in passages:
            if passage.kind is kinds.Kind.WORDS:
                label = f"{spelled(call, _REPLY_TOKENS)} → " if call else "notice: "
                yield self._on_words(position, ref, label, passage.text, least=Weight.DETAIL)
                continue
            source = f"From {spelled(call, _REPLY_TOKENS)}" if call else "From the application"
            short = _abridged(passage.text, _WORDS_TOKENS, self._lasting_in(passage.text)[0])
            texts = (f"{source}:\n{each}\n[End of {ref}]" for each in (short, passage.text))
            yield Note(
                kind=Kind.INSTRUCTIONS,
                position=position,
                ref=ref,
                forms=forms((0, 0), texts),
                subject=subject_of(passage.subject),
            )

    def _on_user_message(
        self, noted: Noted, reply: str | None, *, by_person: bool
    ) -> Iterator[Note]:
        """`reply` is the answer to the message, if that came with no call."""
        position, id, message = noted
        passages, text = kinds.own_passages(message), readable(message.content)
        yield from self._on_passages(passages, position, id, None)
        for passage in passages:
            text = text.replace(passage.text, "", 1)
        text, ask = text.strip(), ask_of(message, self._settings)
        # A summary is all that is left of what came before it, unless it passes for the ask.
        is_summary = kinds.holds_own_summary(message) and ask != text
        if is_summary or (text and not by_person):
            shortest = self._fullest // 2 if is_summary else _REPLY_TOKENS
            texts = _abridged(text, shortest), _abridged(text, self._fullest)
            lines = _labelled(_SUMMARY if is_summary else _NOTICE, "notice: ", texts)
            yield Note(kind=Kind.NOTICE, position=position, ref=id, forms=lines)
        if by_person:
            words = _own_words(text, ask)
            least = Weight.NOTED if reply and lasting.is_only_noted(words, reply) else Weight.NONE
            yield self._on_words(position, id, f"{speaker(message)}: ", words, least)

    def _on_words(
        self, position: int, ref: str, label: str, text: str, least: Weight = Weight.NONE
    ) -> Note:
        """Notes a person's words. The shortest form is their lasting sentences, if any."""
        kept, weight = self._lasting_in(text)
        abridged = _abridged(text, self._words_tokens, kept)
        shortest = _quoted(text, kept) if kept else abridged
        self._remember(shortest, weight)
        lines = _labelled(_WORDS, label, (shortest, abridged, text))
        weight = max(weight, least)
        return Note(kind=Kind.WORDS, position=position, ref=ref, forms=lines, weight=weight)

    def _on_reply(
        self,
        noted: Noted,
        text: str,
        priorities: Sequence[float],
        *,
        is_remark: bool,
        at_work: bool,
    ) -> Note:
        """Notes a reply. A remark stands between two calls, and one not `at_work` is only talk."""
        kind, subject, label = Kind.REPLY, "", f"{speaker(noted.message)}: "
        decided = _decisions(text) if at_work else []
        texts = [_abridged(text, _REPLY_TOKENS, decided), _abridged(text, self._fullest, decided)]
        if decided:
            kind, priorities = Kind.DECISION, (_DECISION, *priorities)
            texts.insert(0, _quoted(text, decided))
        elif is_remark and text_tokens(text) < _ANNOUNCEMENT_TOKENS * (1 + text.endswith(":")):
            priorities = _ANNOUNCEMENT
        if is_remark:
            # Of a remark that comes again and again with other numbers, the last one is enough.
            subject = subject_of(re.sub(r"\d+", "", text))
        lines = _labelled(priorities, label, texts)
        return Note(kind=kind, position=noted.position, ref=noted.id, forms=lines, subject=subject)

    def _lasting_in(self, text: str) -> tuple[list[str], int]:
        """Returns the text's heaviest lasting sentences, and the greatest weight among them."""
        weights = {each: self._weight(each) for each in lasting.sentences(text)}
        heaviest = sorted(filter(weights.get, weights), key=weights.__getitem__, reverse=True)
        kept = _sentences_within(heaviest, _LASTING_TOKENS)
        return kept, weights[kept[0]] if kept else 0

    def _weight(self, sentence: str) -> int:
        """Weighs a sentence. One that changes a kept statement weighs as much, so both stay."""
        weights: list[int] = [lasting.weight_of(sentence)]
        if lasting.withdraws_order(sentence):
            weights += [min(weight, Weight.ORDER) for _, weight in self._standing]
        if lasting.may_change(sentence) and (own := lasting.stems(sentence)):
            weights += [
                weight
                for stems, weight in self._standing[-_COMPARED_NOTES:]
                if len(own & stems) >= max(1, _SHARED_STEMS * min(len(own), len(stems)))
            ]
        return max(weights)

    def _remember(self, statement: str, weight: int) -> None:
        """Records a statement that digests keep: a lasting one, or one of the two opening asks."""
        if weight or len(self._standing) < 2:
            self._standing.append((lasting.stems(statement), weight or Weight.DETAIL))


def _conclusions(messages: Sequence[Message]) -> set[int]:
    """Returns the index of each reply that ends a turn, as against a remark between two calls."""
    found = set()
    for index, message in enumerate(messages):
        goes_on = index + 1 < len(messages) and messages[index + 1].role == "assistant"
        if message.role == "assistant" and not message.calls and not goes_on:
            found.add(index)
    return found


def _decisions(text: str) -> list[str]:
    """Returns the sentences that state a decision, each with the next, which often says why."""
    said, wanted = list(lasting.sentences(text)), list[str]()
    for index, sentence in enumerate(said):
        if lasting.is_decision(sentence):
            wanted += said[index : index + 2]
    return _sentences_within(list(dict.fromkeys(wanted)), _DECISION_TOKENS) or wanted[:1]


def _own_words(text: str, ask: str | None) -> str:
    """Leaves out what a gateway put around the ask, where that is most of the message."""
    if ask and (not 0 < len(text) <= 2 * len(ask) + 200 or text.startswith("<command-")):
        return f"{_GAP.lstrip()}{ask}"
    return text


def _abridged(text: str, tokens: int, also: Sequence[str] = ()) -> str:
    """Keeps the first and the last sentences, since a request or a verdict often comes last.

    The sentences in `also` stay too. A text of up to twice `tokens` stays whole, as cutting it
    would save little.
    """
    if len(text) < 20 * tokens and text_tokens(text) <= 2 * tokens:
        return text
    reach = 10 * tokens
    head = _sentences_within(SENTENCE_END.split(text[:reach])[:-1], tokens // 2 + 10)
    tail = _sentences_within(SENTENCE_END.split(text[-reach:])[:0:-1], tokens // 2 + 10)
    start = " ".join(head)
    if text_tokens(start) < tokens // 4:
        start = shorten(" ".join(text[:reach].split()), tokens // 2).rstrip("…")
    middle = [each for each in sorted(also, key=text.find) if each not in (*head, *tail)]
    return _GAP.join([start, *middle, " ".join(reversed(tail))]).rstrip()


def _quoted(text: str, sentences: Sequence[str]) -> str:
    """Returns these sentences of the text in their order, with a mark for each gap."""
    parts, at = [], 0
    for sentence in sorted(sentences, key=text.find):
        start = text.find(sentence)
        parts += [_GAP if text[at:start].strip() else " ", sentence]
        at = start + len(sentence)
    quoted = "".join([*parts, _GAP * bool(text[at:].strip())]).strip()
    return quoted if len(quoted) < 0.8 * len(text) else text


def _sentences_within(sentences: Sequence[str], tokens: int) -> list[str]:
    kept = []
    for sentence in filter(None, sentences):
        if (tokens := tokens - text_tokens(sentence)) < 0:
            break
        kept.append(sentence)
    return kept


def _labelled(priorities: Sequence[float], label: str, texts: Iterable[str]) -> list[Form]:
    """Labels each form and indents its later lines, so that no text can pass for another note."""
    indented = ("\n ".join(line for line in each.splitlines() if line.strip()) for each in texts)
    return forms(priorities, (label + each for each in indented))
