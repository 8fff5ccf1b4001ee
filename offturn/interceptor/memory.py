"""What this process remembers of its sessions, to save work and to go on in an outage."""

from dataclasses import dataclass

from offturn.interceptor.hidden import HiddenRounds
from offturn.interceptor.history import RequestHistory
from offturn.interceptor.identity import Caller
from offturn.interceptor.incremental import Incremental
from offturn.sized_cache import SizedCache
from offturn.tenancy import plain, qualify, tenant_of
from offturn.wire.replies import Claimed

_REQUESTS_BYTES = 64 * 2**20
_KEYS_BYTES = 4 * 2**20
_BYTES_PER_KEY = 400


@dataclass(frozen=True)
class LastRequest:
    history: RequestHistory
    claimed: Claimed
    incremental: Incremental


class Memory:
    """All its text is kept by session, so that a deletion or an erasure can remove it."""

    def __init__(self) -> None:
        self.hidden = HiddenRounds()
        self._sessions_by_key: SizedCache[str] = SizedCache(_KEYS_BYTES)
        self._requests: SizedCache[LastRequest] = SizedCache(_REQUESTS_BYTES)

    def last_request(self, caller: Caller) -> LastRequest | None:
        """Returns the last request of this caller that had the same name or opening."""
        sessions = filter(None, map(self._sessions_by_key.get, caller.memory_keys))
        last = self._requests.get(next(sessions, ""))
        return last if last and last.history.salt == caller.salt else None

    def remember(self, caller: Caller, last: LastRequest) -> None:
        session = qualify(caller.tenant, last.claimed.session)
        self._sessions_by_key.put(caller.memory_keys[0], session, size=_BYTES_PER_KEY)
        self._requests.put(session, last, size=last.history.size)

    def forget(self, session: str) -> None:
        """Takes a session's qualified id."""
        self._requests.discard(session)
        self.hidden.forget(tenant_of(session), plain(session))

    def forget_all(self) -> None:
        self._requests.clear()
        self.hidden.forget_all()
