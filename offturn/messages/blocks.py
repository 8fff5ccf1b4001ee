"""Recognises, by their form, the elements and labelled blocks that programs put in user messages.

Mistaking a person's words for a program's costs more than the reverse, since undo and compaction
would pass over them. So a block is a program's for certain only if it says so itself.
"""

import re
from dataclasses import dataclass

_OPENING_TAG = re.compile(r"<([A-Za-z][\w.:-]{0,63})(\s[^<>]{0,500})?(?<!/)>")
_NAME_SEPARATOR = re.compile(r"[_-]")
# A block ends its line, or another element follows it. A person's sentence may run on instead.
_BLOCK_END = re.compile(r"[^\S\n]*+(?:\n|\Z|(?=<))")
# These words in a tag's name say that the element is about the program, not from the person.
_PROGRAM_WORDS = frozenset(
    {"system", "environment", "context", "metadata", "instructions", "reminder", "notification"}
    | {"hook", "ide", "bash", "shell", "stdout", "stderr", "aborted"}
)
# A name that ends in one of these, such as `user_query`, says that the element holds the ask.
_ASK_WORDS = frozenset(
    {"query", "request", "message", "task", "prompt", "question", "input", "feedback", "answer"}
    | {"description", "statement", "problem", "issue", "goal", "objective"}
)
_LABELLED_BLOCK = re.compile(
    # "Sender (untrusted metadata):", and then a fenced block or a paragraph.
    r"[^\n()]{1,60}\((?=[^\n()]{0,40}(?:untrusted|metadata))[^\n()]{1,60}\):[^\S\n]*+\n"
    r"(?:\s*+```.*?\n```|(?!\s*+```).*?(?=\n[^\S\n]*+\n|\Z))"
    # "# AGENTS.md instructions for /srv/shop", and then the file in an element.
    r"|# [\w.]{1,40}\.md instructions(?: for [^\n]++)?\s++<(\w{1,40})>.*?</\1>"
    # Claude Code's caveat, which older versions send with no tag around it.
    r"|Caveat: The messages below were generated [^\n<]*+",
    re.DOTALL | re.IGNORECASE,
)
_POINTS_AT_MARKUP = re.compile(
    r"\b(?:this|that|these|my|above) (?:xml|html|markup|element|tag|component|snippet)", re.I
)
_MOST_NESTED = 1000
_SEARCHED_CHARACTERS = 1000


@dataclass(frozen=True)
class Element:
    """An element whose closing tag begins or ends a line, so that it is no part of a sentence."""

    name: str
    has_attributes: bool
    end: int

    @property
    def may_be_wrapper(self) -> bool:
        """Whether it has a wrapper's form: a name of several words, and no attributes.

        HTML's names, and most in XML files, are one word.
        """
        return len(self._words) > 1 and not self.has_attributes and not self.holds_ask

    @property
    def is_wrapper(self) -> bool:
        """Whether its name also says that a program wrote it, as `environment_context` does."""
        return len(self._words) > 1 and not _PROGRAM_WORDS.isdisjoint(self._words)

    @property
    def holds_ask(self) -> bool:
        return self._words[-1] in _ASK_WORDS and not self.is_wrapper

    @property
    def _words(self) -> list[str]:
        return _NAME_SEPARATOR.split(self.name.lower())


def element_at(text: str, at: int) -> Element | None:
    """Returns the element that starts at this index, if one does."""
    if not (opening := _OPENING_TAG.match(text, at)):
        return None
    name, depth, at = opening[1], 1, opening.end()
    closing = f"</{name}>"
    for _ in range(_MOST_NESTED):
        if (found := text.find(closing, at)) < 0:
            break
        depth += text.count(f"<{name}>", at, found) + text.count(f"<{name} ", at, found) - 1
        at = found + len(closing)
        if depth == 0:
            is_block = text[found - 1] == "\n" or _BLOCK_END.match(text, at)
            return Element(name, bool(opening[2]), at) if is_block else None
    return None


def labelled_block_end(text: str, at: int) -> int | None:
    """Returns where a block ends whose first line says that a program wrote it."""
    block = _LABELLED_BLOCK.match(text, at)
    return block.end() if block else None


def refers_to(words: str, names: set[str]) -> bool:
    """Whether the words ask about elements with these names, which are then the person's own."""
    start = words[:_SEARCHED_CHARACTERS]
    return any(name in start for name in names) or bool(_POINTS_AT_MARKUP.search(start))
