"""The error tree. Each class has the code that it travels under on the wire."""

from typing import Any, ClassVar

from pydantic import ValidationError

from offturn.jsonio import Json


class OffturnError(Exception):
    """The root of every error that offturn raises. The message never holds a session's text."""

    code = "internal"
    _by_code: ClassVar[dict[str, type["OffturnError"]]] = {}

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def __init_subclass__(cls) -> None:
        if "code" in vars(cls):  # A class that only inherits its code does not stand for it.
            OffturnError._by_code.setdefault(cls.code, cls)

    def to_wire(self) -> Json:
        return {"code": self.code, "message": self.message, **self.details}

    @staticmethod
    def from_wire(error: Json) -> "OffturnError":
        """The typed error for a reply's `error`. An unknown code gives the root class."""
        details = dict(error)
        code, message = details.pop("code"), details.pop("message")
        raised = OffturnError._by_code.get(code, OffturnError)(message, **details)
        raised.code = code
        return raised


class Invalid(OffturnError, ValueError):
    """The event, setting or argument is malformed."""

    code = "invalid"

    @classmethod
    def from_validation(cls, error: ValidationError, *, within: str = "") -> "Invalid":
        """Names the wrong fields without quoting their values."""
        causes = []
        for fault in error.errors(include_input=False, include_url=False)[:5]:
            place = ".".join(ascii(part).strip("'")[:64] for part in fault["loc"])
            place = ".".join(filter(None, (within, place)))
            cause = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                cause = "no such setting"
            causes.append(f"{place}: {cause}" if place else cause)
        return cls("; ".join(causes))


class TooLarge(OffturnError):
    """The event is past a limit of size or depth."""

    code = "too_large"


class NotFound(OffturnError):
    """No such session, message or ref."""

    code = "not_found"


class Conflict(OffturnError):
    """The sender's picture of the session is stale, or an event id was reused."""

    code = "conflict"


class TitleTaken(OffturnError):
    """Another of the owner's sessions has that title."""

    code = "title_taken"


class NothingToUndo(OffturnError):
    """The session has no such user turn."""

    code = "nothing_to_undo"


class NotRetryable(OffturnError):
    """The turn holds more than text, so its text alone cannot resend it."""

    code = "not_retryable"


class CannotFit(OffturnError):
    """What a context must hold word for word is larger than the window."""

    code = "cannot_fit"


class Gap(OffturnError):
    """The updates asked for are no longer kept. `details["first_seq"]` is the first that is."""

    code = "gap"


class Overloaded(OffturnError):
    """The session's lane is full. The event was not sent."""

    code = "overloaded"


class Unavailable(OffturnError):
    """Redis or the database cannot be reached."""

    code = "unavailable"


class NoReply(OffturnError, TimeoutError):
    """No worker answered in time. The event may still apply; resending it with its id is safe."""

    code = "no_reply"
