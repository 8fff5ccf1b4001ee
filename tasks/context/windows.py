"""Loads a session's window for the rules, and stores what they made of it."""

from dataclasses import dataclass, replace

from offturn.context import Summariser
from offturn.context.entries import WindowEntry
from offturn.context.fitter import Fitted, Fitter
from offturn.context.preparation import rules_of, unprepared
from offturn.context.records import read_compaction, read_view, write_compaction, write_view
from offturn.context.shrink import SHRINKERS
from offturn.context.window import Compaction, Window
from offturn.jsonio import Json
from offturn.settings import SessionSettings
from offturn.store import compactions, messages
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks.context.state import State
from offturn.tasks.service import Queue
from offturn.tasks.unit_of_work import UnitOfWork

PREPARE = "prepare"
SUMMARY = "summary"
HEAVY_BYTES = 256 * 1024
"""More new text than this is worked on by a job, so that it holds up no lane."""

_UPDATE_FIELDS = ("source", "source_ids", "tokens_before", "tokens_after", "reason")


@dataclass(frozen=True, kw_only=True)
class Loaded:
    fitter: Fitter
    window: Window
    ready: Compaction | None

    @property
    def is_heavy(self) -> bool:
        rules = rules_of(self.fitter.settings)
        return sum(unprepared(each, rules) for each in self.window.tail) > HEAVY_BYTES

    def fit(self, *, serving: bool) -> Fitted:
        return self.fitter.fit(self.window, ready=self.ready, serving=serving)

    def latest(self) -> Fitted:
        """The window under its newest cut, whether or not that is in use yet."""
        return self.fitter.measure(self.window.under(self.ready) if self.ready else self.window)


def plugin(work: UnitOfWork, settings: SessionSettings) -> Summariser | None:
    return work.service.summarisers.get(settings.summariser)


def writes(work: UnitOfWork, settings: SessionSettings) -> bool:
    """Whether summaries are written in the background, rather than made at once."""
    by_model = settings.summariser == "llm" and work.has_model(Queue.SUMMARIES)
    return not settings.trim and (by_model or plugin(work, settings) is not None)


def is_far_over(state: State, settings: SessionSettings) -> bool:
    return state.estimate > max(0, state.meter.capacity(settings.limit)) + HEAVY_BYTES // 4


def entry(stored: Stored) -> WindowEntry:
    return WindowEntry(stored.position, stored.message, read_view(stored.view))


def system_basis(session: Session) -> str:
    return f"unserved:{session.system}"


def load(work: UnitOfWork, session: Session, state: State, format: str | None = None) -> Loaded:
    tx, settings = work.tx, work.settings(session)
    rows = compactions.numbered(tx, session.id, {state.cut, state.ready} - {0})
    cuts = {row.number: read_compaction(row.body["cut"]) for row in rows}
    cut = cuts.get(state.cut, Compaction())
    stored = messages.active(tx, session.id, after=cut.upto)
    if cut.upto:
        kept = messages.active_system(tx, session.id, upto=cut.upto)
        kept += messages.at(tx, session.id, cut.positions)
        stored[:0] = sorted(kept, key=lambda each: each.position)
    window = Window(
        system=messages.prompt(tx, session.id, session.system),
        system_basis=system_basis(session),
        entries=[entry(each) for each in stored],
    )
    fitter = Fitter(
        settings=settings,
        shrinkers=(*work.service.shrinkers, *SHRINKERS),
        format=format or settings.format or state.shape or "openai",
        meter=state.meter,
        served_upto=state.last["upto"] if state.last else 0,
        has_summariser=writes(work, settings),
    )
    return Loaded(
        fitter=fitter,
        window=window.under(cut, keep_last_user=state.recall),
        ready=cuts.get(state.ready),
    )


def store(work: UnitOfWork, session: Session, state: State, loaded: Loaded, fitted: Fitted) -> None:
    """Keeps the views and the cut that were made from `loaded`."""
    store_views(work, session, loaded.window, fitted.window)
    cut = fitted.window.compaction
    if fitted.provenance:
        previous = loaded.ready.number if loaded.ready else state.cut
        state.adopt(record(work, session, state, fitted, fitted.provenance, previous))
        state.owed = loaded.fitter.has_summariser and cut.written_upto < cut.upto
    elif cut.number != state.cut:
        state.adopt(cut.number)
    state.estimate = fitted.rendered.estimate


def store_views(work: UnitOfWork, session: Session, loaded: Window, changed: Window) -> None:
    earlier = {each.position: each for each in loaded.entries}
    for each in changed.entries:
        if each.view != (before := earlier[each.position]).view:
            messages.set_view(work.tx, session.id, each.position, write_view(each.view))
            _announce(work, session, before, each)


def record(
    work: UnitOfWork,
    session: Session,
    state: State,
    fitted: Fitted,
    provenance: Json,
    previous: int,
) -> int:
    """Stores and announces the window's cut as a new compaction, and returns its number."""
    state.cuts += 1
    cut = replace(fitted.window.compaction, number=state.cuts)
    if cut.written_summary and not cut.written_in:
        cut = replace(cut, written_in=cut.number)
    provenance = {
        **unspent(provenance),
        "id": f"c{cut.number}",
        "previous": f"c{previous}" if previous else None,
        "created_at": work.now,
    }
    # Every context loads this row, and as one string the ids of a long import cost it little.
    packed = {**provenance, "source_ids": " ".join(provenance["source_ids"])}
    body = {"provenance": packed, "cut": write_compaction(cut)}
    row = compactions.Row(number=cut.number, upto=cut.upto, active=True, body=body)
    compactions.put(work.tx, session.id, row)
    work.emit(session, "compacted", **{name: provenance[name] for name in _UPDATE_FIELDS})
    work.counts["compactions"] += 1
    return cut.number


def provenance_of(row: compactions.Row) -> Json:
    packed = row.body["provenance"]
    return {**packed, "source_ids": packed["source_ids"].split()}


def unspent(provenance: Json) -> Json:
    return {"model": None, "model_calls": 0, "input_tokens": 0, "output_tokens": 0, **provenance}


def records(work: UnitOfWork, session: Session, *, last: int | None = None) -> list[Json]:
    """The session's compactions, of which only the newest that was not undone is `active`."""
    state = State.of(session)
    rows = compactions.history(work.tx, session.id, after=state.cuts - (last or state.cuts))
    return [
        {
            **provenance_of(row),
            "summary": row.body["cut"]["summary"] or None,
            "active": row.number == (state.ready or state.cut),
        }
        for row in rows
    ]


def _announce(work: UnitOfWork, session: Session, before: WindowEntry, after: WindowEntry) -> None:
    for number in range(len(after.results)):
        if (form := after.view.results.get(number)) and form != before.view.results.get(number):
            sizes = {"tokens_before": form.tokens_before, "tokens_after": form.tokens_after}
            work.emit(session, "shrunk", ref=after.ref(number), **sizes, echo=bool(form.echo))
