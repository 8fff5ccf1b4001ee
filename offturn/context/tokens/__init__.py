"""Estimates how many tokens a provider will charge for."""

from offturn.context.tokens.text import count_tokens, estimate_tokens

__all__ = ["count_tokens", "estimate_tokens"]
