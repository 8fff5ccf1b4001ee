"""Everything that `configure` can set on a session."""

from offturn.context.settings import ContextSettings
from offturn.titles.settings import TitleSettings


class SessionSettings(TitleSettings, ContextSettings):
    """Each field takes its default from the `OFFTURN_` variable of the same name."""
