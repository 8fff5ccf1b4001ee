"""Tells what a tool call does from its name and arguments: reads or changes files, runs a command.

Agents name their tools differently but their arguments much alike, so the arguments decide
wherever they can. A call that is not understood has no reads, no changes and no command.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from posixpath import join, normpath
from shlex import join as join_words
from typing import Any

from offturn.messages.message import cached_on_message
from offturn.messages.parts import Call
from offturn.messages.shell import Command, pipelines


@dataclass(frozen=True)
class FileRead:
    """A file whose text the call shows."""

    path: str
    part: str = ""
    """Which part, in the call's own terms, such as `limit=50 offset=720`. Empty for all of it."""


@dataclass(frozen=True)
class FileChange:
    """A file that the call edits, writes or deletes."""

    path: str
    whole: bool = False
    """Whether nothing is left of the file's earlier text."""


@dataclass(frozen=True)
class CallInfo:
    """What one tool call does. Paths are as the call gives them, after any `cd` in its command."""

    tool: str
    command: str = ""
    """The shell command, if the call runs one."""
    reads: tuple[FileRead, ...] = ()
    changes: tuple[FileChange, ...] = ()
    only_reads: bool = False
    """Whether the call does nothing but show files. `reads` is empty if it names none."""
    may_show_file: bool = field(default=False, compare=False)
    """Whether its output could be a file's text in a way that `reads` does not account for."""


# Argument names are compared in lower case and without underscores.
_PATHS = ("filepath", "path", "absolutepath", "targetfile", "notebookpath", "filename", "file")
_COMMANDS = ("command", "cmd", "commandline", "commands")
_CODE = ("input", "code", "script", "source", "rawarguments")
_PATH_LISTS = ("paths", "filepaths", "files")
_EDITS = frozenset({"oldstring", "oldstr", "oldtext", "newstring", "newstr", "newtext", "edits"})
_EDITS |= {"diff", "patch", "codeedit", "newsource", "inserttext"}
_CONTENTS = frozenset({"content", "contents", "filetext", "text"})
_is_about_range = re.compile(r"offset|limit|line|range|start|end$|head|tail|page").search
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READING = frozenset({"read", "view", "open", "cat"})
_WRITING = frozenset({"write", "create", "save"})
_EDITING = frozenset({"edit", "replace", "insert", "append", "patch", "update"})

_COMMAND_IN_CODE = re.compile(
    r"""\b(?:cmd|command)["']?\s*+[:=]\s*+("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`)"""
)

_READ_CHARACTERS = 10_000
_URL = re.compile(r"\bhttps?://\S+")
_CAPTURED_OUTPUT = re.compile(
    r"(?i)\.(?:log|out|output|err|jsonl|ndjson)(?:\.\d+)?$"
    r"|(?:^|[/\\_.-])(?:log|out|output)s?\.txt$|(?:^| )/var/log/"
)
_PATH = r"(?<![\w./\\@-])[\w./\\-]{1,200}"
_DATA = "json[c5]?|ipynb|lock|ya?ml|toml|ini|cfg|conf|md|rst|txt|[ct]sv|html?|xml|svg|sql|tfstate"
_SOURCE = "py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|h|cpp|cs|swift|sh|css|vue"
_ANY_FILE = re.compile(rf"{_PATH}\.(?:{_DATA}|{_SOURCE})\b|\b(?:open|read_?[fF]ile\w*)\(")
# A command names source files to run them, so those count only after a program that prints.
_PRINTED_FILE = re.compile(
    rf"{_PATH}\.(?:{_DATA})\b|\b(?:open|read_?[fF]ile\w*)\("
    r"|\b(?:cat|Get-Content) [^\s<>|;&'\")]++|\bxargs (?:-\S+ )*+cat\b"
)

_PATCHED = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+?)\r?$", re.M)
_PRINTERS = frozenset({"cat", "nl", "bat", "less", "more", "get-content"})
_SLICERS = frozenset({"head", "tail", "sed"})
_SILENT = frozenset({"cd", "echo", "printf", "true"})
_is_line_selection = re.compile(r"[\d,$;p +]+|/.*/p").fullmatch


@cached_on_message
def info_of(call: Call) -> CallInfo:
    """Returns what a call does. Many rules ask, so it is worked out once."""
    return describe_call(call.name, call.parsed())


def describe_call(tool: str, arguments: Mapping[str, Any]) -> CallInfo:
    """Returns what a call does, given its tool's name and parsed arguments. It never raises."""
    if isinstance(inner := arguments.get("action") or arguments.get("operation"), Mapping):
        arguments = inner
    named = {key.lower().replace("_", ""): v for key, v in arguments.items() if v is not None}
    if paths := _paths(named):
        return _on_files(tool, paths, named)
    if command := _command(named):
        return _in_shell(tool, command)
    texts = [value for value in named.values() if isinstance(value, str)]
    changes = tuple(each for text in texts for each in _patched(text))
    code = "\n".join(named[key] for key in _CODE if isinstance(named.get(key), str))
    if commands := [_unquoted(found[1]) for found in _COMMAND_IN_CODE.finditer(code)]:
        info = _in_shell(tool, "\n".join(commands))
        return replace(info, changes=info.changes or changes)
    words = name_words(tool)
    return CallInfo(
        tool,
        changes=changes,
        only_reads="file" in words and _is_reading(words),
        may_show_file=not changes and any(_names_file(text, _ANY_FILE) for text in texts),
    )


def holds_file_text(argument: str) -> bool:
    """Returns true if an argument of this name has text that an edit takes out or puts in."""
    return argument.lower().replace("_", "") in _EDITS | _CONTENTS


def is_captured_output(path: str) -> bool:
    """Returns true if a program wrote this file, so that nobody will edit it."""
    return bool(_CAPTURED_OUTPUT.search(path))


def name_words(name: str) -> set[str]:
    """Returns the words of a tool's name, without the prefix that an MCP client gives it."""
    return {word.lower() for word in _NAME_WORD.findall(name.split("__")[-1])}


def _is_reading(words: set[str]) -> bool:
    return bool(words & _READING) or ({"get", "file"} <= words and "info" not in words)


def _paths(named: Mapping[str, Any]) -> list[str]:
    values = [named[key] for key in _PATHS if key in named][:1]
    values += [v for key in _PATH_LISTS if isinstance(named.get(key), list) for v in named[key]]
    values = [each.get("path") if isinstance(each, dict) else each for each in values]
    return [normpath(value) for value in values if isinstance(value, str) and value]


def _on_files(tool: str, paths: list[str], named: Mapping[str, Any]) -> CallInfo:
    # An editor tool takes what it should do as an argument, which then counts instead of its name.
    action = named.get("command") or ("diff" in named and named.get("type"))
    verbs = name_words(action if isinstance(action, str) and action.isidentifier() else tool)
    if verbs & {"directory", "dir", "folder"}:
        return CallInfo(tool)
    if _is_reading(verbs):
        part = " ".join(f"{key}={named[key]}" for key in sorted(named) if _is_about_range(key))
        return CallInfo(tool, reads=tuple(FileRead(path, part) for path in paths), only_reads=True)
    whole = bool(verbs & _WRITING or verbs & {"delete", "remove"})
    if whole or verbs & _EDITING or _EDITS & named.keys() or _CONTENTS & named.keys():
        return CallInfo(tool, changes=tuple(FileChange(path, whole) for path in paths))
    return (
        _in_shell(tool, command)
        if (command := _command(named))
        else CallInfo(tool, may_show_file=_names_file(" ".join(paths), _ANY_FILE))
    )


def _command(named: Mapping[str, Any]) -> str:
    value = next((named[key] for key in _COMMANDS if key in named), "")
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        return value.strip() if isinstance(value, str) else ""
    if "commands" in named:
        return "\n".join(value)
    is_wrapped = len(value) == 3 and value[0].endswith("sh") and value[1] in ("-c", "-lc")
    return str(value[2]).strip() if is_wrapped else join_words(value)


def _patched(text: str) -> Iterator[FileChange]:
    if "*** Begin Patch" in text:
        # In a script the patch is a string literal, whose line breaks are escaped.
        lines = text.replace("\\n", "\n") if "*** Begin Patch\\n" in text else text
        for action, path in _PATCHED.findall(lines):
            yield FileChange(normpath(path), whole=action != "Update File")


def _unquoted(literal: str) -> str:
    """Returns the text of a string literal in JavaScript or Python."""
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], literal[1:-1])


def _names_file(text: str, pattern: re.Pattern[str]) -> bool:
    """Returns true if the text names a file that someone may edit. A web address is none."""
    found = pattern.finditer(_URL.sub("", text[:_READ_CHARACTERS]))
    return any(not is_captured_output(each[0]) for each in found)


def _in_shell(tool: str, command: str) -> CallInfo:
    reads: list[FileRead] = []
    changes = list(_patched(command))
    folder, does_more = "", False
    for pipeline in pipelines(command):
        first = pipeline[0]
        if first.program == "cd" and first.operands:
            folder = join(folder, first.operands[0])[-4096:]
        shown = _shown(pipeline)
        changed = [change for each in pipeline for change in _changed(each)]
        does_more |= not shown and (first.program not in _SILENT or len(pipeline) > 1)
        reads += [replace(each, path=normpath(join(folder, each.path))) for each in shown]
        changes += [replace(each, path=normpath(join(folder, each.path))) for each in changed]
    only_reads = bool(reads) and not does_more and not changes
    may_show_file = not only_reads and _names_file(command, _PRINTED_FILE)
    return CallInfo(tool, command, tuple(reads), tuple(changes), only_reads, may_show_file)


def _shown(pipeline: list[Command]) -> list[FileRead]:
    """Returns the files whose lines a pipeline prints as they are, if it does nothing else."""
    if not all(map(_only_prints, pipeline)) or pipeline[-1].outputs:
        return []
    first = pipeline[0]
    operands = first.operands[first.program == "sed" :]
    paths = dict.fromkeys(word for word in operands if not word.lstrip("+").isdigit())
    slicers = (each for each in pipeline if each.program in _SLICERS)
    part = " | ".join(" ".join(w for w in each.words if w not in paths) for each in slicers)
    return [FileRead(path, part) for path in paths]


def _only_prints(command: Command) -> bool:
    if command.program == "sed":
        return "-n" in command.words and any(map(_is_line_selection, command.operands[:1]))
    return command.program in _PRINTERS | _SLICERS


def _changed(command: Command) -> Iterator[FileChange]:
    files = [FileChange(path, whole=not appends) for path, appends in command.outputs]
    if command.program == "tee":
        files += [FileChange(path, whole="-a" not in command.words) for path in command.operands]
    elif command.program == "sed" and any(w.startswith(("-i", "--in-")) for w in command.words):
        scripts = max(1, command.words.count("-e"))
        files += [FileChange(path) for path in command.operands[scripts:]]
    elif command.program == "rm":
        files += [FileChange(path, whole=True) for path in command.operands]
    return (each for each in files if not each.path.startswith("/dev/"))
