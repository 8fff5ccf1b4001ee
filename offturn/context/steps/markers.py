"""Whether the model can fetch what a context leaves out, and under which name."""

from collections.abc import Sequence
from dataclasses import dataclass

from offturn.context.settings import ContextSettings
from offturn.context.shrink.lines import how_to_fetch
from offturn.jsonio import Json
from offturn.messages.formats.tools import tool_names
from offturn.tool_names import FETCH_TOOL, SEARCH_TOOL, retrieval_tool_name


@dataclass(frozen=True)
class Retrieval:
    tool: str | None
    """The name that markers give to the model. Without one, only the window can force a loss."""
    is_confirmed: bool = False
    """Whether the session said that the model has the tool. Only then is anything set aside."""
    search_tool: str | None = None
    """The name of the tool that searches the session, if the model has that one too."""

    @classmethod
    def of(cls, settings: ContextSettings, tools: Sequence[Json] | None) -> "Retrieval":
        if settings.retrieval is False:
            return cls(None)
        declared = {retrieval_tool_name(name): name for name in tool_names(tools or ())}
        if FETCH_TOOL in declared:
            return cls(declared[FETCH_TOOL], True, declared.get(SEARCH_TOOL))
        if settings.retrieval:
            return cls(FETCH_TOOL, True, declared.get(SEARCH_TOOL, SEARCH_TOOL))
        return cls(None, False, declared.get(SEARCH_TOOL))

    def note(self, what: str, ref: str) -> str:
        """Returns a one-line marker that says what is missing and how to get it back."""
        return f"[{what}; {how_to_fetch(ref, self.tool)}]" if self.tool else f"[{what}]"
