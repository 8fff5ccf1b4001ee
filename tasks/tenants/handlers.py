"""The events that add, change, list and remove tenants, and the job that deletes one's data."""

from msgspec.structs import replace
from redis import RedisError

from offturn.errors import Conflict, Invalid, NotFound, Unavailable
from offturn.jsonio import Json
from offturn.store import costs, erasure, tenants
from offturn.store.session import Session
from offturn.store.tenants import Tenant
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.service import Queue
from offturn.tasks.sessions import lifecycle
from offturn.tasks.tenants import sealing
from offturn.tasks.tenants.cache import api_key, check_priced
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tenancy import DEFAULT_TENANT, qualify
from offturn.wire.events.tenants import ListTenants, RemoveTenant, SetTenant

_REMOVAL = "remove_tenant"
_REMOVED_AT_ONCE = 500
_OPTIONS = ("retention_days", "monthly_budget", "provider", "base_url", "sealed_key")


def set_tenant(work: UnitOfWork, event: SetTenant) -> Json:
    before = _new(work, event.name) if event.create else _existing(work, event.name)
    if before.removing:
        raise NotFound("That tenant is being removed.")
    changes: Json = dict.fromkeys(event.unset)
    changes |= event.model_dump(include=set(_OPTIONS), exclude_none=True)
    if changes.get("provider", before.provider) != before.provider:
        # One provider's key must never be sent to another.
        changes = {"base_url": None, "sealed_key": None} | changes
    settings, changes["settings"] = lifecycle.overridden(
        work, work.service.defaults, {**before.settings, **event.settings}
    )
    if event.token_hash:
        changes["token_hash"], changes["old_token_hash"] = event.token_hash, before.token_hash
        changes["old_token_until"] = event.grace_seconds and work.now + event.grace_seconds
    tenant = replace(before, **changes)
    _check_provider(work, tenant)
    if tenant.monthly_budget:
        check_priced(work.config, settings.title_model)
        check_priced(work.config, settings.summary_model)
    if event.sealed_key and api_key(tenant, work.config.secret_key) is None:
        raise Invalid("sealed_key: it was not sealed for this tenant, to the workers' public key.")
    (tenants.add if event.create else tenants.put)(work.tx, tenant)
    _announce(work, tenant)
    return {}


def list_tenants(work: UnitOfWork, event: ListTenants) -> Json:
    shown = ("name", "created_at", "settings", "retention_days", "monthly_budget", "provider")
    secret = work.config.secret_key
    return {
        "tenants": [
            {
                **{name: getattr(each, name) for name in (*shown, "base_url", "removing")},
                "has_key": each.sealed_key is not None,
                "spent": costs.own_spend(work.tx, each.name, work.now),
            }
            for each in tenants.every(work.tx).values()
        ],
        "public_key": secret and sealing.public_key(secret.get_secret_value()),
    }


def remove_tenant(work: UnitOfWork, event: RemoveTenant) -> Json:
    created_at = _existing(work, event.name).created_at
    tenant = Tenant(name=event.name, created_at=created_at, removing=True)
    tenants.put(work.tx, tenant)
    _announce(work, tenant)
    # A job needs a session. This one has the empty id, which no event can name.
    work.act_for(event.name)
    holder = work.session(qualify(event.name, ""))
    holder.seq = 1  # A session with no update would be given no row.
    work.start_job(holder, _REMOVAL, Queue.QUICK)
    return {}


def _new(work: UnitOfWork, name: str) -> Tenant:
    if name.lower() == DEFAULT_TENANT:
        raise Invalid(f"name: {DEFAULT_TENANT} is the tenant of the events that name none.")
    if found := tenants.find(work.tx, name):
        raise Conflict(f"That tenant {'is being removed' if found.removing else 'exists'}.")
    return Tenant(name=name, created_at=work.now)


def _existing(work: UnitOfWork, name: str) -> Tenant:
    if name == DEFAULT_TENANT:
        raise Invalid("name: the default tenant has the deployment's own token and settings.")
    if tenant := tenants.find(work.tx, name, lock=True):
        return tenant
    raise NotFound("There is no such tenant.")


def _check_provider(work: UnitOfWork, tenant: Tenant) -> None:
    if tenant.provider is None and (tenant.base_url or tenant.sealed_key):
        raise Invalid("provider: a key or a base URL needs one, anthropic or openai.")
    if tenant.provider == "anthropic" and not tenant.sealed_key:
        raise Invalid("provider: anthropic needs the tenant's own key.")
    if tenant.provider == "openai" and not tenant.base_url:
        raise Invalid("provider: openai needs a base URL.")


def _announce(work: UnitOfWork, tenant: Tenant) -> None:
    """Shows a change to the rest of the batch, and to the API and the proxy before the reply."""
    work.tenants[tenant.name] = tenant
    work.changes_tenants = True


def _remove(attempt: Attempt) -> None:
    """Deletes some of a tenant's sessions and goes back in line, until none is left."""
    service = attempt.service

    def step(work: UnitOfWork, holder: Session) -> None:
        name = holder.tenant
        assert name is not None
        # Batches that began before the tenant was removed may still be writing to it.
        work.tx.wait_for_sharers(name)
        ids = erasure.sessions_of_tenant(work.tx, name, limit=_REMOVED_AT_ONCE)
        work.tx.lock(ids, now=work.now)
        for id in ids:
            lifecycle.cancel_jobs(work, work.session(id, unreadable_too=True))
            service.histories.discard(id)
        erasure.drop_sessions(work.tx, ids)
        service.relay.announce_dropped(ids)
        if ids:
            work.start_job(holder, _REMOVAL, Queue.QUICK)
            return
        service.relay.forget_tenant(name)
        work.end_job(holder, _REMOVAL)
        erasure.drop_sessions(work.tx, [holder.id])
        erasure.drop_tenant(work.tx, name)
        costs.forget_tenant(work.tx, name)
        tenants.remove(work.tx, name, now=work.now)
        work.removes_text = True

    try:
        attempt.step(step)
    except RedisError as error:  # As in any outage, the job starts again when its lease ends.
        raise Unavailable(f"Cannot use Redis: {error}") from None


def _remove_again(work: UnitOfWork, holder: Session) -> None:
    work.start_job(holder, _REMOVAL, Queue.QUICK)


JOB_TYPE = JobType(name=_REMOVAL, run=_remove, retry=_remove_again)
