"""Skips the scaffolding of a user message: what a gateway or an agent put before a person's words.

Every scan moves forward and every loop is capped, because this runs in intake on any text.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from offturn.messages.blocks import element_at, labelled_block_end, refers_to
from offturn.messages.carriers import SUMMARY_OPENERS

_COMMAND_TAGS = ("command-message", "command-name", "command-args")
# Unlike other elements, these are skipped even if unclosed, or followed by words on the same line.
_MACHINE_TAGS = (
    *("local-command-caveat", "local-command-stderr", "local-command-stdout"),
    *("task-notification", "system-reminder", "ide_opened_file", "ide_selection"),
)
# Text that opens so is a machine's, to its end or to a closing bracket before a blank line.
_NOTES = (
    *("[Runtime note:", "[System note:", "[SYSTEM]", "[IMPORTANT: Background process "),
    "[System: The active model for this chat has changed to ",
    "This session is being continued from a previous conversation",
    "Base directory for this skill: ",
)
# A notice in brackets is signed by the system, or speaks of the user in the third person.
_NOTICE = re.compile(
    r"\[(?:(?:system|runtime|gateway)(?: \w{1,20}){0,2} ?[:—-]"
    r"|(?:\w{1,20} ){1,4}by (?:the )?user\b)",
    re.IGNORECASE,
)
# Logs that people paste have times in brackets too, but not after a weekday and with a zone.
_TIME_SENT = re.compile(r"\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)? [A-Z][\w+:-]{1,9}\]")
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "([^"\n]{1,200})"( skill bundle,)?')
_SKILL_ASK = "The user has provided the following instruction alongside the skill invocation: "
_BUNDLE_ASK = "\nUser instruction: "
_SKILL_ASK_END = re.compile(r"\n\r?\n\[Runtime note:")
_BUNDLE_ASK_END = re.compile(r"\n\r?\n\[(?:Loaded as part of the |Runtime note:)")

# This matches whatever cannot be seen, except ESC, which belongs with the letters after it.
_BLANK = re.compile(
    r"[\s\x00-\x1a\x7f-\x9f\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb]*"
)
_NOTE_END = re.compile(r"\][^\S\n]*+(?:\n[^\S\n]*+\n|\s*+\Z)")
_QUOTE_END = re.compile(r"\][^\S\n]*+(?:\n|\Z)")
_QUOTATION_START = re.compile(r'\[Replying to[^\n"\]]{0,100}"')
_QUOTATION_END = re.compile(r'"\][^\S\n]*+(?:\n|\Z)')
_BRACKET = re.compile(r"\]")
MENTION = re.compile(r"<(?:@[!&]?|#)[0-9A-Z]{1,24}>[,:]?[ \t]*")
# On a line of its own, a name is more often a decorator, such as @dataclass.
_HANDLE = re.compile(r"@(?:\w{0,32}bot[,:]?(?=\s)|\w{1,32}[,:]?(?:[ \t]|\s*+\Z))", re.IGNORECASE)

_MOST_LAYERS = 1000
_MOST_NESTED_COMMANDS = 8


@dataclass
class _Reading:
    """What one pass over a message's text parts has found."""

    skips_doubtful: bool
    """Whether to skip elements that have a wrapper's form, but that a person may have written."""
    doubtful_names: set[str] = field(default_factory=set)
    commands: dict[str, str] = field(default_factory=dict)


class Scaffolding:
    """Reads messages by the built-in rules, and by one session's own tags and prefixes."""

    def __init__(self, tags: tuple[str, ...], prefixes: tuple[str, ...]) -> None:
        names = filter(None, (*_COMMAND_TAGS, *_MACHINE_TAGS, *(t.strip("</> ") for t in tags)))
        self._tag = _tag_pattern("|".join(map(re.escape, names)))
        self._notes = (*_NOTES, *filter(None, map(str.lstrip, prefixes)))

    def persons_words(self, texts: list[str]) -> str | None:
        """Returns the person's words: "" if they wrote none, None if no person did."""
        reading = _Reading(skips_doubtful=True)
        words = self._read_parts(texts, reading)
        # A doubtful element is the person's if it is all that they sent, or their subject.
        if reading.doubtful_names and (not words or refers_to(words, reading.doubtful_names)):
            return self._read_parts(texts, _Reading(skips_doubtful=False))
        return words

    def _read_parts(self, texts: list[str], reading: _Reading) -> str | None:
        for _ in range(_MOST_NESTED_COMMANDS):
            said = [words for text in texts if (words := self._read(text, reading)) is not None]
            if any(said) or not reading.commands:
                return "\n".join(filter(None, said)) if said else None
            message, name, args = (reading.commands.pop(tag, "").strip() for tag in _COMMAND_TAGS)
            texts = [f"{name or message} {args}"]
        return None

    def _read(self, text: str, reading: _Reading) -> str | None:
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
                if not (end := labelled_block_end(text, at)):
                    return text[at:]
                at = end
            elif text.startswith(SUMMARY_OPENERS, at):
                return None
            elif tag := self._tag.match(text, at):
                at = _skip_wrapper(text, tag, reading.commands, unclosed)
            elif skill := _SKILL.match(text, at):
                return _skill_ask(text, skill)
            elif mention := MENTION.match(text, at):
                at, mentioned = mention.end(), True
            elif not addressed and (handle := _HANDLE.match(text, at)):
                at, addressed = handle.end(), True
            elif not quoted and (end := _quote_end(text, at)):
                at, quoted = end, True
            elif end := _notice_end(text, at) or _unlisted_wrapper_end(text, at, reading):
                at = end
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
    """Returns where the element ends, or only its tag if it is never closed."""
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


def _unlisted_wrapper_end(text: str, at: int, reading: _Reading) -> int | None:
    if (element := element_at(text, at)) is None:
        return None
    if not element.is_wrapper:
        if not (reading.skips_doubtful and element.may_be_wrapper):
            return None
        reading.doubtful_names.add(element.name)
    return element.end


def _notice_end(text: str, at: int) -> int | None:
    if time := _TIME_SENT.match(text, at):
        return time.end()
    if not _NOTICE.match(text, at):
        return None
    # "[System: Windows 11] My Wi-Fi drops" is a person's, since the line goes on.
    end = _closing(text, at, _BRACKET)
    return end if end and _QUOTE_END.match(text, end - 1) else None


def _closing(text: str, at: int, ending: re.Pattern[str]) -> int | None:
    """Returns where the bracket at `at` closes with that ending, past any brackets inside it."""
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
    # Gateways cut a quote short, so its own brackets need not pair up. Quotation marks are surer.
    paired = _closing(text, at, _BRACKET)
    if start := _QUOTATION_START.match(text, at):
        if paired and text[paired - 2] == '"':
            return paired
        if end := _QUOTATION_END.search(text, start.end()):
            return end.end()
    line_end = _QUOTE_END.search(text, at)
    if paired and (line_end is None or _QUOTE_END.match(text, paired - 1)):
        return paired
    return line_end.end() if line_end else None


def _skill_ask(text: str, skill: re.Match[str]) -> str:
    """Returns the command and the instruction that the person typed, without the skill's text."""
    name = "/" + skill[1].strip().lstrip("/")
    if skill[2]:
        marker, ending, start = _BUNDLE_ASK, _BUNDLE_ASK_END, text.find(_BUNDLE_ASK, skill.end())
    else:
        marker, ending, start = _SKILL_ASK, _SKILL_ASK_END, text.rfind(_SKILL_ASK, skill.end())
    ask = ending.split(text[start + len(marker) :], maxsplit=1)[0].strip() if start >= 0 else ""
    return f"{name} — {ask}" if ask else name
