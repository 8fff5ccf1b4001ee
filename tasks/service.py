"""Everything that handlers and jobs depend on, wired once by `workers.wiring`."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache

from pydantic import ValidationError
from redis import Redis

from offturn.context import Summariser
from offturn.context.cached_history import CachedHistory
from offturn.context.shrink import Shrinker
from offturn.jsonio import Json, dumps
from offturn.keys import Keys
from offturn.settings import SessionSettings
from offturn.sized_cache import SizedCache
from offturn.store.database import Database
from offturn.store.session import Session
from offturn.store.tenants import Tenant
from offturn.tasks.cluster import Cluster
from offturn.tasks.config import Config
from offturn.tasks.intake.relay import Relay
from offturn.tasks.providers.base import Model
from offturn.tasks.tenants.cache import TenantCache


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
    cluster: Cluster
    models: Mapping[Queue, Model]
    """The model behind each queue that has one in this process."""
    wake: Callable[[Queue, int], None]
    """Tells the workers that so many of a queue's jobs are due. It may be lost or repeated."""
    shrinkers: Sequence[Shrinker] = ()
    """The deployment's own, tried before those that ship."""
    summarisers: Mapping[str, Summariser] = field(default_factory=dict)
    histories: SizedCache[CachedHistory]
    """The histories of the sessions that this worker has served lately."""
    tenants: TenantCache = field(default_factory=TenantCache)
    clock: Callable[[], float] = time.time

    def has_model(self, queue: Queue) -> bool:
        """Whether this worker or another can run the queue's jobs with a model."""
        return queue in self.models or self.cluster.has_model(queue)

    def settings(self, session: Session) -> SessionSettings:
        return layered(self.defaults_of(self.tenants.get(session.tenant)), session.settings)

    def defaults_of(self, tenant: Tenant | None) -> SessionSettings:
        """Returns the settings of a session that has none of its own."""
        return layered(self.defaults, tenant.settings) if tenant else self.defaults


def layered(defaults: SessionSettings, overrides: Json) -> SessionSettings:
    return _overridden(defaults, dumps(overrides)) if overrides else defaults


@lru_cache(maxsize=1024)
def _overridden(defaults: SessionSettings, overrides: str) -> SessionSettings:
    own = json.loads(overrides)
    try:
        return SessionSettings.model_validate(defaults.model_dump(exclude_unset=True) | own)
    except ValidationError:
        # The deployment's defaults have changed and clash with them. Turns must still be stored.
        lists_frozen = {k: tuple(v) if isinstance(v, list) else v for k, v in own.items()}
        return defaults.model_copy(update=lists_frozen)
