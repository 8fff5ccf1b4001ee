"""The tenants as this process last read them, with the clients for their own providers."""

from collections.abc import Mapping

from pydantic import SecretStr

from offturn.errors import Invalid
from offturn.models import facts_of
from offturn.store.tenants import Tenant
from offturn.tasks.config import Config
from offturn.tasks.providers.anthropic import AnthropicModel
from offturn.tasks.providers.base import Model, ModelError
from offturn.tasks.providers.openai import OpenAICompatibleModel
from offturn.tasks.tenants import sealing


class TenantCache:
    """Each transaction that acts for a tenant puts its record here, for the code outside one."""

    def __init__(self) -> None:
        self.records: dict[str, Tenant] = {}
        self._models: dict[str, tuple[object, Model]] = {}

    def get(self, name: str | None) -> Tenant | None:
        return None if name is None else self.records.get(name)

    def note(self, records: Mapping[str, Tenant]) -> None:
        if any(self.records.get(name) != each for name, each in records.items()):
            self.records = {**self.records, **records}  # Other threads may be reading the old one.

    def replace_all(self, records: dict[str, Tenant]) -> None:
        self.records = records
        for name in self._models.copy().keys() - records.keys():
            self._models.pop(name, None)

    def model(self, tenant: Tenant, secret: SecretStr | None) -> Model:
        """Returns the client for a tenant's own provider. Raises ModelError if there is none."""
        made_from = tenant.provider, tenant.base_url, tenant.sealed_key
        cached = self._models.get(tenant.name)
        if cached is None or cached[0] != made_from:
            cached = self._models[tenant.name] = made_from, _connect(tenant, secret)
        return cached[1]


def api_key(tenant: Tenant, secret: SecretStr | None) -> str | None:
    """Returns the tenant's key for its provider, or None if it has none that the secret opens."""
    if tenant.sealed_key is None or secret is None:
        return None
    return sealing.unseal(tenant.sealed_key, secret.get_secret_value(), tenant=tenant.name)


def check_priced(config: Config, model: str) -> None:
    """Refuses a model for a tenant with a budget, if its calls would not count against it."""
    if config.model_input_price is None and facts_of(model).input_price is None:
        raise Invalid(
            "A budget needs the model's price, which is unknown: set OFFTURN_MODEL_INPUT_PRICE."
        )


def _connect(tenant: Tenant, secret: SecretStr | None) -> Model:
    key = api_key(tenant, secret)
    if tenant.provider == "anthropic" and key:
        return AnthropicModel(api_key=key, base_url=tenant.base_url)
    if tenant.provider == "openai" and tenant.base_url and (key or not tenant.sealed_key):
        return OpenAICompatibleModel(base_url=tenant.base_url, api_key=key)
    raise ModelError(
        "This worker's OFFTURN_SECRET_KEY does not open the tenant's key.", code="unauthorized"
    )
