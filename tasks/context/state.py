"""What a session's row remembers of its context, so that a plain turn reads nothing else."""

from dataclasses import dataclass

from offturn.context.tokens.sizes import Meter
from offturn.jsonio import Json
from offturn.store.session import Session


@dataclass(kw_only=True)
class State:
    """Every default is falsy and is left out of the row."""

    estimate: int = 0
    """Of the next context. It is exact after each look at the window, and adds up in between."""
    prompt_estimate: int = 0
    usage: Json | None = None
    """The fields of the `Meter`."""
    shape: str | None = None

    cuts: int = 0
    """How many compactions there have been. Each has the next number."""
    cut: int = 0
    recall: bool = False
    """Whether a served context has shown the last user message behind the cut."""
    ready: int = 0
    """A summary that takes the cut's place at the next good moment."""
    ready_frees: int = 0

    owed: bool = False
    """Whether a digest is standing in for a summary."""
    idle_below: int = 0
    """The last try freed too little, so the next waits until the estimate has grown to this."""
    failures: int = 0
    retry_at: float = 0

    servings: int = 0
    last: Json | None = None
    """The latest served context: its `context_id`, `epoch`, `estimate`, `hash`, `frame`, `upto`."""

    @classmethod
    def of(cls, session: Session) -> "State":
        return cls(**session.context)

    def save(self, session: Session) -> None:
        session.context = {name: value for name, value in self.__dict__.items() if value}

    @property
    def meter(self) -> Meter:
        return Meter(**self.usage) if self.usage else _UNCORRECTED

    def adopt(self, cut: int) -> None:
        self.cut, self.recall = cut, False
        self.ready = self.ready_frees = self.idle_below = 0


_UNCORRECTED = Meter()
