"""Turns a web page into its text, with headings, lists, table rows, links and fields marked."""

import re
from html.parser import HTMLParser

from offturn.context.shrink.interface import Shrunk

_START = re.compile(r"(?i)^(?:<\?xml[^>]*+>\s*+)?<(?:!doctype html|html[\s>])", re.MULTILINE)
_MAX_PREAMBLE = 3000
# A command, its progress meter or response headers may come first. Source code may not.
_may_precede = re.compile(r"$|HTTP/|\$ |[\w -]++:|[\d\s%]").match
_MIN_PAGE = 4000  # Whoever fetches a smaller page may well be after its markup.
_MIN_TEXT = 200  # With less, the page's content is in its scripts.

_HIDDEN = frozenset({"script", "style", "svg", "template"})
_INLINE = frozenset(
    {"a", "abbr", "b", "cite", "code", "em", "font", "i", "kbd", "mark", "q", "samp", "small"}
    | {"span", "strong", "time", "tt", "u", "var", "wbr", "img", "input", "td", "th"}
)
_MARKS = {
    **{f"h{level}": ("\n" + "#" * level + " ", "\n") for level in range(1, 7)},
    **dict.fromkeys(("td", "th"), (" | ", "")),
    # Without a mark, an old price would read as the present one, and 10³ as 103.
    **dict.fromkeys(("del", "s", "strike"), ("~~", "~~")),
    "sup": ("^", ""),
    "sub": ("_", ""),
    "li": ("\n- ", "\n"),
}
_FIELD_ATTRIBUTES = ("type", "name", "value", "checked", "action", "method")
_BARE_BULLET = re.compile(r"\n- \s++")
_SPACE = re.compile(r"\s+")


def shrink_html(text: str) -> Shrunk | None:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").lstrip()
    start = _START.search(text, 0, _MAX_PREAMBLE)
    if not start or len(text) < _MIN_PAGE:
        return None
    preamble = text[: start.start()]
    if not all(map(_may_precede, preamble.split("\n"))):
        return None
    page = _Page()
    # Closing the parser would take quadratic time on a tag that never ends.
    page.feed(text[start.start() :] + "<p>")
    shown = page.text()
    if len(shown) < _MIN_TEXT or len(shown) > 0.7 * len(text):
        return None
    note = "[Left out: the page's markup, scripts and styles]"
    return Shrunk(f"{preamble}{shown}\n{note}", "html", lossless=False)


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[str] = []
        self._parts: list[str] = []
        self._hidden_by = ""
        self._link = ""
        self._in_pre = False

    def text(self) -> str:
        self._end_block()
        return "\n".join(self._blocks)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if self._hidden_by:
            return
        if tag in _HIDDEN and given.get("type") != "application/ld+json":
            self._hidden_by = tag
        elif tag == "pre":
            self._end_block()
            self._in_pre = True
        elif tag == "a" and not given.get("href", "#").startswith(("#", "javascript:", "data:")):
            self._link = "" if self._in_pre else given["href"]
            self._parts.append("[" if self._link else "")
        elif tag == "img" and given.get("alt"):
            self._parts.append(f"[image: {given['alt']}]")
        elif tag in ("form", "input", "select", "textarea"):
            names = (name for name in _FIELD_ATTRIBUTES if name in given)
            shown = (f"{name}={given[name]}".removesuffix("=") for name in names)
            self._parts.append(f" <{' '.join([tag, *shown])}> ")
        else:
            self._mark(tag, 0)

    def handle_endtag(self, tag: str) -> None:
        if self._hidden_by:
            self._hidden_by = "" if tag == self._hidden_by else self._hidden_by
        elif tag == "pre":
            self._end_block()
            self._in_pre = False
        elif tag == "a" and self._link:
            self._parts.append(f"]({self._link})")
            self._link = ""
        else:
            self._mark(tag, 1)

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            self._parts.append(data if self._in_pre else _SPACE.sub(" ", data))

    def _mark(self, tag: str, side: int) -> None:
        mark = _MARKS[tag][side] if tag in _MARKS else "" if tag in _INLINE else "\n"
        self._parts.append(mark.replace("\n", " ") if self._link else mark)

    def _end_block(self) -> None:
        text, self._parts = "".join(self._parts), []
        if self._in_pre:
            self._blocks += ["```", text.strip("\n"), "```"]
        else:
            lines = _BARE_BULLET.sub("\n- ", text).split("\n")
            self._blocks += filter(None, (" ".join(line.split()) for line in lines))
