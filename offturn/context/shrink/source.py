"""Shortens what frames source code in a tool's output. The code's own lines stay exact."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

# `cat -n` and the viewers that imitate it pad the number to six columns.
_GUTTER = re.compile(r"\n(?=[ \d]{5}\d[\t →]) *(\d+)(?=[\t →])")
_MIN_NUMBERED = 5

_PATH = r"[\w.@~/\\+-]{1,300}+"
# tsc and MSBuild put the line and column in parentheses.
_HIT = re.compile(rf"({_PATH})(?:(\(\d+,\d+\):)|:(?!:)(\d+:)?)")
_has_extension = re.compile(r"\.[A-Za-z]\w*$").search
_NUMBERED = re.compile(r":\d+:|-\d+-")
_MIN_HITS = 4

_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_FILE_HEADER = re.compile(
    r"^diff --git a/(?P<path>[^\r\n]{1,500}) b/(?P=path)"
    r"(?P<modes>(?:\r?\n(?:new|deleted|old) (?:file )?mode \d+)*)"
    r"\r?\nindex [\da-f]+\.\.[\da-f]+(?: \d+)?"
    r"(?:\r?\n--- (?:a/(?P=path)|/dev/null)\t?\r?\n\+\+\+ (?:b/(?P=path)|/dev/null)\t?)?(?=\r?$)",
    re.MULTILINE,
)
_MODIFIER = "export|default|pub(?:\\(\\w+\\))?|public|private|protected|static|async|abstract|final"
_DEFINED = re.compile(
    rf"^[ \t]*+(?:\d++[\t:→|])?[ \t]*+(?:(?:(?:{_MODIFIER}) )*+"
    r"(?:def|class|func(?: \([^()\n]*+\))?|function|fn|fun|struct|interface|trait|enum) (\w++)"
    rf"|(?:(?:{_MODIFIER}) )++(?:[\w<>\[\]]++ )?(\w++)(?:\(| =))",
    re.MULTILINE,
)


def defined_names(source: str) -> list[str]:
    """Returns the public classes, functions and methods that source code defines, in order."""
    names = (keyworded or modified for keyworded, modified in _DEFINED.findall(source))
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def unpad_line_numbers(text: str) -> str:
    numbers = [int(number) for number in _GUTTER.findall("\n" + text)]
    in_sequence = sum(after == before + 1 for before, after in pairwise(numbers)) + 1
    if in_sequence < max(_MIN_NUMBERED, text.count("\n") / 2):
        return text
    return _GUTTER.sub(r"\n\1", "\n" + text)[1:]


def group_search_hits(text: str) -> str:
    """Names a file once, above its hits, as ripgrep does in a terminal."""
    lines = text.split("\n")
    if not any(map(_file_of_hit, lines[:20])):
        return text
    files = _files(lines)
    if sum(map(bool, files)) < max(_MIN_HITS, 0.6 * len(lines)):
        return text
    out: list[str] = []
    for path, run in groupby(zip(files, lines, strict=True), key=lambda pair: pair[0]):
        hits = [line for _, line in run]
        if path and len(hits) > 1:
            out += [f"{path}:", *(_without(path, hit) for hit in hits), ""]
        else:
            out += hits
    return "\n".join(out)


def _file_of_hit(line: str) -> str:
    hit = _HIT.match(line)
    if not hit:
        return ""
    # Any one sign is also found in code: `name.o: name.c` in a Makefile, `//go:embed` in Go.
    signs = (hit[2] or hit[3], "/" in hit[1], _has_extension(hit[1]))
    return hit[1] if sum(map(bool, signs)) >= 2 else ""


def _files(lines: list[str]) -> list[str]:
    """Finds the file of each line. A context line (`path-12-text`) takes it from its hit."""
    files = [_file_of_hit(line) for line in lines]
    for order in (range(len(lines)), reversed(range(len(lines)))):
        path = ""
        for at in order:
            if path and lines[at].startswith(f"{path}-") and not files[at]:
                files[at] = path
            path = files[at]
    for at in range(1, len(lines) - 1):
        if lines[at].rstrip() == "--" and files[at - 1] == files[at + 1]:
            files[at] = files[at - 1]
    return files


def _without(path: str, hit: str) -> str:
    # The separator stays where no line number follows, so that an empty match is still a line.
    rest = hit.removeprefix(path)
    return rest[1:] if _NUMBERED.match(rest) else rest


def shorten_diff_headers(text: str) -> str:
    if "diff --git " not in text:
        return text
    return _FILE_HEADER.sub(r"diff \g<path>\g<modes>", text)


def around_hunks(text: str) -> Iterator[tuple[str, bool]]:
    """Splits the text into stretches of whole lines, each with whether it is a diff's hunk."""
    if "@@ -" not in text:
        yield text, False
        return
    old = new = 0

    def in_hunk(line: str) -> bool:
        nonlocal old, new
        if header := _HUNK.match(line):
            old, new = int(header[1] or 1), int(header[2] or 1)
        elif (old > 0 or new > 0) and line[:1] in " +-\\\r":
            old -= line[:1] not in ("+", "\\")
            new -= line[:1] not in ("-", "\\")
        else:
            old = new = 0
            return False
        return True

    for is_hunk, lines in groupby(text.split("\n"), key=in_hunk):
        yield "\n".join(lines), is_hunk
