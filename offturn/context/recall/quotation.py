"""How earlier messages are quoted to a model, by recall and by the search tool."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

_TAG = "earlier_messages"
_TAG_IN_TEXT = re.compile(rf"<(?=[\s/]{{0,20}}{_TAG})", re.IGNORECASE)
_NOT_IN_NAME = re.compile(r"[^\w.@'-]+")
_NAME_CHARACTERS = 40
_OTHER_SESSION = "(another chat)"


@dataclass(frozen=True, kw_only=True)
class Quote:
    """A message or a tool result, or one passage of a long one."""

    ref: str
    """The name by which the model can fetch it. This is empty for another session's message."""
    role: str
    speaker: str | None
    at: float | None
    text: str

    @property
    def line(self) -> str:
        """The quote after its ref and its author.

        The text's further lines are indented, so that only our own lines begin at the margin.
        """
        name = _NOT_IN_NAME.sub(" ", self.speaker or "").strip()[:_NAME_CHARACTERS]
        text = "\n  ".join(_TAG_IN_TEXT.sub("&lt;", self.text).splitlines())
        return f"{self.ref or _OTHER_SESSION} {self.role} {name}".rstrip() + f": {text}"

    @property
    def date_line(self) -> str:
        if self.at is None:
            return "Date unknown"
        return f"{datetime.fromtimestamp(self.at, UTC):%a %Y-%m-%d}"


def quotation(introduction: str, quotes: Iterable[Quote]) -> str:
    """Returns the quotes under their dates, between tags that no quoted text can close."""
    lines, date = [f"<{_TAG}>", introduction], ""
    for quote in quotes:
        if quote.date_line != date:
            lines.append(date := quote.date_line)
        lines.append(quote.line)
    return "\n".join([*lines, f"</{_TAG}>"])
