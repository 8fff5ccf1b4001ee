"""Reads an ask line by line, and judges how well each line would serve as its title."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice

from offturn.redaction import REDACTED, redact
from offturn.titles.greetings import is_greeting
from offturn.titles.phrases import introduces_subject, is_filler
from offturn.titles.text import clean_title

_MOST_LINES = 150
_FENCED_LINES = 10
_LINE_CHARS = 600

_LINE = re.compile(r"[^\r\n\u2028\u2029]+")
_FENCE = re.compile(r"\s*(?:(`{3,})[^`]*$|(~{3,})[^~]*$|-----BEGIN )")
_BLOCK_MARKUP = re.compile(r"(?:(?:#{1,6}|[-*+•]|\[[ xX]\]|\d{1,2}[.)]) |> ?)+")
_INLINE_MARKUP = re.compile(
    r"(?<![\w*])\*{1,3}([^\s*][^*]*?)(?<! )\*{1,3}(?![\w*])"
    r"|`+([^`]+)`+|!?\[([^\[\]]*)\]\([^()\s]+\)"
)
_ONLY_TAGS = re.compile(r"(?:</?[\w!?][^<>]*> ?)+")
_ELEMENT = re.compile(r"<([\w-]+)>(.+?)(?:</\1>)?")
_URL = re.compile(r"https?://(?:www\.)?")
# The spaces in this pattern count, so it cannot use re.VERBOSE. Its line breaks are taken out.
_CODE = re.compile(
    r"""(?:import [\w.{*"'(]+(?:$|[,;]| as | from |.*[;'"]$)|from [\w.]+ import |package [\w.]+;?$
    |\#(?:include|define|pragma|if|endif|!)|//|/\*|<[?!/]
    |<\w+(?: [^<>]*>|><).*>$|@\w+(?:\(|$)|[})\]]
    |(?:async |export |pub )?(?:def|fn|func|fun|function) [\w.]* ?[(<]|class \w+ ?(?:[(:{]|$)
    |(?:public|private|protected|static) .*[(){]|(?:public|private) (?:class|enum|interface)
    |(?:const|let|var|val|local|int|float) \w+(?:: \S+)? =|return\b|(?:else|try|finally|end):?$
    |case \S+:$|export \w+=|`[^`]+`$|\$ \w
    |(?:if|for|while|with|elif|except)\b.*[(\[=_.].*:$
    |[\w.$()\[\]'"]+(?:, \w+)* ?(?:[-+:]?=|<-)
    |[\w.:$]+\(.*\)$|"[^"]+": |Traceback \(most|File ".*", line|at [\w.$<>]+ ?\(
    |(?:SELECT|FROM|WHERE|INSERT|CREATE|JOIN|GROUP BY|ORDER BY)\b
    |.*(?:[{}]|[\w)\]'"];)$)""".replace("\n    ", "")
)
_SENTENCE = re.compile(r"(?: [^\W\d_]{2,}){6}|\?$|[\u3040-\u9fff]{8}")
_COMMENT = re.compile(r"\s(?://|#|%)")
_IMPORT = re.compile(r"import |from |using |package |#include|#!|#pragma|<[?!]|@")
_POINTS_AHEAD = re.compile(r" (?:this|these|it):", re.IGNORECASE)
_NAMES_DATA = re.compile(r" (?:info|metadata|context)(?: \([^()]*\))?:$", re.IGNORECASE)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")
_LETTERS = re.compile(r"[^\W\d_]{2}")


class Worth(IntEnum):
    """How good a title a line would make. The first line of the highest worth is chosen."""

    NOTHING = 0
    GREETING = 1
    LABEL = 2
    CODE = 3
    FILLER = 4
    """A sentence that could open any ask."""
    PROSE = 5


def judged_lines(ask: str) -> Iterator[tuple[Worth, str]]:
    """Yields lines without markup or credentials: of a long ask, the first ones and the last."""
    previous, after_code = "", False
    for raw, fenced in _lines(ask):
        if not (line := clean_title(raw)):
            continue
        # A label on one line may announce the secret on the next.
        previous, line = line[-40:], redact(f"{previous}\n{line}").rpartition("\n")[2]
        if fenced or _is_code(line) or (after_code and raw.startswith((" ", "\t", "#", "%"))):
            after_code = not fenced
            has_words = _LETTERS.search(line.replace(REDACTED, "")) and not _IMPORT.match(line)
            yield Worth.CODE if has_words else Worth.LABEL, line
        else:
            yield _judge(line)


def _lines(ask: str) -> Iterator[tuple[str, bool]]:
    """Yields each line and whether it is fenced. A long fenced block gives only its first lines."""
    at = 0
    for _ in range(_MOST_LINES):
        if not (found := _LINE.search(ask, at)):
            return
        at, line = found.end(), found[0].lstrip("\ufeff")[:_LINE_CHARS]
        if fence := _FENCE.match(line):
            marks = fence[1] or fence[2]
            end = ask.find(marks or "-----END ", at)
            code = _LINE.finditer(ask, at, max(at, end))
            for inner in islice(code, _FENCED_LINES if marks else 0):
                yield inner[0][:_LINE_CHARS], True
            if end >= 0:
                closing_line = _LINE.match(ask, end)
                at = closing_line.end() if closing_line and not marks else end + len(marks)
            elif not marks:
                return
        else:
            yield line, False
    before, _, last = ask[max(at, len(ask) - _LINE_CHARS) :].rstrip().rpartition("\n")
    if before and "-----BEGIN " not in ask and not before.rstrip().endswith((":", "=")):
        yield last, False


def _is_code(line: str) -> bool:
    if not _CODE.match(line):
        return False
    # "x = 5, so why does the loop never end?" only starts like code.
    return line.startswith(("//", "/*", "`")) or not _SENTENCE.search(_COMMENT.split(line)[0])


def _judge(line: str) -> tuple[Worth, str]:
    if line[0] == "<":
        if _ONLY_TAGS.fullmatch(line):
            return Worth.NOTHING, line
        if element := _ELEMENT.fullmatch(line):
            line = element[2].strip()
    heading = line.startswith(("#", "**"))
    if markup := _BLOCK_MARKUP.match(line):
        line = line[markup.end() :]
    if "*" in line or "`" in line or "](" in line:
        line = _INLINE_MARKUP.sub(lambda match: match[match.lastindex or 0], line).strip()
    if "://" in line:
        line = _URL.sub("", line)
    if is_greeting(line):
        return Worth.GREETING, line
    if not any(map(str.isalnum, line.replace(REDACTED, ""))):
        return Worth.NOTHING, line
    return _worth(line, heading=heading), line


def _worth(line: str, *, heading: bool) -> Worth:
    words = line.count(" ") + 1
    # Without spaces, a "word" may be a whole sentence.
    short = len(line) <= 6 or not _UNSPACED.search(line)
    if words == 1 and short and (heading or "/" in line or not _LETTERS.search(line)):
        return Worth.LABEL
    if line.endswith((":", "：")):
        names_data = words <= 4 and _NAMES_DATA.search(line)
        label = ((words <= 2 and short) or names_data) and not _POINTS_AHEAD.search(line)
        return Worth.FILLER if label or introduces_subject(line) else Worth.PROSE
    if words <= 4 and is_filler(line):
        return Worth.LABEL
    return Worth.FILLER if words == 1 and short and line.isalpha() else Worth.PROSE
