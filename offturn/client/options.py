"""The options that several calls share, and how a call's arguments become an event."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from offturn.client.sdk import Data, System, as_content, as_dict
from offturn.jsonio import Json
from offturn.wire.events import EVENTS, Format

Id = str | int


class Options(TypedDict, total=False):
    """What every call takes."""

    owner: Id | None
    """Whose session it is. The call is refused if the session has another owner."""
    timeout: float | None


class ChangeOptions(Options, total=False):
    event_id: Id | None
    """With an id of your own, the change applies once however often it is sent."""


class SessionOptions(Options, total=False):
    """What stays on a session once a call has carried it."""

    parent: Id | None
    route: Mapping[str, Any] | None


class OpeningOptions(ChangeOptions, SessionOptions, total=False):
    """What a change takes that may begin a session."""


class ModelOptions(Options, total=False):
    """What the caller knows of the model call."""

    format: Format | None
    at: float | None
    model: str | None
    context_window: int | None
    cache_seconds: float | None
    max_tokens: int | None
    client_compacts: bool | None


class HistoryOptions(ModelOptions, SessionOptions, total=False):
    """What comes with messages."""

    system: System | None
    tools: Iterable[Data] | None
    too_long: bool
    thinking_refused: bool
    shadow: bool
    bypassed: bool
    context_lost: bool


class SyncOptions(HistoryOptions, total=False):
    """What comes with a whole history."""

    fork_from: Id | None
    compacted: bool


class UsageOptions(ModelOptions, total=False):
    """What the provider billed for a reply."""

    usage: Data | None
    later_usage: Iterable[Data] | None
    added_tokens: int | None
    shadow: bool


class TurnOptions(HistoryOptions, UsageOptions, ChangeOptions, total=False):
    context_id: str | None


class SyncedTurnOptions(SyncOptions, TurnOptions, total=False):
    """What comes with a whole history that may end in a reply."""


def new_event(type: str, session: Id | None, options: Mapping[str, Any], **fields: Any) -> Json:
    """Builds an event from a call's arguments, which may be objects of a model's SDK."""
    known, event = EVENTS[type].model_fields, {"type": type}
    for name, value in {"session": session, **fields, **options}.items():
        field = "id" if name == "event_id" else name
        if name == "timeout" or value is None:
            continue
        if field not in known:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        # What is left at its default stays out, so a repeat from any client has the same body.
        if value is not known[field].default:
            event[field] = _as_json(field, value)
    return event


def _as_json(field: str, value: Any) -> Any:
    match field:
        case "system":
            return as_content(value)
        case "usage" | "route" | "settings":
            return as_dict(value, field)
        case "tools" | "later_usage":
            return [as_dict(each, f"an item of {field}") for each in value]
    return value
