"""What the rules ask of a model, whichever provider answers."""

from dataclasses import dataclass

from offturn.jsonio import Json

OWN_CALL_HEADER = "x-offturn-own-call"
"""Marks our own model calls, which the interceptor lets pass.

Otherwise a title's call through our proxy would start a session, and so call for another title.
"""


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """One request to a model: its instructions, the text to work on, and a limit on the answer."""

    system: str
    user: str
    max_tokens: int
    schema: Json | None = None
    """A JSON Schema that the answer must follow."""
