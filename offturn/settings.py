"""Everything that `configure` can set on a session."""

from offturn.context.settings import ContextSettings
from offturn.titles.settings import TitleSettings


class SessionSettings(TitleSettings, ContextSettings):
    """Each field takes its default from the `OFFTURN_` variable of the same name."""

    def __eq__(self, other: object) -> bool:
        """A value that was set differs from the same default, which a model's facts may replace."""
        if not isinstance(other, SessionSettings):
            return NotImplemented
        return (vars(self), self.model_fields_set) == (vars(other), other.model_fields_set)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))
