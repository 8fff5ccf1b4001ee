"""Says what each part of a conversation is to the model, and so what may be taken out of it.

Shrinking, clearing, trimming, the digest and the summary all ask this module. Whatever it does not
name is output, which may be shrunk or cleared. A wrong guess costs a few tokens one way and the
model's orders the other way, so a doubtful text counts as one that must stay.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import islice, pairwise
from typing import Any, NamedTuple

from offturn.messages.carriers import holds_summary
from offturn.messages.message import Message, cached_on_message
from offturn.messages.outcomes import has_failed, was_refused
from offturn.messages.pairing import Pairing
from offturn.messages.parts import Call, Result
from offturn.messages.tool_calls import CallInfo, info_of, name_words


class Kind(Enum):
    INSTRUCTIONS = auto()
    """Stays word for word across every compaction, in its latest version."""
    WORDS = auto()
    """What a person said through a tool or an agent. It stays whole while it fits, as an ask."""
    STATE = auto()
    """A plan or a to-do list. The latest one stays before any output."""


class Passage(NamedTuple):
    """A stretch of a message that is more than output."""

    kind: Kind
    text: str
    subject: str = ""
    """A later passage with the same subject is a newer version of this one."""


_HEAD = 300
"""A text says what it is within this many characters of its start."""
_MOST_BLOCKS = 100
_LONGEST_STUB = 700

_INSTRUCTION_FILE = (
    r"(?:agents?|claude|gemini|qwen|crush|warp|skill|soul|conventions|copilot-instructions"
    r"|[\w-]{1,80}\.instructions)(?:\.local|\.override)?\.md"
    r"|\.(?:cursor|windsurf|cline|roo)rules(?:[/\\][\w.-]{1,80})?|\.goosehints"
    r"|\.(?:cursor|claude|windsurf|roo|continue|kiro|junie|amazonq)[/\\]"
    r"(?:(?:rules|steering)[/\\][\w/\\-]{1,200}|guidelines)\.mdc?"
)
_is_instruction_file = re.compile(rf"(?i)(?:^|[/\\])(?:{_INSTRUCTION_FILE})$").search
_NAMED_FILE = re.compile(
    rf"(?im)^(?:[^\w\n]{{0,8}}(?:contents? of|(?:instructions|context) (?:from|in)|file):? "
    rf"|#{{1,4}} |-{{3,8}} |\[)\W?((?:[^\n]{{0,200}}?[/\\])?(?:{_INSTRUCTION_FILE}))\b"
    rf"( instructions[^\n]{{0,200}})?|^((?:\S{{0,200}}[/\\])?(?:{_INSTRUCTION_FILE})):\s*?$"
)
_LOADED_SKILL = re.compile(
    r"\s*+(?:Base directory for this skill: ([^\n]++)"
    r'|\[\w+: The user has invoked the "([^"\n]++)")'
)
_ELEMENT = re.compile(r"(?m)(?:^|(?<=>))[ \t]*+(<([A-Za-z][\w-]{1,63})( [^<>\n]{0,500})?>)")
_REMINDER = re.compile(r"system[-_]reminder")
# An element with one of these words in a longer name, as in `user_rules`, sets the model up.
_SETUP_WORDS = frozenset(
    {"instructions", "rules", "guidelines", "skill", "skills", "environment", "project"}
    | {"memory", "memories", "persona", "preferences", "agents", "claude"}
)
# A reminder either sets the model up, or reports something that will not matter for long.
_SETS_UP = re.compile(
    r"(?i)instructions|\b(?:claude|agents|gemini)\.?md|\bskills?\b|working directory|# environment"
    r"|deferred tools|agent types|output style|guidelines|\brules\b|from (?:here|now) on"
)
_REPORTS = re.compile(r"\s*+(?:Result of calling|Called the|The user (?:opened|selected)|Note: )")
_INTERJECTION = re.compile(r"(?i)\buser (?:has )?sent (?:a|the) [\w ]{0,12}message")

_ASKING = re.compile(
    r"(?i)ask_?(?:the_?)?(?:user|human|follow)|(?:user|human)_?(?:input|feedback|choice|confirm)"
    r"|(?:prompt|question)_?(?:user|human)|clarif|elicit"
    r"|(?:^|__|\.)(?:ask|ask_?questions?|questions?|questionnaire|human)$"
)
_ANSWERED = re.compile(
    r"(?i)\W{0,3}(?:(?:the )?user(?: has)? (?:answered|responded|replied|selected|chose)"
    r"|user(?:'s)?[ _](?:answer|response|reply|feedback|message)\W|(?:answer|feedback)>)"
)
_POINTS_BACK = re.compile(
    r"(?i)(?:unchanged|not (?:been )?(?:changed|modified)|no changes?) since"
    r"|(?:unchanged|same|identical|duplicate|refer|see)\b[^\n]{0,80}\b(?:earlier|previous|prior"
    r"|last) [\w ]{0,12}(?:read|result|output|call|response)"
    r"|already (?:been )?(?:read|loaded|returned|provided|in (?:your |the )?context)"
    r"|unverändert seit|sin cambios desde|inchangé depuis|не измен\w+ с|未(?:更改|改变|修改)"
    r"|没有变化|変更されていません"
)
_SUMMARIES = (
    "This session is being continued from",
    "Another language model started to solve",
    "The conversation history before this point was compacted",
)
_PLAN_ARGUMENTS = ("todos", "todoList", "todo_list", "plan", "items", "tasks", "task_list", "steps")
_PLAN_DETAILS = frozenset({"activeForm", "priority"})


@cached_on_message
def own_passages(message: Message) -> list[Passage]:
    """Returns the instructions that a program has put in a user message, beside any ask."""
    if message.role != "user":
        return []
    return [passage for text in message.texts for passage in _in_text(text)]


def result_passages(call: Call | None, result: Result) -> list[Passage]:
    """Returns what is more than output in a result: all of it, a reminder at its end, or nothing.

    Only the call can make a result an instruction, since a web page can say anything of itself.
    """
    text = result.text
    if was_refused(result) or _ANSWERED.match(text):
        return [Passage(Kind.WORDS, text)]
    if call is None or result.failed:
        return []
    if asks_person(call.name) and not has_failed(result):
        return [Passage(Kind.WORDS, text)]
    info = info_of(call)
    if (subject := loaded_instructions(info, call)) and text.strip():
        is_text = not (has_failed(result) or points_back(result))
        return [Passage(Kind.INSTRUCTIONS, text, subject)] if is_text else []
    return list(_appended(text, is_read=info.only_reads))


def loaded_instructions(info: CallInfo, call: Call) -> str:
    """Returns the subject of the instructions that a call loads, or "" if it loads none."""
    words = name_words(call.name)
    manages = words & {"list", "search", "find", "create", "manage", "install", "delete", "update"}
    if words & {"skill", "skills", "rules"} and not manages and not info.changes:
        is_loading = words <= {"skill", "skills"} or words & {"view", "use", "load", "activate"}
        if is_loading or words & {"read", "get", "fetch", "invoke", "run", "open", "show"}:
            return " ".join(["skill", *map(str, call.parsed().values())])[:_HEAD]
    reads = [f"{each.path} {each.part}" for each in info.reads if _is_instruction_file(each.path)]
    return " ".join(reads).strip()


def plan_in(call: Call) -> Passage | None:
    """Returns the whole plan or to-do list that a call sets, with one item on each line."""
    name = call.name.lower()
    if not (
        "todo" in name or name_words(call.name) & {"plan", "checklist", "task", "tasks", "list"}
    ):
        return None
    arguments = call.parsed()
    plan = next((arguments[key] for key in _PLAN_ARGUMENTS if arguments.get(key)), None)
    if isinstance(plan, list) and not arguments.get("merge"):
        is_plan = "todo" in name or "plan" in name or all(_has_status(item) for item in plan)
        return Passage(Kind.STATE, "\n".join(map(_item, plan)), name) if is_plan else None
    is_document = isinstance(plan, str) and ("\n" in plan or "todo" in name or "mode" in name)
    return Passage(Kind.STATE, str(plan), name) if is_document else None


def holds_own_summary(message: Message) -> bool:
    """Returns true if a client that compacts by itself sends its summary in this user message."""
    texts = message.texts
    return holds_summary(texts) or any(each.lstrip().startswith(_SUMMARIES) for each in texts)


def asks_person(tool: str) -> bool:
    """Returns true if a tool of this name puts a question to the person and gives their answer."""
    return bool(_ASKING.search(tool))


def person_steps_in(message: Message) -> bool:
    """Returns true if the person has a say here other than in a message of their own.

    They may answer a tool's question, refuse a call, or be quoted in an agent's notice.
    """
    if message.role == "assistant":
        return any(asks_person(call.name) for call in message.calls)
    found = [passage for result in message.results for passage in result_passages(None, result)]
    found += [passage for result in message.results for passage in _appended(result.text)]
    notices = (text[:_HEAD] for text in message.texts)
    return any(each.kind is Kind.WORDS for each in found) or any(
        _INTERJECTION.search(notice) or was_refused(notice) for notice in notices
    )


def points_back(result: Result) -> bool:
    """Returns true if the result only tells the model to look at an earlier one."""
    text = result.text
    return len(text) < _LONGEST_STUB and bool(_POINTS_BACK.search(text, 0, _HEAD))


def notice_subject(message: Message) -> str | None:
    """Returns what a system message reports, if it is a reminder with only a figure or a date.

    Agents send the tokens that are left after every step. Only the last such reminder is true.
    """
    text = message.text.strip()
    is_reminder = message.is_system and len(text) < _HEAD and _REMINDER.match(text, 1)
    return re.sub(r"\d+", "0", text) if is_reminder and len(message.content) <= 1 else None


def exchanges_to_keep(messages: Sequence[Message], *, only_pins: bool = False) -> list[range]:
    """Returns the exchanges that hold a pin or the latest version of some instructions, in order.

    Each is a range of indexes, which takes in every call and result that belongs to the message.
    """
    pairing = Pairing(messages)
    wanted = {index for index, message in enumerate(messages) if message.is_pinned}
    latest: dict[str, int] = {}
    for index, message in enumerate(() if only_pins else messages):
        found = list(own_passages(message))
        for number, result in enumerate(message.results):
            found += result_passages(pairing.call_for((index, number)), result)
        latest.update((each.subject, index) for each in found if each.kind is Kind.INSTRUCTIONS)
    wanted.update(latest.values())
    exchanges = (range(*ends) for ends in pairwise(pairing.boundaries()))
    return [each for each in exchanges if not wanted.isdisjoint(each)]


def must_stay(messages: Sequence[Message]) -> set[int]:
    """Returns the indexes of the messages that a trim keeps, wherever they stand."""
    system = {index for index, message in enumerate(messages) if message.is_system}
    return system.union(*exchanges_to_keep(messages))


def _in_text(text: str) -> Iterator[Passage]:
    if skill := _LOADED_SKILL.match(text):
        yield Passage(Kind.INSTRUCTIONS, text, f"skill {(skill[1] or skill[2]).strip()}")
    elif (file := _NAMED_FILE.match(start := text.lstrip())) and "\n" in start.rstrip():
        # Some agents wrap the file's text in an element, and go on with other things after it.
        element = next(_elements(start), None)
        is_wrapped = element and not start[file.end() : element.start].strip()
        end = element.end if element and is_wrapped else len(start)
        yield Passage(Kind.INSTRUCTIONS, start[:end], _files_named(start[:_HEAD]))
        yield from _in_elements(start[end:])
    else:
        yield from _in_elements(text)


class _Element(NamedTuple):
    name: str
    attributes: str
    inside: str
    start: int
    end: int


def _elements(text: str) -> Iterator[_Element]:
    """Yields the outermost elements that begin a line and are closed."""
    at = 0
    for _ in range(_MOST_BLOCKS):
        if not (tag := _ELEMENT.search(text, at)):
            return
        closing, at = f"</{tag[2]}>", tag.end()
        if (end := text.find(closing, at)) >= 0:
            at = end + len(closing)
            yield _Element(tag[2].lower(), tag[3] or "", text[tag.end() : end], tag.start(1), at)


def _in_elements(text: str) -> Iterator[Passage]:
    for element in _elements(text) if "</" in text else ():
        whole, head = text[element.start : element.end], element.inside[:_HEAD]
        words = re.split("[-_]", element.name)
        if _REMINDER.fullmatch(element.name):
            if _INTERJECTION.search(head):
                yield Passage(Kind.WORDS, whole)
            elif _SETS_UP.search(head) and not _REPORTS.match(head):
                heading = re.match(r"\s*(# Environment)?", head)
                subject = _files_named(element.inside) or (heading and heading[1]) or whole
                yield Passage(Kind.INSTRUCTIONS, whole, subject)
        elif "skill" in words:
            # An agent may load many skills, each in an element of the same name.
            title = element.attributes or head.strip().partition("\n")[0]
            yield Passage(Kind.INSTRUCTIONS, whole, f"skill {title}")
        elif len(words) > 1 and not _SETUP_WORDS.isdisjoint(words):
            yield Passage(Kind.INSTRUCTIONS, whole, element.name + element.attributes)


def _files_named(text: str) -> str:
    return " ".join("".join(each.groups("")) for each in islice(_NAMED_FILE.finditer(text), 20))


def _appended(text: str, *, is_read: bool = False) -> Iterator[Passage]:
    """Yields the reminders that an agent has added to the end of a tool's output.

    They hold what the person wrote meanwhile or, after a file, the instructions for its folder.
    """
    end = len(text.rstrip())
    for _ in range(_MOST_BLOCKS):
        start = text.rfind("<system-reminder>", 0, end)
        if start < 0 or not text.endswith("</system-reminder>", 0, end):
            return
        for passage in _in_elements(text[start:end]):
            if passage.kind is Kind.WORDS or (is_read and _files_named(passage.text)):
                yield passage
        end = len(text[:start].rstrip())


def _has_status(item: Any) -> bool:
    return isinstance(item, dict) and "status" in item


def _item(item: Any) -> str:
    if not isinstance(item, dict):
        return f"- {item}"
    said = [str(value) for key, value in item.items() if key not in {"status", *_PLAN_DETAILS}]
    status = f"[{item['status']}] " if "status" in item else ""
    return f"- {status}{' '.join(' '.join(said).split())}"
