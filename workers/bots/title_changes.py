"""What a change of title means for a thread."""

from dataclasses import dataclass, replace

import structlog
from pydantic import ValidationError

from offturn.client.ordering import stream_id
from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.wire.events import Route
from offturn.wire.replies import SessionInfo
from offturn.wire.updates import Model, TitleChanged, Update
from offturn.workers.bots.names import fit, name_hash, noted_hash
from offturn.workers.bots.platform import Platform

log = structlog.get_logger()


def position(entry_id: str | bytes) -> int:
    """Returns a stream id as one number, microseconds in effect, which Lua compares exactly."""
    milliseconds, count, *_ = *stream_id(entry_id), 0
    return milliseconds * 1000 + min(count, 999)


class PendingRename(Model):
    """A name that a thread should get. It holds the only text that a renamer keeps."""

    session: str
    seq: int
    name: str
    source: str
    placeholder: str
    """The hash of the route's `initial_name`."""


@dataclass(frozen=True)
class TitleChange:
    """A session's title as of `seq`. It replaces the session's earlier rename, with one or none."""

    session: str
    seq: int
    at: int
    """A `position`, which decides between sessions that share a thread."""
    thread: str = ""
    rename: PendingRename | None = None
    reported: str = ""
    """The hash of a name that a person set on the platform."""
    recovered: bool = False
    """It comes from the store, so the title may be one that was handled long ago."""
    applied: str = ""
    """The hash of the name that, by the store's note, a renamer last gave the thread."""

    def __post_init__(self) -> None:
        self.session.encode()  # An id that cannot be a key must fail alone, not with its batch.


@dataclass(frozen=True)
class Rules:
    platform: Platform
    derived_titles: bool

    def from_update(self, update: Update, at: int, *, recovered: bool = False) -> TitleChange:
        """Takes a `title` or a `deleted` update."""
        route, thread = self._locate(update.session, update.route)
        rename, reported = None, ""
        if route and thread and isinstance(update, TitleChanged) and update.title:
            if update.origin == "platform":
                reported = name_hash(update.title)
            elif self._wanted(update.source) and (
                name := fit(update.title, self.platform.name_limit)
            ):
                rename = PendingRename(
                    session=update.session,
                    seq=update.seq,
                    name=name,
                    source=str(update.source),
                    placeholder=name_hash(route.initial_name),
                )
        return TitleChange(
            update.session, update.seq, at, thread or "", rename, reported, recovered
        )

    def from_store(self, info: SessionInfo) -> TitleChange:
        update = TitleChanged(
            type="title",
            session=info.session,
            seq=info.seq,
            route=info.route,
            title=info.title,
            source=info.title_source,
            origin=info.title_origin,
        )
        change = self.from_update(update, int(info.updated_at * 1e6), recovered=True)
        return replace(change, applied=noted_hash(info.rename_note, change.thread))

    def _wanted(self, source: str | None) -> bool:
        return source in ("llm", "user") or (source == "derived" and self.derived_titles)

    def _locate(self, session: str, fields: Json | None) -> tuple[Route | None, str | None]:
        if not fields or str(fields.get("platform")).strip().lower() != self.platform.name:
            return None, None
        try:
            route = Route.model_validate(fields)
            return route, self.platform.thread(route)
        except ValidationError as error:
            fault = Invalid.from_validation(error, within="route")
        except Invalid as error:
            fault = error
        log.warning("route unusable", session=session, cause=fault.message)
        return None, None
