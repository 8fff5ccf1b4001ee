"""Writes the markers that tell the model what its context leaves out, and how to fetch it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offturn.context.overlays import ResultOverlay
from offturn.context.settings import ContextSettings
from offturn.context.shrink.lines import how_to_fetch
from offturn.context.tokens.sizes import parts_tokens, shorten, text_tokens
from offturn.jsonio import Json
from offturn.messages import Call, Result
from offturn.messages.formats.tools import tool_names
from offturn.messages.tool_calls import info_of
from offturn.tool_names import FETCH_TOOL, SEARCH_TOOL, retrieval_tool_name

_QUOTED_TOKENS = 12
_NAMED_FILES = 5


@dataclass(frozen=True)
class Retrieval:
    """The names under which the model has our two tools. A session that does not say has none."""

    tool: str | None = None
    """The tool that fetches originals. Without it, only a full window can force a loss."""
    search_tool: str | None = None

    @classmethod
    def of(cls, settings: ContextSettings, tools: Sequence[Json] | None) -> "Retrieval":
        if settings.retrieval is False:
            return cls()
        # The proxy adds its tools last, and those win over the same tools from an MCP server.
        declared = {retrieval_tool_name(name): name for name in tool_names(tools or ())}
        if settings.retrieval and FETCH_TOOL not in declared:
            return cls(FETCH_TOOL, declared.get(SEARCH_TOOL, SEARCH_TOOL))
        return cls(declared.get(FETCH_TOOL), declared.get(SEARCH_TOOL))

    def note(self, what: str, ref: str) -> str:
        """Returns a one-line marker that says what is missing and how to get it back."""
        return f"[{what}; {how_to_fetch(ref, self.tool)}]" if self.tool else f"[{what}]"


def arguments_note(call: Call, kept: Json, ref: str, retrieval: Retrieval) -> str:
    """Returns the line that ends a call's result when the call has only the `kept` arguments.

    A marker inside the call would look like an example, and models copy those into files.
    """
    arguments = call.parsed()
    if not (missing := [name for name in arguments if name not in kept]):
        return ""
    info, what = info_of(call), ", ".join(missing)
    if info.command and info.command not in kept.values():
        what += f", starting {first_line(info.command)}"
    elif unnamed := [each.path for each in info.changes if each.path not in str(kept)]:
        what += f", for {' '.join(unnamed[:_NAMED_FILES])}"
    return "\n" + retrieval.note(
        f"Set aside from the call: {shorten(what, 4 * _QUOTED_TOKENS)}", ref
    )


def with_note(overlay: ResultOverlay | None, result: Result, note: str) -> ResultOverlay:
    """Returns the result's overlay, or one that shows it unchanged, with this note after it."""
    if overlay is None:
        size = parts_tokens(result.parts)
        overlay = ResultOverlay(text=result.text, tokens_before=size, tokens_after=size)
    added = text_tokens(note) - text_tokens(overlay.note)
    return replace(overlay, note=note, tokens_after=overlay.tokens_after + added)


def first_line(text: str) -> str:
    line = text.lstrip().partition("\n")[0]
    return f"`{shorten(' '.join(line.split()), _QUOTED_TOKENS)}`"
