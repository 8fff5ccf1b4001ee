"""How far a session's automatic title has come."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from offturn.jsonio import Json
from offturn.store.records import optional


class TitlePhase(Enum):
    SETTLED = auto()
    """Nothing is left to do. A session that has no title yet gets one from its next ask."""
    STAND_IN = auto()
    """The title came from a greeting or a bare command, and the next real ask replaces it."""
    UNDONE = auto()
    """The title's ask was undone, and any ask replaces it."""
    UPGRADABLE = auto()
    """The title was derived from a real ask, and a model has yet to improve it."""


# These values of `stand_in` are the stored format: never rename one.
_STAND_INS = {TitlePhase.STAND_IN: "greeting", TitlePhase.UNDONE: "undone"}


@dataclass(frozen=True)
class Titling:
    phase: TitlePhase = TitlePhase.SETTLED
    turn: int | None = None
    """The user turn that gave the title, if the title is automatic and the turn is known."""
    ask: str = ""
    """What the model is shown of that turn's ask. It is kept only while the title is upgradable."""
    failures: int = 0
    """How many upgrades have failed."""

    @property
    def is_replaceable(self) -> bool:
        return self.phase in _STAND_INS

    @classmethod
    def from_json(cls, record: Json) -> Self:
        stand_in, ask = optional(record, "stand_in", str, None), optional(record, "ask", str, None)
        if stand_in is None:
            phase = TitlePhase.SETTLED if ask is None else TitlePhase.UPGRADABLE
        else:
            phase = TitlePhase.UNDONE if stand_in == "undone" else TitlePhase.STAND_IN
        turn, failures = optional(record, "turn", int, None), optional(record, "rounds", int, 0)
        return cls(phase, turn, ask or "", failures)

    def to_json(self) -> Json:
        record = {
            "turn": self.turn,
            "stand_in": _STAND_INS.get(self.phase),
            "ask": self.ask if self.phase is TitlePhase.UPGRADABLE else None,
            "rounds": self.failures or None,
        }
        return {key: value for key, value in record.items() if value is not None}
