"""The names of the two tools with which a model reads what its context leaves out."""

import re

FETCH_TOOL = "fetch_original"
SEARCH_TOOL = "search_history"

_PREFIXED = re.compile(rf"(?<![A-Za-z0-9])(?:{FETCH_TOOL}|{SEARCH_TOOL})\Z")


def retrieval_tool_name(name: str | None) -> str | None:
    """Returns `FETCH_TOOL` or `SEARCH_TOOL` if `name` is that tool, and None for any other.

    MCP clients and frameworks put a prefix before a tool's name, as in
    `mcp__offturn__fetch_original` or `offturn.fetch_original`. Any prefix that ends in a separator
    is accepted.
    """
    found = _PREFIXED.search(name or "")
    return found[0] if found else None
