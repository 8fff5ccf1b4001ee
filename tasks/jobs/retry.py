"""The one retry policy, for jobs and for providers alike."""

from offturn.backoff import Backoff
from offturn.errors import OffturnError
from offturn.tasks.config import Config
from offturn.tasks.providers.base import ModelError

_LONGEST_BACKOFF = 60.0
_LONGEST_WAIT = 900.0


def backoff(config: Config, failures: int, retry_after: float | None = None) -> float:
    """Seconds to wait after so many failures in a row."""
    own = Backoff(first=config.retry_seconds, longest=_LONGEST_BACKOFF).jittered(failures)
    return max(own, min(retry_after or 0, _LONGEST_WAIT))


def next_try(config: Config, attempts: int, error: OffturnError) -> float | None:
    """Seconds until a failed job's next attempt, or None to give it up."""
    if isinstance(error, ModelError) and error.passing and attempts < config.job_attempts:
        return backoff(config, attempts, error.retry_after)
    return None
