"""Writes shorter forms of tool output, deterministically and with no model."""

from offturn.context.shrink.compact_json import decode_json
from offturn.context.shrink.dispatch import SHRINKERS, shrink
from offturn.context.shrink.excerpts import excerpt
from offturn.context.shrink.interface import Shrinker, Shrunk
from offturn.messages.tool_calls import describe_call

__all__ = ["SHRINKERS", "Shrinker", "Shrunk", "decode_json", "describe_call", "excerpt", "shrink"]
