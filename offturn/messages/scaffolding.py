"""Peels off what gateways put in front of a person's words.

Every scan moves forward and every loop is capped, because this runs in intake on any text.
"""

import re
from functools import lru_cache
from itertools import islice

from offturn.messages.carriers import SUMMARY_OPENERS

_COMMAND_TAGS = ("command-message", "command-name", "command-args")
_MACHINE_TAGS = (
    *("local-command-caveat", "local-command-stderr", "local-command-stdout"),
    *("task-notification", "system-reminder", "ide_opened_file", "ide_selection"),
)
_NOTES = (
    *("[Runtime note:", "[System note:", "[SYSTEM]", "[IMPORTANT: Background process "),
    "[System: The active model for this chat has changed to ",
)
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "([^"\n]{1,200})"( skill bundle,)?')
_SKILL_ASK = "The user has provided the following instruction alongside the skill invocation: "
_BUNDLE_ASK = "\nUser instruction: "
_SKILL_ASK_END = re.compile(r"\n\r?\n\[Runtime note:")
_BUNDLE_ASK_END = re.compile(r"\n\r?\n\[(?:Loaded as part of the |Runtime note:)")

# White space and whatever else cannot be seen. Not ESC, which goes with the letters after it.
_BLANK = re.compile(
    r"[\s\x00-\x1a\x7f-\x9f\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb]*"
)
_NOTE_END = re.compile(r"\][^\S\n]*+(?:\n[^\S\n]*+\n|\s*+\Z)")
_QUOTE_END = re.compile(r"\][^\S\n]*+(?:\n|\Z)")
_BRACKET = re.compile(r"\]")
MENTION = re.compile(r"<(?:@[!&]?|#)[0-9A-Z]{1,24}>[,:]?[ \t]*")
# On a line of its own, a name is more often a decorator, such as @dataclass.
_HANDLE = re.compile(r"@(?:\w{0,32}bot[,:]?(?=\s)|\w{1,32}[,:]?(?:[ \t]|\s*+\Z))", re.IGNORECASE)

_MOST_LAYERS = 1000
_MOST_NESTED_COMMANDS = 8


class Scaffolding:
    def __init__(self, tags: tuple[str, ...], prefixes: tuple[str, ...]) -> None:
        names = filter(None, (*_COMMAND_TAGS, *_MACHINE_TAGS, *(t.strip("</> ") for t in tags)))
        self._tag = _tag_pattern("|".join(map(re.escape, names)))
        self._notes = (*_NOTES, *filter(None, map(str.lstrip, prefixes)))

    def peel(self, texts: list[str]) -> str | None:
        """The person's words in these text parts: "" if they wrote none, None if no person did."""
        for _ in range(_MOST_NESTED_COMMANDS):
            commands: dict[str, str] = {}
            said = [words for text in texts if (words := self._peel(text, commands)) is not None]
            if any(said) or not commands:
                return "\n".join(filter(None, said)) if said else None
            message, name, args = (commands.get(tag, "").strip() for tag in _COMMAND_TAGS)
            texts = [f"{name or message} {args}"]
        return None

    def _peel(self, text: str, commands: dict[str, str]) -> str | None:
        at, unclosed = 0, set[str]()
        quoted = addressed = mentioned = False
        for _ in range(_MOST_LAYERS):
            at = _skip_blank(text, at)
            if at == len(text):
                return "" if quoted or addressed or mentioned else None
            if text.startswith(self._notes, at):
                end = _closing(text, at, _NOTE_END) if text[at] == "[" else None
                if end is None:
                    return None
                at = end
            elif text[at] not in "<[@":
                return text[at:]
            elif text.startswith(SUMMARY_OPENERS, at):
                return None
            elif tag := self._tag.match(text, at):
                at = _skip_wrapper(text, tag, commands, unclosed)
            elif skill := _SKILL.match(text, at):
                return _skill_ask(text, skill)
            elif mention := MENTION.match(text, at):
                at, mentioned = mention.end(), True
            elif not addressed and (handle := _HANDLE.match(text, at)):
                at, addressed = handle.end(), True
            elif not quoted and (end := _quote_end(text, at)):
                at, quoted = end, True
            else:
                return text[at:]
        return None


scaffolding = lru_cache(maxsize=256)(Scaffolding)


@lru_cache(maxsize=256)
def _tag_pattern(names: str) -> re.Pattern[str]:
    return re.compile(rf"<(/?)({names})(?:\s[^<>]{{0,500}}?)?(/?)>", re.IGNORECASE | re.ASCII)


def _skip_blank(text: str, at: int) -> int:
    blank = _BLANK.match(text, at)
    return blank.end() if blank else at


def _skip_wrapper(
    text: str, opening: re.Match[str], commands: dict[str, str], unclosed: set[str]
) -> int:
    name = opening[2]
    if opening[1] or opening[3] or name.lower() in unclosed:
        return opening.end()
    depth, closing = 1, None
    for tag in islice(_tag_pattern(re.escape(name)).finditer(text, opening.end()), _MOST_LAYERS):
        if tag[1]:
            depth, closing = depth - 1, tag
        elif not tag[3]:
            depth += 1
        if depth == 0:
            break
    if closing is None:
        unclosed.add(name.lower())
        return opening.end()
    if name.lower() in _COMMAND_TAGS:
        commands.setdefault(name.lower(), text[opening.end() : closing.start()])
    return closing.end()


def _closing(text: str, at: int, ending: re.Pattern[str]) -> int | None:
    """Where the bracket at `at` closes with that ending. What it quotes may hold brackets too."""
    depth = 0
    for end in islice(ending.finditer(text, at), _MOST_LAYERS):
        depth += text.count("[", at, end.end()) - text.count("]", at, end.end())
        at = end.end()
        if depth <= 0:
            return at
    return None


def _quote_end(text: str, at: int) -> int | None:
    if not text.startswith("[Replying to", at):
        return None
    # Gateways cut a quote short, so its own brackets need not pair up.
    line_end = _QUOTE_END.search(text, at)
    paired = _closing(text, at, _BRACKET)
    if paired and (line_end is None or _QUOTE_END.match(text, paired - 1)):
        return paired
    return line_end.end() if line_end else None


def _skill_ask(text: str, skill: re.Match[str]) -> str:
    name = "/" + skill[1].strip().lstrip("/")
    if skill[2]:
        marker, ending, start = _BUNDLE_ASK, _BUNDLE_ASK_END, text.find(_BUNDLE_ASK, skill.end())
    else:
        marker, ending, start = _SKILL_ASK, _SKILL_ASK_END, text.rfind(_SKILL_ASK, skill.end())
    ask = ending.split(text[start + len(marker) :], maxsplit=1)[0].strip() if start >= 0 else ""
    return f"{name} — {ask}" if ask else name
