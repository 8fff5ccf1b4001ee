"""User messages in which a gateway that compacts by itself sends a summary and a live ask."""

import re
from dataclasses import dataclass

from offturn.history.messages import is_text, parts, texts
from offturn.jsonio import Json

_PRIOR = "[PRIOR CONTEXT — for reference only; not a new message]"
_PRIOR_END = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"
_END = "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---"
SUMMARY_OPENERS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:", _PRIOR)
_OPENER = re.compile(rf"[\s\ufeff]*+({'|'.join(map(re.escape, SUMMARY_OPENERS))})")


@dataclass(frozen=True)
class Carrier:
    ask: Json
    summary: Json


def holds_summary(own_texts: list[str]) -> bool:
    """Whether a message with these text parts is a carrier, or a summary alone."""
    return bool(own_texts) and (
        _opener(own_texts) is not None or own_texts[-1].rstrip().endswith(_END)
    )


def split_carrier(message: Json) -> Carrier | None:
    """The two halves, each with content of the kind that was sent: a string or blocks."""
    opener = _opener(texts(message)) if message["role"] == "user" else None
    if opener is None:
        return None
    ask: list[Json] = []
    rest = parts(message)
    if opener == _PRIOR:
        before, rest, _ = _split(rest, _PRIOR)
        ask, rest, found = _split([*before, *rest], _PRIOR_END)
        if not found:
            return None
    covered, after, ended = _split(rest, _END, keep=True)
    # A summary is text, so an image is the person's wherever it stands.
    ask += [*(part for part in covered if not is_text(part)), *after]
    summary = [part for part in covered if is_text(part)]
    if not ask or not summary or not (ended or opener == _PRIOR):
        return None
    if not holds_summary([part["text"] for part in summary]):
        summary.append({"type": summary[0]["type"], "text": _END})
    as_string = isinstance(message["content"], str)
    return Carrier(
        ask={**message, "content": _joined(ask) if as_string else ask},
        # Without `meta`: the platform's message id belongs to the ask.
        summary={"role": "user", "content": _joined(summary) if as_string else summary},
    )


def _opener(own_texts: list[str]) -> str | None:
    for text in own_texts:
        if match := _OPENER.match(text):
            return match[1]
        if text and not text.isspace():
            break
    return None


def _split(
    blocks: list[Json], marker: str, *, keep: bool = False
) -> tuple[list[Json], list[Json], bool]:
    """The blocks before and after the first marker, less the line ends that set it off."""
    for index, block in enumerate(blocks):
        if is_text(block) and marker in block["text"]:
            head, _, tail = block["text"].partition(marker)
            head = head + marker if keep else head.rstrip("\r\n")
            # The block's other fields go to one half only: a request may hold few cache marks.
            first = {"type": block["type"], "text": head}
            second = {**block, "text": tail.lstrip("\r\n")}
            return _filled([*blocks[:index], first]), _filled([second, *blocks[index + 1 :]]), True
    return blocks, [], False


def _filled(blocks: list[Json]) -> list[Json]:
    return [
        block for block in blocks if not is_text(block) or block["text"].strip().strip("\ufeff")
    ]


def _joined(blocks: list[Json]) -> str:
    return "\n\n".join(block["text"] for block in blocks)
