"""Writes the embedded Redis's replies in Redis's protocol, RESP, of version 2 or 3."""

from typing import Any

from redis import exceptions

_STATUSES = (b"OK", b"PONG", b"QUEUED")
# Clients tell these errors apart by their first word.
_ERROR_CODES: dict[type, str] = {
    exceptions.NoScriptError: "NOSCRIPT",
    exceptions.AuthenticationError: "NOAUTH",
    exceptions.ExecAbortError: "EXECABORT",
}


def protocol_agreed(reply: Any) -> int | None:
    """Returns 3 if this is the reply to `HELLO 3`, which is a map that names the version."""
    return 3 if isinstance(reply, dict) and reply.get(b"proto", reply.get("proto")) == 3 else None


def encode(reply: Any, protocol: int) -> bytes:
    if isinstance(reply, bytes) and reply in _STATUSES:
        return b"+%s\r\n" % reply
    return _value(reply, protocol)


def _value(value: Any, protocol: int) -> bytes:
    match value:
        case None:
            return b"_\r\n" if protocol == 3 else b"$-1\r\n"
        case bytes():
            return b"$%d\r\n%s\r\n" % (len(value), value)
        case int():
            return b":%d\r\n" % value
        case float() if protocol == 3:
            return b",%r\r\n" % value
        case str() | float():
            return _value(str(value).encode(), protocol)
        case Exception():
            message = " ".join(str(value).split())
            return f"-{_ERROR_CODES.get(type(value), 'ERR')} {message}\r\n".encode()
        case dict():
            items = [item for pair in value.items() for item in pair]
            start = b"%%%d\r\n" % len(value) if protocol == 3 else b"*%d\r\n" % len(items)
            return start + b"".join(_value(item, protocol) for item in items)
        case _:
            return b"*%d\r\n" % len(value) + b"".join(_value(item, protocol) for item in value)
