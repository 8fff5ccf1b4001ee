"""Installs and builds, without the lines that only say that work is going on.

A line goes only if the output bears the sign of a tool and the whole line is one of that tool's
progress lines. Other programs say "Collecting" and "Downloading" too.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from offturn.context.shrink.lines import drop_lines


@dataclass(frozen=True)
class _Tool:
    """`sign` starts a line that only this tool prints, and `progress` matches whole lines."""

    name: str
    sign: re.Pattern[str]
    progress: re.Pattern[str]


def _tool(name: str, sign: str, progress: str) -> _Tool:
    return _Tool(name, re.compile(rf"\n(?:{sign})"), re.compile(rf" *+(?:{progress}) *"))


_SIZE = r"[\d.,]+ ?(?:[kKMG]?i?B|bytes)"
_PACKAGE = r"[A-Za-z\d][\w.-]*+"
_MAVEN = _tool(
    "Maven",
    r"\[INFO\] (?:Scanning for projects|BUILD (?:SUCCESS|FAILURE))",
    rf"(?:\[INFO\] )?Download(?:ing|ed) from [\w.-]+: \S+(?: \({_SIZE}(?: at {_SIZE}/s)?\))?"
    r"|Progress \(\d+\): [\d./ |kMB]+|\[INFO\](?: -{20,})?|\[INFO\] Running [\w.$]+"
    r"|\[INFO\] Tests run: \d+, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: [\w .,$-]+",
)
_TOOLS = (
    _tool(
        "pip",
        rf"Successfully installed {_PACKAGE}(?<=\w)(?: {_PACKAGE})*+(?:\n|\Z)",
        rf"Collecting {_PACKAGE}(?:\[[\w,.-]+\])?(?:[<>=!~][^ ]+)?(?: \(from .*\))?"
        rf"|(?:Downloading|Using cached) \S+\.(?:whl|tar\.gz|zip|metadata)(?: \({_SIZE}\))?"
        rf"|[━╸╺]+ [\d.]+/{_SIZE} [\w.?/: -]*|Created wheel for {_PACKAGE}: filename=.*"
        r"|Stored in directory: \S+/wheels/\S+"
        r"|(?:Building wheels for|Installing) collected packages: [\w., -]+"
        r"|(?:Installing (?:build|backend) dependencies|Getting requirements to build \w+"
        r"|Checking if build backend supports \w+"
        rf"|Preparing (?:editable )?metadata \(\S+\)|Building \w+ for {_PACKAGE} \(\S+\))"
        r"(?: \.\.\. done|: started|: finished with status 'done')",
    ),
    _tool(
        "cargo",
        r" ++Finished .{1,80} target\(s\) in |error: could not compile `",
        r"(?:Compiling|Checking|Downloaded) [\w-]+ v\d+\.\d+\.\S+(?: \(\S+\))?",
    ),
    _tool("go", r"go: downloading ", r"go: downloading \S+ v\d+\.\d+\.\S+"),
    _tool(
        "npm",
        r"npm (?:http|timing|sill|verb)|Progress: resolved \d",
        r"npm http (?:fetch GET [23]0\d|cache) \S+ \d+ms.*|npm timing \S+ Completed in \d+ms"
        r"|npm (?:sill|silly|verb|verbose) .*"
        r"|Progress: resolved \d+, reused \d+, downloaded \d+, added \d+",
    ),
    _tool(
        "apt",
        r"Reading package lists\.\.\.",
        r"(?:Get|Hit):\d+ \w+:\S+ .*|Selecting previously unselected package \S+"
        r"|\(Reading database \.\.\..*|Preparing to unpack \S+\.deb \.\.\."
        r"|(?:Unpacking|Setting up|Processing triggers for) \S+ \(\S+\)(?: over \(\S+\))? \.\.\.",
    ),
    _tool(
        "git",
        r"(?:remote: )?(?:(?:Counting|Receiving) objects|Updating files): +\d+% \(",
        r"(?:remote: )?(?:(?:Counting|Compressing|Receiving) objects|Resolving deltas"
        rf"|Updating files): +\d+% \(\d+/\d+\)(?:, {_SIZE} \| {_SIZE}/s)?",
    ),
    _tool(
        "docker pull",
        r"[\da-f]{12}: (?:Pulling fs layer|Already exists)",
        r"[\da-f]{12}: (?:Pulling fs layer|Waiting|Verifying Checksum|Already exists"
        r"|(?:Download|Pull) complete)",
    ),
    _tool(
        "Gradle",
        r"BUILD (?:SUCCESSFUL|FAILED) in \d",
        r"> Task :\S+ (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE|SKIPPED)|Download(?:ing)? https?://\S+"
        r"|[\w.$]+ > .+ (?:PASSED|STARTED)",
    ),
    _MAVEN,
)
_MAX_LINE = 2000  # No progress line is longer, and this bounds the time that a pattern takes.

_BUILDKIT_SIGN = re.compile(r"\n#\d+ \[internal\] load |\n#\d+ \[[\w -]*\d+/\d+\] [A-Z]+ ")
_BUILDKIT_LINE = re.compile(
    r"#(?P<step>\d+) (?:(?P<done>DONE [\d.]+s$|CACHED$)|(?P<output>\d+\.\d+(?: |$))"
    r"|(?P<progress>\.\.\.$|(?:extracting )?sha256:[\da-f]{64}\b|transferring |resolve ))"
)
_LAST_LINES_OF_STEP = 5

_SATISFIED = re.compile(
    r"Requirement already satisfied: ([\w.-]++)\S* in (\S+) (?:\(from .*\) )?\((\S+)\)$"
)


def is_maven_build(text: str) -> bool:
    return bool(_MAVEN.sign.search("\n" + text))


def drop_progress(text: str) -> str:
    padded, lines = "\n" + text, text.split("\n")
    for tool in _TOOLS:
        if tool.sign.search(padded):
            noise = [
                len(line) < _MAX_LINE and bool(tool.progress.fullmatch(line)) for line in lines
            ]
            lines = list(
                drop_lines(lines, _across_blanks(lines, noise), f"of {tool.name} progress")
            )
    if _BUILDKIT_SIGN.search(padded):
        noise = list(_buildkit_noise(lines))
        lines = list(drop_lines(lines, _across_blanks(lines, noise), "of build progress"))
    return "\n".join(lines)


def _across_blanks(lines: list[str], noise: list[bool]) -> Iterator[bool]:
    """Marks a blank line between two lines of noise as noise too."""
    for at, line in enumerate(lines):
        yield noise[at] or (
            not line and 0 < at < len(lines) - 1 and noise[at - 1] and noise[at + 1]
        )


def _buildkit_noise(lines: list[str]) -> Iterator[bool]:
    """Marks the transfers of `docker build`, and all but the last lines of each passed step."""
    found = [_BUILDKIT_LINE.match(line) for line in lines]
    # A second build in the same output numbers its steps from the start again.
    failed = {line[1:].partition(" ")[0] for line in lines if re.match(r"#\d+ ERROR", line)}
    done = {each["step"] for each in found if each and each["done"]} - failed
    left = Counter(each["step"] for each in found if each and each["output"])
    for line, each in zip(lines, found, strict=True):
        if each and each["output"] and each["step"] in done:
            left[each["step"]] -= 1
            yield left[each["step"]] >= _LAST_LINES_OF_STEP and "warn" not in line.lower()
        else:
            yield bool(each and each["progress"])


def join_satisfied_requirements(text: str) -> str:
    """Lists the packages that pip found installed on one line for each place."""
    if "Requirement already satisfied" not in text:
        return text
    out: list[str] = []
    places: dict[str, tuple[int, list[str]]] = {}
    for line in text.split("\n"):
        if len(line) < _MAX_LINE and (found := _SATISFIED.match(line)):
            name, place, version = found.groups()
            if place not in places:
                places[place] = len(out), []
                out.append("")
            places[place][1].append(f"{name} {version}")
        else:
            out.append(line)
    for place, (at, packages) in places.items():
        out[at] = f"Requirements already satisfied in {place}: {', '.join(packages)}"
    return "\n".join(out)
