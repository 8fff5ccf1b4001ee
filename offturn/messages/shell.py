"""Splits a shell command line into its simple commands. Nothing is expanded or run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_QUOTED = r"""'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\\."""
_TOKEN = re.compile(
    r"(?P<ignored>#[^\n]*+|\\\n|\d?>&[\d-])"
    r"|(?P<redirect>[\d&]?>>?|<<<|<<-?|<)"
    r"|(?P<separator>\|\||&&|\|&?|[;&\n()])"
    rf"""|(?P<word>(?:[^\s'"\\|&;<>()]++|{_QUOTED})++)""",
    re.DOTALL,
)
_QUOTES = re.compile(_QUOTED, re.DOTALL)
_is_prefix = re.compile(r"\w+=.*|sudo|env|time|then|do|else|[{}!]", re.DOTALL).fullmatch


@dataclass
class Command:
    """One program with its arguments, without their quotes."""

    words: list[str] = field(default_factory=list)
    outputs: list[tuple[str, bool]] = field(default_factory=list)
    """The files that its standard output goes to, each with whether it is appended."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2].lower() if self.words else ""

    @property
    def operands(self) -> list[str]:
        """The arguments that are not options."""
        return [word for word in self.words[1:] if word and not word.startswith("-")]


def pipelines(script: str) -> Iterator[list[Command]]:
    """Yields each pipeline of the script, in order, as the commands that `|` joins."""
    pipeline, redirect = [Command()], ""
    for kind, text in _tokens(script + "\n"):
        command = pipeline[-1]
        if kind == "redirect":
            redirect = text
        elif kind == "word":
            if redirect.lstrip("1&") in (">", ">>"):
                command.outputs.append((text, redirect.endswith(">>")))
            elif not redirect and (command.words or not _is_prefix(text)):
                command.words.append(text)
            redirect = ""
        elif text in ("|", "|&"):
            pipeline.append(Command())
        elif kind == "separator" and (command.words or command.outputs):
            yield pipeline
            pipeline = [Command()]


def _tokens(script: str) -> Iterator[tuple[str | None, str]]:
    """Yields each token with its kind. The bodies of here-documents are skipped."""
    at, previous = 0, ""
    delimiters: list[str] = []
    while token := _TOKEN.search(script, at):
        at, text = token.end(), _QUOTES.sub(_unquote, token[0])
        if previous in ("<<", "<<-"):
            delimiters.append(text)
        elif token[0] == "\n":
            for delimiter in delimiters:
                at = _after_line(script, at, delimiter)
            delimiters = []
        previous = token[0]
        yield token.lastgroup, text


def _after_line(script: str, at: int, wanted: str) -> int:
    while (end := script.find("\n", at)) >= 0:
        line, at = script[at:end], end + 1
        if line.strip() == wanted:
            break
    return at


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[0][1:] if quoted[0].startswith("\\") else quoted[0][1:-1]
