"""Every Redis key and channel name."""

import zlib
from dataclasses import dataclass
from hashlib import blake2b

DEFAULT_PREFIX = "offturn"
DEFAULT_TENANT = "default"
DEFAULT_LANES = 16
MOST_LANES = 1024
# No glob characters, so the prefix is safe inside a channel pattern.
PREFIX_PATTERN = r"^[A-Za-z0-9_.:-]{1,64}$"


def lane_of(session: str, lanes: int) -> int:
    return zlib.crc32(session.encode()) % lanes


def index_tag(session: str) -> str:
    """How a session's members of `Keys.update_index` begin."""
    return blake2b(session.encode(), digest_size=12).hexdigest()


@dataclass(frozen=True)
class Keys:
    """Tenants share the lanes and the replies. Each has its own updates and renamers."""

    prefix: str = DEFAULT_PREFIX
    tenant: str | None = None

    @property
    def tenant_stem(self) -> str:
        """What the names of the tenant's own keys and channels begin with."""
        if self.tenant in (None, DEFAULT_TENANT):
            return f"{self.prefix}:"
        return f"{self.prefix}:tenant:{self.tenant}:"

    # The wire contract.

    def lane(self, lane: int) -> str:
        return f"{self.lane_stem}{lane}"

    @property
    def lane_stem(self) -> str:
        """What a lane's number is appended to."""
        return f"{self.prefix}:events:"

    @property
    def lanes(self) -> str:
        return f"{self.prefix}:lanes"

    @property
    def limits(self) -> str:
        """A hash of `lane_length` and `event_bytes`, which senders check before they publish."""
        return f"{self.prefix}:limits"

    def reply(self, token: str) -> str:
        return f"{self.prefix}:reply:{token}"

    def channel(self, session: str) -> str:
        return f"{self.tenant_stem}updates:{session}"

    @property
    def updates(self) -> str:
        return f"{self.tenant_stem}updates"

    # The service's own.

    def lease(self, lane: int) -> str:
        return f"{self.prefix}:lease:{lane}"

    def in_flight(self, lane: int) -> str:
        """A hash of workers, living or dead, and the last entry that each read from the lane."""
        return f"{self.prefix}:custody:{lane}"

    @property
    def rescue(self) -> str:
        """A hash of each lane's last entry that may be in the wrong lane, during a rescue."""
        return f"{self.prefix}:rescue"

    def pulse(self, worker: str) -> str:
        return f"{self.prefix}:pulse:{worker}"

    @property
    def workers(self) -> str:
        return f"{self.prefix}:workers"

    def report(self, worker: str) -> str:
        """A worker's settings and the state of its clock, as JSON."""
        return f"{self.prefix}:report:{worker}"

    @property
    def counters(self) -> str:
        return f"{self.prefix}:counters"

    @property
    def update_index(self) -> str:
        """A sorted set of "TAG SEQ ENTRY", one for each entry of the update stream."""
        return f"{self.tenant_stem}update_index"

    @property
    def trimmed(self) -> str:
        """An id in the update stream. Entries up to it may be missing, from age or a Redis loss."""
        return f"{self.tenant_stem}trimmed"

    @property
    def publications(self) -> str:
        """How often updates have been published. If this falls, Redis has lost data."""
        return f"{self.prefix}:publications"

    def published_seq(self, session: str) -> str:
        """The session's highest published `seq`. If the store's is lower, it has lost data."""
        return f"{self.tenant_stem}seq:{session}"

    def deleted(self, session: str) -> str:
        return f"{self.tenant_stem}deleted:{session}"

    @property
    def forgotten(self) -> str:
        """A channel with the qualified id of each session that loses text, for those that cache."""
        return f"{self.prefix}:forgotten"

    @property
    def tenant_tokens(self) -> str:
        """A hash of each valid token's hash and its tenant. Workers copy it from the database."""
        return f"{self.prefix}:tenant_tokens"

    @property
    def periodic_tasks(self) -> str:
        return f"{self.prefix}:chores"

    @property
    def indexed_until(self) -> str:
        """Sessions that were last active before this time have been indexed for search."""
        return f"{self.prefix}:indexed_until"

    @property
    def celery(self) -> str:
        return f"{self.prefix}:celery:"

    def bot(self, platform: str, name: str) -> str:
        return f"{self.tenant_stem}bot:{platform}:{name}"
