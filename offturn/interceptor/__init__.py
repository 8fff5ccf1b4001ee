"""Puts offturn under a program that only calls a provider's API.

Each model call is synced to a session, sent with that session's context, and recorded. This is a
gateway like any other, and speaks nothing but the wire contract.
"""

from offturn.interceptor.transport import AsyncTransport, Transport

__all__ = ["AsyncTransport", "Transport"]
