"""One try at giving one thread its name."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog
from redis.exceptions import RedisError

from offturn.backoff import Backoff
from offturn.errors import OffturnError
from offturn.jsonio import Json
from offturn.workers.bots.names import name_hash, rename_note
from offturn.workers.bots.platform import Limited, Passing, Platform, Refused
from offturn.workers.bots.rename_queue import RenameClaim, RenameQueue

_RETRY = Backoff(first=0.5, longest=300)
_MOST_FAILURES = 300  # About a day of them.


def _is_a_persons(name: str | None, claim: RenameClaim) -> bool:
    """Whether the thread's present name is a person's choice, which the rename must not replace."""
    present = claim.reported if name is None else name_hash(name)
    if not present:
        return False
    if present == claim.reported:
        # The gateway reported it, so a rename that is waiting is the later choice of the two.
        return claim.rename.source != "user"
    known = {*claim.ours, claim.reported, claim.rename.placeholder} - {""}
    return bool(known) and present not in known


@dataclass(frozen=True)
class RenameAttempt:
    platform: Platform
    queue: RenameQueue
    claim: RenameClaim
    send: Callable[[Json], Awaitable[None]]
    """Publishes an event."""

    async def run(self) -> None:
        """Raises only what concerns every thread: a refused token, or a Redis that is away."""
        claim, queue = self.claim, self.queue
        try:
            name = await self._rename()
        except Refused as refusal:
            self._log.error("rename refused; giving up", cause=str(refusal))
            await queue.finish(claim)
        except Limited as limit:
            self._log.info("rate limited", seconds=limit.seconds, everywhere=limit.everywhere)
            if limit.everywhere:
                await queue.pause(limit.seconds)
            await queue.postpone(claim, limit.seconds)
        except Passing as error:
            await self._retry(str(error), at_least=error.wait)
        except OffturnError:
            await queue.postpone(claim, 0)
            raise
        except RedisError:
            raise
        except Exception as error:
            # An answer of a shape that we do not know. A traceback could show the token.
            await self._retry(self.platform.redact(f"{type(error).__name__}: {error}"))
        else:
            if name is not None:
                note = rename_note(claim.thread, name)
                await self.send(
                    {"type": "note_rename", "session": claim.rename.session, "note": note}
                )
            await queue.finish(claim, name)

    @property
    def _log(self) -> structlog.typing.FilteringBoundLogger:
        rename = self.claim.rename
        log: structlog.typing.FilteringBoundLogger = structlog.get_logger()
        return log.bind(session=rename.session, seq=rename.seq, thread=self.claim.thread)

    async def _rename(self) -> str | None:
        """The thread's name, if it now has the one wanted."""
        thread, wanted = self.claim.thread, self.claim.rename.name
        present = await self.platform.read_name(thread)
        if name_hash(present) == name_hash(wanted):
            return present
        if _is_a_persons(present, self.claim):
            self._log.info("kept the name that a person set")
            return None
        if not await self.queue.begin(self.claim, present):
            return None
        name = await self.platform.rename(thread, wanted)
        self._log.info("renamed", source=self.claim.rename.source)
        return name

    async def _retry(self, cause: str, *, at_least: float = 0) -> None:
        if self.claim.failures >= _MOST_FAILURES:
            self._log.error("rename keeps failing; giving up", cause=cause)
            await self.queue.finish(self.claim)
            return
        wait = max(_RETRY.after(self.claim.failures + 1), at_least)
        self._log.warning("rename failed; will retry", cause=cause, seconds=wait)
        await self.queue.postpone(self.claim, wait, failed=True)
