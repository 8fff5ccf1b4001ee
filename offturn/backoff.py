"""The one formula for how long to wait before trying again."""

import random
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Backoff:
    """A wait that starts at `first` seconds and doubles with each failure, up to `longest`."""

    first: float
    longest: float

    def after(self, failures: int) -> float:
        """Returns the seconds to wait after so many failures in a row, counting from 1."""
        return min(self.first * 2.0 ** min(failures - 1, 60), self.longest)

    def jittered(self, failures: int) -> float:
        """Returns between half of that wait and all of it, so that rivals do not retry in step."""
        return self.after(failures) * random.uniform(0.5, 1)
