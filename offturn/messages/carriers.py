"""User messages in which a gateway that compacts by itself sends a summary and a live ask."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from offturn.messages.message import Message, new_message
from offturn.messages.parts import Part, Text

_PRIOR = "[PRIOR CONTEXT — for reference only; not a new message]"
_PRIOR_END = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"
_END = "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---"
SUMMARY_OPENERS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:", _PRIOR)
_OPENER = re.compile(rf"[\s\ufeff]*+({'|'.join(map(re.escape, SUMMARY_OPENERS))})")


@dataclass(frozen=True)
class Carrier:
    """The two halves of a message that carries both a gateway's summary and a person's ask."""

    ask: Message
    summary: Message


def holds_summary(own_texts: list[str]) -> bool:
    """Whether a message with these text parts is a carrier, or a summary alone."""
    return bool(own_texts) and (
        _opener(own_texts) is not None or own_texts[-1].rstrip().endswith(_END)
    )


def split_carrier(message: Message) -> Carrier | None:
    """Returns the two halves, each with content of the kind that was sent: a string or blocks."""
    opener = _opener(message.texts) if message.role == "user" else None
    if opener is None:
        return None
    ask: list[Part] = []
    rest = list(message.content)
    if opener == _PRIOR:
        before, rest, _ = _split(rest, _PRIOR)
        ask, rest, found = _split([*before, *rest], _PRIOR_END)
        if not found:
            return None
    covered, after, ended = _split(rest, _END, keep=True)
    # A summary is text, so an image is the person's wherever it stands.
    ask += [*(part for part in covered if not isinstance(part, Text)), *after]
    summary = [part for part in covered if isinstance(part, Text)]
    if not ask or not summary or not (ended or opener == _PRIOR):
        return None
    if not holds_summary([part.text for part in summary]):
        summary.append(summary[0].plain(_END))
    as_string = isinstance(message.raw_content, str)
    return Carrier(
        ask=message.with_content(_joined(ask) if as_string else ask),
        # The summary gets no `meta`, because the platform's message id belongs to the ask.
        summary=new_message("user", _joined(summary) if as_string else summary),
    )


def _opener(own_texts: list[str]) -> str | None:
    for text in own_texts:
        if match := _OPENER.match(text):
            return match[1]
        if text and not text.isspace():
            break
    return None


def _split(
    parts: list[Part], marker: str, *, keep: bool = False
) -> tuple[list[Part], list[Part], bool]:
    """Returns the parts before and after the first marker, less the line ends that set it off."""
    for index, part in enumerate(parts):
        if isinstance(part, Text) and marker in part.text:
            head, _, tail = part.text.partition(marker)
            # The block's other fields go to one half only: a request may hold few cache marks.
            first = part.plain(head + marker if keep else head.rstrip("\r\n"))
            second = part.with_text(tail.lstrip("\r\n"))
            before, after = [*parts[:index], first], [second, *parts[index + 1 :]]
            return _without_blank_text(before), _without_blank_text(after), True
    return parts, [], False


def _without_blank_text(parts: list[Part]) -> list[Part]:
    return [p for p in parts if not isinstance(p, Text) or p.text.strip().strip("\ufeff")]


def _joined(parts: Sequence[Part]) -> str:
    return "\n\n".join(part.text for part in parts if isinstance(part, Text))
