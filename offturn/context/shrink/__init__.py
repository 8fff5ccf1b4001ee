"""Shorter forms of tool output: pure, deterministic, and with no model."""

from offturn.context.shrink._dispatch import SHRINKERS, shrink
from offturn.context.shrink._excerpt import excerpt
from offturn.context.shrink._json_decode import decode_json
from offturn.context.shrink._shrunk import Shrinker, Shrunk

__all__ = ["SHRINKERS", "Shrinker", "Shrunk", "decode_json", "excerpt", "shrink"]
