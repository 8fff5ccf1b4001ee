"""Replaces repeated output with a pointer to earlier output that the model can still see.

The model sees no refs on results, so a pointer quotes what it points to. It is used only if the
latest output that fits the quotation is the right one.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping

from offturn.context.shrink.interface import Shrunk
from offturn.context.shrink.lines import Run, Seen

_HEAD, _TAIL = 90, 50
_MIN_WHOLE = 300
_MIN_RUN_LINES = 8
_MIN_RUN_CHARACTERS = 300
_MIN_ANCHOR = 12
_KEPT_WHOLE = ("json", "json_in_text", "envelope", "source", "diff")
_CODE = re.compile(
    r"[\s#<+*/@:-]|\d+[\t:→|]|(?:import|from|export|const|let|var) "
    r"|[\w.]++ ?=|.*[{};,]$"
)

# These bound the work for one output, however much came before it.
_MAX_CHARACTERS = 100_000
_RECENT = 40
_PROBES = 12
_SOURCES = 3


def point_to_same(
    text: str, earlier: Mapping[str, str], as_served: Callable[[str], str]
) -> Shrunk | None:
    ref = next((ref for ref, other in earlier.items() if other == text), None)
    if ref is None or len(text) < _MIN_WHOLE:
        return None
    served = as_served(text)
    head, tail = served.lstrip()[:_HEAD], served.rstrip()[-_TAIL:]
    # Two runs of one command often differ only in the middle.
    lookalikes = (
        other
        for other in reversed(list(earlier.values()))
        if other[: _HEAD // 2] == text[: _HEAD // 2] and other[-_TAIL // 2 :] == text[-_TAIL // 2 :]
    )
    if next(lookalikes) != text:
        return None
    quoted = " ".join(f"{head} … {tail}".split())
    return Shrunk(
        f"[Identical to the latest full output above that reads: {quoted}]",
        "repeat",
        True,
        (ref,),
    )


def point_to_runs(
    shrunk: Shrunk, earlier: Mapping[str, str], as_served: Callable[[str], str]
) -> Shrunk:
    """Replaces the inside of long stretches that an earlier output shows, as it was served."""
    if len(shrunk.text) > _MAX_CHARACTERS or shrunk.kind in _KEPT_WHOLE:
        return shrunk
    lines = shrunk.text.split("\n")
    keys = [line.removesuffix("\r") for line in lines]
    if len(lines) < _MIN_RUN_LINES or (shrunk.kind != "tests" and _may_be_code(keys)):
        return shrunk
    recent = dict(list(earlier.items())[-_RECENT:][::-1])
    seen = Seen()
    for ref in _likely_sources(keys, recent):
        seen.add([line.removesuffix("\r") for line in as_served(recent[ref]).split("\n")], ref)
    out: list[str] = []
    refs: list[str] = []
    done = 0
    for found in seen.runs(keys):
        if run := _anchored(found, keys, recent):
            out += lines[done : run.start + 1]
            out.append(
                f"[… {run.end - run.start - 2} lines, as between the same two lines above …]"
            )
            refs.append(run.source)
            done = run.end - 1
    if not refs:
        return shrunk
    text = "\n".join(out + lines[done:])
    return Shrunk(text, "repeat", shrunk.lossless, (*shrunk.points_to, *dict.fromkeys(refs)))


def _may_be_code(lines: list[str]) -> bool:
    """Returns true if the lines look like code, which stays in one piece so as to be quoted."""
    written = [line for line in lines if line.strip()]
    return sum(bool(_CODE.match(line)) for line in written) > len(written) / 4


def _likely_sources(lines: list[str], recent: Mapping[str, str]) -> list[str]:
    """Returns the refs of the outputs that hold most of a sample of the lines, latest first."""
    telling = [line[-40:] for line in lines if len(line.strip()) >= 2 * _MIN_ANCHOR]
    probes = telling[:: len(telling) // _PROBES + 1]
    hits = Counter(
        {
            ref: sum(probe in other for probe in probes)
            for ref, other in recent.items()
            if len(other) <= _MAX_CHARACTERS
        }
    )
    best = {ref for ref, count in hits.most_common(_SOURCES) if count}
    return [ref for ref in recent if ref in best]


def _anchored(run: Run, lines: list[str], recent: Mapping[str, str]) -> Run | None:
    """Narrows a long run to a first and a last line by which a reader can find it."""
    anchors = [at for at in range(run.start, run.end) if len(lines[at].strip()) >= _MIN_ANCHOR]
    if not anchors:
        return None
    inside = lines[anchors[0] + 1 : anchors[-1]]
    if len(inside) < _MIN_RUN_LINES or sum(map(len, inside)) < _MIN_RUN_CHARACTERS:
        return None
    first, last = lines[anchors[0]], lines[anchors[-1]]
    for ref, other in recent.items():
        if ref == run.source:
            break
        if first in other or last in other:
            return None
    return Run(anchors[0], anchors[-1] + 1, run.source)
