"""How far a session's automatic title has come."""

from typing import Literal

import msgspec


class Titling(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """With every field at its default, a session that has no title gets one from its next ask."""

    turn: int | None = None
    """The user turn that gave the title, if the title is automatic and the turn is known."""
    stand_in: Literal["greeting", "undone"] | None = None
    """Why the next ask replaces the title: it came from a greeting, or its ask was undone."""
    ask: str | None = None
    """What a model is shown of that turn's ask. It is kept only until the title is upgraded."""
    failures: int = msgspec.field(default=0, name="rounds")
    """How many upgrades have failed."""
    reviews: int = 0
    """How often `retitle` has asked a model whether the title still fits."""
    next_review: int = 0
    """The user turn before which `retitle` does not look at the title again."""
