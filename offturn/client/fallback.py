"""Makes what a gateway sends to its model, with a context from the service or without one."""

from typing import Literal

from pydantic import Field

from offturn.client.sdk import Context
from offturn.client.session_cache import HashedHistory, SessionCache, freeze, thaw
from offturn.jsonio import Json
from offturn.messages import DEFAULT_FORMAT, new_message, parse, traits

_NOT_SERVED: Json = {"context_id": None, "fingerprint": None, "tokens": 0, "revision": 0}


class Prepared(Context):
    """The messages for the next model call, from the service or else made without it."""

    source: Literal["service", "last_context", "history"] = "service"
    """Without the service it is the last context plus what is new, or the history as it came."""
    context_id: str | None  # type: ignore[assignment]
    """It is None, and `tokens` and `revision` are 0, unless the source is the service."""
    origins: list[int | None] = Field(default_factory=list)
    """For each of `messages`, its index in your history, or None if offturn changed or made it."""
    cached: int | None = None
    """If this context does not continue the client's last, how many messages they begin alike."""


def without_service(event: Json, history: HashedHistory, cached: SessionCache) -> Prepared:
    """Returns the last context plus what is new if the event continues it, else the history."""
    messages, system, format = event["messages"], event.get("system"), event.get("format")
    earlier_system = thaw(cached.system) if cached.system else None
    last = cached.context_before(history)
    fields: Json
    if last and format in (None, last.fields["format"]):
        fields = last.laid_over(messages) | {"source": "last_context"}
        if system not in (None, earlier_system):
            _put_system(fields, system, replacing=bool(earlier_system))
    else:
        detected = filter(None, (parse(each).format for each in messages))
        format = format or next(detected, DEFAULT_FORMAT)
        fields = {"source": "history", "system": None, "format": format, "epoch": 0}
        fields |= {"messages": messages[:], "origins": [*range(len(messages))]}
        _put_system(fields, earlier_system if system is None else system, replacing=False)
    return Prepared.of(fields | _NOT_SERVED)


def detached(prepared: Prepared) -> Prepared:
    """Returns a copy that the caller may change, without its history's `meta` and cache marks."""
    messages = [
        each if origin is None else parse(each).unmarked.raw
        for each, origin in zip(prepared.messages, prepared.origins, strict=True)
    ]
    copied = thaw(freeze({"messages": messages, "system": prepared.system}))
    return prepared.model_copy(update=copied)


def _put_system(fields: Json, system: str | list[Json] | None, *, replacing: bool) -> None:
    prompt = new_message("system", system).unmarked if system else None
    if not traits(fields["format"]).system_is_a_field:
        fields["messages"][: int(replacing)] = [prompt.raw] if prompt else []
        fields["origins"][: int(replacing)] = [None] if prompt else []
    else:
        fields["system"] = prompt.raw_content if prompt else None
