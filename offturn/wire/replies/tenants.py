"""Replies about tenants."""

from offturn.jsonio import Json
from offturn.wire.replies.base import Reply
from offturn.wire.updates import Model


class TenantInfo(Model):
    name: str
    """The tenant's name."""
    created_at: float
    """When it was added, in seconds since 1970."""
    settings: Json
    """Its sessions' default settings, where they are not the deployment's."""
    retention_days: float | None
    """How long its idle sessions are kept, or null for as long as the deployment's."""
    monthly_budget: float | None
    """What its titles and summaries may cost in a month, in dollars, or null for no limit."""
    spent: float
    """What they have cost in this month, by UTC."""
    provider: str | None
    """Its own provider for them, or null for the deployment's."""
    base_url: str | None
    """That provider's address."""
    has_key: bool
    """Whether it has an API key for that provider."""
    removing: bool
    """Whether it has been removed, and its data is still being deleted."""


class TenantList(Reply):
    tenants: list[TenantInfo]
    """The tenants, in order of their names."""
    public_key: str | None
    """The key that providers' keys are sealed to, or null if workers have no secret key."""
