"""What a provider shows its model for a request's `tools`, so that it can be counted."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from offturn.jsonio import Json


class ShownTools(NamedTuple):
    text: str
    """Text of about the size that the model reads for the functions."""
    overhead: int
    """The tokens that the provider adds: its instructions for tools, and its own tools."""


def describe_tools(tools: Sequence[Json]) -> ShownTools:
    return ShownTools(json.dumps([t for t in tools if not t.get("defer_loading")]), 0)
