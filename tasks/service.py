"""Everything that handlers and jobs depend on, wired once by `workers.wiring`."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from redis import Redis

from offturn._keys import Keys
from offturn.settings import SessionSettings
from store.database import Database
from tasks.config import Config
from tasks.models.base import Model
from tasks.relay import Relay


class Queue(StrEnum):
    QUICK = "quick"
    TITLES = "titles"
    SUMMARIES = "summaries"


@dataclass(frozen=True, kw_only=True)
class Service:
    config: Config
    defaults: SessionSettings
    database: Database
    redis: Redis
    keys: Keys
    relay: Relay
    models: Mapping[Queue, Model]
    """The model behind each queue that has one."""
    wake: Callable[[Queue, int], None]
    """Tells the workers that so many of a queue's jobs are due. It may be lost or repeated."""
    shrinkers: Sequence[Any] = ()
    """The deployment's own, tried before those that ship."""
    summarisers: Mapping[str, Any] = field(default_factory=dict)
    clock: Callable[[], float] = time.time
