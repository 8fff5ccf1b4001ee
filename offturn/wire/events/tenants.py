"""The operator's events that manage tenants. `offturn tenants` sends them."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from offturn.jsonio import Json
from offturn.wire.events.base import Event, TenantName

Option = Literal["retention_days", "monthly_budget", "provider", "base_url", "sealed_key"]
_Amount = Annotated[float, Field(ge=0, lt=1e9, strict=True, allow_inf_nan=False)]


class SetTenant(Event):
    """Adds a tenant, or changes one. A field that is left out stays as it is."""

    operator_only = True
    type: Literal["tenant_set"] = "tenant_set"
    name: TenantName = Field(description="The tenant's name.")
    create: StrictBool = Field(
        default=False, description="The tenant is added. The answer is `conflict` if it exists."
    )
    token_hash: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = Field(
        default=None,
        description="The SHA-256 of its new token, in hex. A token is `offturn_tenant_` and at"
        " least 32 random characters.",
    )
    grace_seconds: _Amount = Field(
        default=0, description="With `token_hash`, the old token works for this much longer."
    )
    settings: Json = Field(
        default_factory=dict,
        description="Its sessions' default settings to change. `null` returns one to the"
        " deployment's.",
    )
    retention_days: Annotated[_Amount, Field(gt=0)] | None = Field(
        default=None, description="Its sessions are deleted this long after their last change."
    )
    monthly_budget: _Amount | None = Field(
        default=None, description="What its titles and summaries may cost in a month, in dollars."
    )
    provider: Literal["anthropic", "openai"] | None = Field(
        default=None, description="Its own provider for titles and summaries."
    )
    base_url: Annotated[str, Field(pattern=r"^https?://[^\s@?#]+$", max_length=2000)] | None = (
        Field(default=None, description="That provider's address, which holds no credentials.")
    )
    sealed_key: Annotated[str, Field(max_length=16_000)] | None = Field(
        default=None, description="That provider's API key, as `offturn tenants` encrypts it."
    )
    unset: list[Option] = Field(default_factory=list, description="The fields to clear.")


class RemoveTenant(Event):
    """Removes a tenant. Its token stops working, and a job deletes all of its data."""

    operator_only = True
    type: Literal["tenant_remove"] = "tenant_remove"
    name: TenantName = Field(description="The tenant's name.")


class ListTenants(Event):
    """Lists the tenants, other than the default one."""

    changes = False
    operator_only = True
    type: Literal["tenant_list"] = "tenant_list"
