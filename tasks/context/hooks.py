"""What the events of a session mean for its context, before anyone asks for one.

Every message that is stored or set aside has to pass through here, or cached windows go stale.
"""

from collections.abc import Sequence
from dataclasses import replace

from offturn.context import happenings as told
from offturn.context.compaction.boundary import restorable
from offturn.context.entries import SHORT, WindowEntry
from offturn.context.planner import budget_of
from offturn.context.records import read_compaction, read_view, write_view
from offturn.context.settings import ContextSettings
from offturn.context.snapshot import Snapshot
from offturn.context.state import EpochReason, Serving, State
from offturn.context.state_records import read_first_revision, read_serving
from offturn.context.tokens.sizes import content_tokens, message_tokens, tools_tokens
from offturn.context.views import View
from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import Format, Message, parse
from offturn.messages.formats.usage import read_usage
from offturn.settings import SessionSettings
from offturn.store import compactions, prompts
from offturn.store import windows as stored_windows
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks.context import costs, provenance, windows
from offturn.tasks.context.executor import HEAVY_BYTES, Executor, new_change, state_of
from offturn.tasks.service import Service
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Turn

_RESTORED_COMPACTIONS = 100
_NO_VIEW = View()


def after_begin(work: UnitOfWork, session: Session) -> None:
    if session.revision:
        Executor(work, session).tell(told.Began(revision=session.revision))


def after_delete(work: UnitOfWork, session: Session) -> None:
    work.service.windows.discard(session.id)


def predates_delete(session: Session, context_id: str | None) -> bool:
    """Whether the context with this id was served before the session was last deleted."""
    if (numbers := _numbers(context_id)) is None:
        return False
    return numbers[0] < (read_first_revision(session.context) if session.live else session.revision)


def after_turn(
    work: UnitOfWork,
    session: Session,
    event: Turn,
    stored: Sequence[Stored],
    *,
    replaced: bool = False,
    system_changed: bool,
) -> None:
    context = Executor(work, session)
    serving = None if event.context_lost else _answered(context, event.context_id)
    _take_report(context, event, serving, stored)
    if replaced:
        _rewind(context, start=0)
    if system_changed or session.tools != context.state.tools:
        system = prompts.system(work.tx, session) if event.system is None else event.system
        declared = prompts.tools(work.tx, session) if event.tools is None else event.tools
        tokens = content_tokens(system) + tools_tokens(declared)
        context.tell(told.PromptChanged(tokens=tokens, tools=session.tools))
    basis = _basis(context.state, session, event, serving, stored[0].position) if stored else ""
    _append(context, stored, basis=basis, format=event.format)


def after_rewind(
    work: UnitOfWork, session: Session, start: int, kept: Sequence[Stored] = ()
) -> None:
    """`kept` is what was stored again after the cut. The next look at the window reads it."""
    _rewind(Executor(work, session), start=start)


def after_prompt_dropped(work: UnitOfWork, session: Session, position: int) -> None:
    """The system message at this position was set aside. No summary covers one, so they stay."""
    rewound = told.Rewound(change=new_change(position), retired=None, reason=EpochReason.REWIND)
    Executor(work, session).tell(rewound)


def after_rewrite(
    work: UnitOfWork, session: Session, start: int, *, retire_summaries: bool
) -> None:
    """Takes note that the caller replaced or dropped messages from position `start` on.

    The caller made that change itself, so the thinking after it counts as valid for as long as
    the context has the messages as they were sent.
    """
    basis = windows.system_basis(session)
    for row in stored_windows.between(work.tx, session.id, first=start, last=session.last_position):
        view = read_view(row.view)
        if view.basis != basis and parse(row.message).has_signed_reasoning:
            record, stub = (
                write_view(replace(view, basis=basis)),
                row.message if row.is_stub else None,
            )
            stored_windows.put_view(work.tx, session.id, row.position, record, stub)
    if retire_summaries:
        _rewind(Executor(work, session), start=start)
    else:
        after_prompt_dropped(work, session, start)


def after_configure(work: UnitOfWork, session: Session, before: SessionSettings) -> None:
    settings = work.settings(session)
    changed = (getattr(settings, x) != getattr(before, x) for x in ContextSettings.model_fields)
    if session.spans and any(changed):
        context = Executor(work, session)
        if settings.threshold > before.threshold and context.state.compactions:
            _restore(context)
        context.tell(told.Reconfigured(limit_changed=settings.limit != before.limit))


def check_settings(service: Service, settings: SessionSettings) -> None:
    """Refuses what only the deployment can know to be wrong."""
    known = ("llm", "digest", *service.summarisers)
    if settings.summariser not in known:
        raise Invalid(f"settings.summariser: must be one of {', '.join(known)}")


def compaction_page(
    work: UnitOfWork, session: Session, *, after: int, limit: int
) -> tuple[list[Json], bool]:
    """Returns the compactions after the one with this number, and whether more follow."""
    rows = compactions.history(work.tx, session.id, after=after, limit=limit + 1)
    return provenance.described(state_of(session), rows[:limit]), len(rows) > limit


def _take_report(
    context: Executor, event: Turn, serving: Serving | None, stored: Sequence[Stored]
) -> None:
    """Takes in what the provider said about the call that a turn answers."""
    if serving and event.too_long and not event.shadow:
        context.tell(told.Refused(estimate=serving.estimate))
    if not event.usage:
        return
    answer = [parse(each.message) for each in stored]
    usage = read_usage(event.usage, answer)
    if usage.total_input or usage.output:
        costs.record_call(context, event, usage, serving, answer)
    if serving and usage.context_tokens and not event.shadow:
        context.tell(told.UsageReported(estimate=serving.estimate, tokens=usage.context_tokens))


def _append(
    context: Executor, stored: Sequence[Stored], *, basis: str, format: Format | None
) -> None:
    state, is_heavy = context.state, sum([each.size for each in stored]) > HEAVY_BYTES
    new: list[tuple[Stored, Message, View]] = []
    tokens, may_shrink, detected = 0, False, None
    for each in stored:
        message, view = parse(each.message), _NO_VIEW
        if not message.is_plain:
            view = _first_view(context, each, message, basis=basis, format=format)
            message = parse(each.message, view.format) if view.format else message
            if message.results or message.calls or message.format == "responses":
                detected = message.format
            may_shrink = may_shrink or any(len(result.text) >= SHORT for result in message.results)
        tokens += each.size // 4 if is_heavy else message_tokens(message)
        new.append((each, message, view))
    # A window that nobody has looked at has no log of changes, and no worker has a copy of it.
    is_logged = bool(stored and state.changes)
    appended = told.Appended(
        tokens=tokens,
        change=new_change(stored[0].position) if is_logged else None,
        format=format or detected,
        is_heavy=is_heavy,
        may_shrink=may_shrink and context.settings.shrink,
    )
    context.tell(appended, _extended_copy(context, new) if is_logged else None)


def _first_view(
    context: Executor, stored: Stored, message: Message, *, basis: str, format: Format | None
) -> View:
    """Stores what only the turn knows about a message."""
    if message.has_signed_reasoning:
        view = View(basis=basis)
    elif format and message.is_system:
        view = View(format=format)  # It then keeps its place in the history.
    else:
        return _NO_VIEW
    tx, session = context.work.tx, context.session.id
    stored_windows.put_view(tx, session, stored.position, write_view(view), None)
    return view


def _extended_copy(context: Executor, new: list[tuple[Stored, Message, View]]) -> Snapshot | None:
    """Returns this worker's copy of the window with the new messages, if it was current."""
    copy, state = context.cached(), context.state
    entries = [WindowEntry(each.position, message, view, each.at) for each, message, view in new]
    if copy is None or (copy.changes, copy.upto) != (state.changes, entries[0].position - 1):
        return None
    window = copy.window.extended(entries, keep_last_user=state.shows_last_user)
    return copy._replace(window=window, upto=entries[-1].position)


def _restore(context: Executor) -> None:
    """Retires the compactions whose messages fit in the window now that it has grown."""
    state = context.state._replace(refused=0)
    after = state.compactions - _RESTORED_COMPACTIONS
    rows = compactions.history(context.work.tx, context.session.id, after=after)
    active = [read_compaction(row.body["cut"]) for row in rows if row.active]
    budget = budget_of(state, context.conditions)
    if start := restorable(active, state.estimate - state.ready_frees, budget):
        _rewind(context, start=start, reason=EpochReason.RESTORED)


def _rewind(context: Executor, *, start: int, reason: EpochReason = EpochReason.REWIND) -> None:
    """Retires every summary of the messages from position `start` on, made or in the making."""
    tx, id, retired = context.work.tx, context.session.id, None
    if context.state.compactions:
        first, last_left = compactions.retire(tx, id, start=start)
        if first is not None:
            before = provenance.of_number(context.work, context.session, first)["tokens_before"]
            retired = told.Retired(first=first, tokens_before=before, last_left=last_left)
    context.tell(told.Rewound(change=new_change(start), retired=retired, reason=reason))


def _answered(context: Executor, context_id: str | None) -> Serving | None:
    """Returns the record of the context that a turn's answer was written from."""
    last = context.state.last_served
    if last is None or context_id in (None, last.context_id):
        return last
    _, number = _numbers(context_id) or (0, 0)
    found = compactions.served(context.work.tx, context.session.id, first=number, last=number)
    return next((each for each in map(read_serving, found) if each.context_id == context_id), None)


def _numbers(context_id: str | None) -> tuple[int, int] | None:
    """Returns the revision and the number of the serving that make up a context's id."""
    revision, _, number = (context_id or "").partition("-")
    digits = revision + number
    if not (revision and number and digits.isascii() and digits.isdigit() and len(digits) < 18):
        return None
    return int(revision), int(number)


def _basis(state: State, session: Session, event: Turn, serving: Serving | None, first: int) -> str:
    """Returns the context from which the turn's thinking was written, or "" if it is unknown."""
    if state.last_served is None or event.shadow or event.bypassed:
        return windows.system_basis(session)
    # A message that came in while the model was answering precedes the answer, yet it never saw it.
    overtaken = event.context_id and serving and serving.upto != first - 1
    return serving.hash if serving and not overtaken else ""
