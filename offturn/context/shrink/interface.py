"""Says what a shrinker may do to one output, given its call, and what a shrinker returns."""

from collections.abc import Callable
from dataclasses import dataclass
from posixpath import splitext

from offturn.messages.shell import pipelines
from offturn.messages.tool_calls import CallInfo, is_captured_output

_QUOTING_PROGRAMS = frozenset({"grep", "egrep", "rg", "ag", "awk", "sed"})
_QUOTING_GIT_COMMANDS = frozenset({"show", "cat-file", "grep"})


@dataclass(frozen=True)
class Shrunk:
    """A shorter form of one tool output.

    `lossless` is false when a reader could miss something, and the text then ends with how to
    fetch the original. `points_to` holds the refs of earlier outputs that the text relies on.
    """

    text: str
    kind: str
    lossless: bool
    points_to: tuple[str, ...] = ()


Shrinker = Callable[[str], Shrunk | None]
"""Takes one tool output and returns its shorter form, or None if it is of another kind."""


@dataclass(frozen=True)
class Limits:
    lossless: bool = False
    """Whether everything that a reader could miss must stay."""
    shows_file: bool = False
    """Whether the output holds lines of a file, which the model may edit by quoting them."""
    is_file: bool = False
    """Whether the output is nothing but such a file."""
    is_command: bool = False
    """Whether a shell command printed the output."""


NO_LIMITS = Limits()


def limits_for(call: CallInfo | None, *, lossless: bool) -> Limits:
    if call is None:
        return Limits(lossless)
    editable = any(not is_captured_output(read.path) for read in call.reads)
    reads = editable or (call.only_reads and not call.reads)
    # An editor tool's `view` also lists folders.
    may_be_folder = not call.command and any(not splitext(read.path)[1] for read in call.reads)
    # A tool that we do not know may return nothing but the file that it was given.
    may_be_file = call.may_show_file and not call.command
    return Limits(
        lossless,
        shows_file=reads or call.may_show_file or _quotes_files(call.command),
        is_file=may_be_file or (reads and call.only_reads and not may_be_folder),
        is_command=bool(call.command),
    )


def _quotes_files(command: str) -> bool:
    """Returns true if the command prints lines of files without being a plain read, as grep."""
    for first, *rest in pipelines(command):
        is_quoting = first.program in _QUOTING_PROGRAMS or (
            first.program == "git" and not _QUOTING_GIT_COMMANDS.isdisjoint(first.operands)
        )
        if first.program == "cat":
            is_quoting = any(each.program in _QUOTING_PROGRAMS for each in rest)
        if is_quoting and not any(map(is_captured_output, first.operands)):
            return True
    return False
