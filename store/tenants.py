"""The tenants' records. The default tenant has none."""

from collections.abc import Collection, Iterable

from msgspec import Struct, field
from sqlalchemy import delete, select

from offturn.jsonio import Json, loads
from offturn.store import costs, idempotency, records
from offturn.store.idempotency import IdempotencyRecord
from offturn.store.tables import tenants
from offturn.store.transaction import Lookup, Transaction
from offturn.tenancy import qualify

_t = tenants.c


class Tenant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    created_at: float
    token_hash: str | None = None
    old_token_hash: str | None = None
    old_token_until: float = 0
    """After a rotation, the old token works until this time."""
    settings: Json = field(default_factory=dict)
    retention_days: float | None = None
    monthly_budget: float | None = None
    provider: str | None = None
    base_url: str | None = None
    sealed_key: str | None = None
    removing: bool = False

    def token_hashes(self, now: float) -> list[str]:
        """Returns the hashes of the tokens that are valid now."""
        old = self.old_token_hash if now < self.old_token_until else None
        return [each for each in (self.token_hash, old) if each]


def lookup(names: Collection[str]) -> Lookup:
    return Lookup(tenants, names)


def from_rows(rows: Iterable[Json]) -> dict[str, Tenant]:
    return {row["name"]: records.read(Tenant, loads(row["body"])) for row in rows}


def find(tx: Transaction, name: str, *, lock: bool = False) -> Tenant | None:
    query = select(tenants).where(_t.name == name)
    rows = tx.execute(query.with_for_update() if lock else query, tenants).mappings()
    return from_rows(map(dict, rows)).get(name)


def every(tx: Transaction) -> dict[str, Tenant]:
    return from_rows(map(dict, tx.execute(select(tenants).order_by(_t.name), tenants).mappings()))


def is_within_budget(tx: Transaction, tenant: Tenant, now: float) -> bool:
    """Says whether the tenant's titles and summaries have cost less than its budget this month."""
    budget = tenant.monthly_budget
    return budget is None or costs.own_spend(tx, tenant.name, now) < budget


def add(tx: Transaction, tenant: Tenant) -> None:
    tx.add(tenants, _row(tenant))


def put(tx: Transaction, tenant: Tenant) -> None:
    tx.put(tenants, _row(tenant))


def remove(tx: Transaction, name: str, *, now: float) -> None:
    """Removes the tenant's row. A hash of its name stays for as long as an event's id does."""
    tx.execute(delete(tenants).where(_t.name == name), tenants)
    idempotency.forget(tx, _removal_key(name))
    idempotency.add(tx, _removal_key(name), "tenant_remove", IdempotencyRecord("", None), now=now)


def was_removed(tx: Transaction, name: str) -> bool:
    return bool(idempotency.find(tx, [_removal_key(name)]))


def _removal_key(name: str) -> str:
    return idempotency.sessionless_key(qualify(name, ""), "")


def _row(tenant: Tenant) -> Json:
    body = records.dump(records.write(tenant))
    return {"name": tenant.name, "body": body, "created_at": tenant.created_at}
