"""The names of the two tools with which a model reads what its context leaves out."""

import re
from collections.abc import Collection
from hashlib import blake2b

FETCH_TOOL = "fetch_original"
SEARCH_TOOL = "search_history"

_PREFIXED = re.compile(rf"(?<![A-Za-z0-9])(?:{FETCH_TOOL}|{SEARCH_TOOL})\Z")
_LABEL = re.compile(r"\(another chat, [0-9a-f]{12}\)")


def retrieval_tool_name(name: str | None) -> str | None:
    """Returns `FETCH_TOOL` or `SEARCH_TOOL` if `name` is that tool, and None for any other.

    MCP clients and frameworks put a prefix before a tool's name, as in
    `mcp__offturn__fetch_original` or `offturn.fetch_original`. Any prefix that ends in a separator
    is accepted.
    """
    found = _PREFIXED.search(name or "")
    return found[0] if found else None


def is_from_our_server(name: str, declared: Collection[str]) -> bool:
    """Says whether a tool is one of `offturn mcp`, under the prefix that an MCP client gave it.

    The user names the server. Under another name than ours, it is known by its `fetch_original`.
    """
    prefix = name.removesuffix(retrieval_tool_name(name) or name)
    has_fetch = prefix.lower().startswith("mcp") and prefix + FETCH_TOOL in declared
    return "offturn" in prefix.lower() or has_fetch


def other_session_label(session: str) -> str:
    """Returns what a search result shows in place of a ref, for a hit in another session.

    By this label the quotation is found again, when that session is erased or deleted.
    """
    digest = blake2b(session.encode(errors="surrogatepass"), digest_size=6).hexdigest()
    return f"(another chat, {digest})"


def other_session_labels(text: str) -> list[str]:
    return _LABEL.findall(text)
