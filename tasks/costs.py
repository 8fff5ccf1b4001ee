"""Bills the calls of offturn's own models, and answers the `costs` event."""

from datetime import UTC, datetime

from offturn.context.costs import MILLION, Totals, price
from offturn.errors import NotFound
from offturn.jsonio import Json
from offturn.messages.formats.usage import Usage
from offturn.models import facts_of
from offturn.store import costs, sessions
from offturn.store.costs import Group, Payer, Selection
from offturn.store.jobs import Job
from offturn.store.session import Session
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tenancy import DEFAULT_TENANT, plain, tenant_of
from offturn.wire.events.costs import MOST_GROUPS, GetCosts

COUNTED = ("calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def payer_of(session: Session, *, by_name: bool = True) -> Payer:
    """A call that ends after its session was deleted must not bring the names back."""
    tenant = tenant_of(session.id) or ""
    return Payer(tenant, session.owner or "", session.id) if by_name else Payer(tenant)


def record_own_call(
    work: UnitOfWork,
    session: Session,
    job: Job,
    *,
    model: str,
    input_tokens: int,
    output_tokens: int,
) -> None:
    """Bills one call that a job made for a title or a summary."""
    facts = facts_of(model, at=work.now).overridden(
        input_price=work.config.model_input_price, output_price=work.config.model_output_price
    )
    totals = price(Usage(input=input_tokens, output=output_tokens), facts)
    payer = payer_of(session, by_name=session.live and session.created_at <= job.created_at)
    if work.tenant and work.tenant_record(work.tenant) is None:
        payer = Payer(costs.REMOVED)  # The call ended after its tenant was removed.
    costs.add(work.tx, payer, totals, model=model, at=work.now, own=True)


def report(work: UnitOfWork, event: GetCosts) -> Json:
    chosen = Selection(
        tenant="" if event.tenant == DEFAULT_TENANT else event.tenant,
        owner=event.owner,
        session=event.session,
        model=event.model,
        since=event.since,
        until=event.until,
    )
    if event.session is not None:
        if event.owner not in (None, work.existing(event.session).owner):
            raise NotFound("That owner has no such session.")
        chosen = chosen._replace(owner=None)  # Its first calls may have had no owner, or another.
    limit = event.limit or MOST_GROUPS
    groups = costs.grouped(work.tx, chosen, event.by, limit=limit + 1)
    more = len(groups) > limit
    chat = own = Totals()
    for group in costs.grouped(work.tx, chosen, None, limit=1) if more else groups:
        chat, own = chat.plus(group.chat), own.plus(group.own)
    return {**_sums(chat, own), "groups": _named(work, groups[:limit], event.by), "more": more}


def _named(work: UnitOfWork, groups: list[Group], by: str | None) -> list[Json]:
    if by is None:
        return []
    if by == "day":
        groups = sorted(groups, key=lambda group: group.key)
    titles = sessions.titles(work.tx, [group.key for group in groups]) if by == "session" else {}
    return [
        {**_name(key, by), "title": titles.get(key), **_sums(chat, own)}
        for key, chat, own in groups
    ]


def _name(key: str, by: str) -> Json:
    if by == "day":
        date = datetime.fromtimestamp(int(key) * costs.DAY, UTC).date()
        return {"key": date.isoformat(), "tenant": None}
    if by == "tenant":
        return {"key": None if key == costs.REMOVED else key or DEFAULT_TENANT, "tenant": None}
    if by == "model":
        return {"key": key or None, "tenant": None}
    return {"key": plain(key) or None, "tenant": tenant_of(key)}


def _sums(chat: Totals, own: Totals) -> Json:
    without = chat.billed_without
    return {
        **{name: getattr(chat, name) for name in COUNTED},
        "shadow_calls": chat.shadow_calls,
        "priced_calls": chat.priced_calls,
        "unpriced_calls": chat.calls - chat.priced_calls,
        "cost": chat.cost / MILLION if chat.priced_calls else None,
        "own_calls": own.calls,
        "own_unpriced_calls": own.calls - own.priced_calls,
        "own_input_tokens": own.input_tokens,
        "own_output_tokens": own.output_tokens,
        "own_cost": own.cost / MILLION if own.priced_calls else None,
        "tokens_saved": chat.tokens_saved,
        "input_share_saved": round(1 - chat.billed_with / without, 4) if without else None,
        "saving": (chat.saving - own.cost) / MILLION if chat.priced_calls else None,
    }
