"""What the rules ask of a model, whichever provider answers."""

from dataclasses import dataclass

from offturn.jsonio import Json


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """One request to a model: its instructions, the text to work on, and a limit on the answer."""

    system: str
    user: str
    max_tokens: int
    schema: Json | None = None
    """A JSON Schema that the answer must follow."""
