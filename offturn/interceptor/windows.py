"""How many tokens of input the common models take."""

import re

from offturn.context.settings import ContextSettings
from offturn.wire.replies import Claimed

# The first pattern that is found in a model's name decides. Where a provider keeps part of the
# window for the answer, the figure is what remains for input.
_WINDOWS = (
    (r"claude-(opus|sonnet)-4[-.][6-9]\b|claude-[a-z]+-[5-9]\b", 1_000_000),
    (r"claude", 200_000),
    (r"gpt-[5-9][.\d]*-chat|gpt-4o|gpt-4-turbo|gpt-oss|\bo1-mini", 128_000),
    (r"gpt-5(\.[1-3])?(?![.\d])|gpt-5[.\d]*-(mini|nano)", 272_000),
    (r"gpt-[5-9]", 922_000),
    (r"gpt-4\.1|gemini-[2-9]", 1_000_000),
    (r"\bo[134]\b", 200_000),
    (r"gpt-4(-0613)?$", 8_192),
    (r"gpt-3\.5-turbo", 16_385),
    (r"deepseek-(chat|reasoner|r1|v3)|llama-?3\.[1-3]", 128_000),
)
_LONG_CONTEXT_BETA = "context-1m"
_KNOWN = frozenset(window for _, window in _WINDOWS)
_BUILT_IN_DEFAULT = ContextSettings().context_window


def window_of(model: str, betas: str = "") -> int | None:
    """Returns a model's window if we know it. `betas` is Anthropic's header of that name."""
    name = model.lower()
    if _LONG_CONTEXT_BETA in betas and "claude-sonnet-4" in name:
        return 1_000_000
    return next((window for pattern, window in _WINDOWS if re.search(pattern, name)), None)


def window_to_set(claimed: Claimed, *, of_model: int | None, override: int | None) -> int | None:
    """Returns the window to give a session, or None if it has the right one.

    A window that somebody chose, for the session or for the deployment, outranks the model's.
    """
    own, default = claimed.own_window, claimed.default_window
    if own is not None and own not in _KNOWN and override is None:
        return None
    wanted = override or (of_model if default == _BUILT_IN_DEFAULT else None) or default
    return None if wanted == (own or default) else wanted
