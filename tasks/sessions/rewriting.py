"""Changes stored messages where a caller has rewritten its history, or has edited one message.

| The caller | Its old messages are |
|---|---|
| Drops the beginning, or summarises it | Dropped: in no context, but still searchable |
| Changes or removes messages, and goes on with the later ones | Undone, each alone |
| Does anything else | Undone from there to the end |
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from offturn.errors import Invalid, NotFound
from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.carriers import holds_summary, split_carrier
from offturn.messages.hashing import content_hash
from offturn.store import compactions, messages
from offturn.store import prefixes as stored_prefixes
from offturn.store.messages import Place, Stored, Tombstone
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.search import indexing
from offturn.tasks.sessions import prefixes, rewind, transcript
from offturn.tasks.sessions.alignment import Gap, gaps
from offturn.tasks.sessions.prefixes import Match
from offturn.tasks.sessions.sync_state import SyncState
from offturn.tasks.titles import automatic
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Sync
from offturn.wire.events.sessions import Edit

_SUMMARY_OPENERS = (
    "This session is being continued from a previous conversation",  # Claude Code
    "Another language model started to solve this problem",  # Codex
    "What did we do so far?",  # opencode
    "The conversation history before this point was compacted",  # pi
    "Here is a summary of the conversation to date",  # LangChain
)
_MOST_CHANGING = 8
_FEW_CHARACTERS = 12


@dataclass
class Rewrite:
    """What becomes of the stored messages that follow the beginning which a history shares."""

    replaced: list[tuple[Stored, Message]] = field(default_factory=list)
    removed: list[Stored] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    restored: list[int] = field(default_factory=list)
    """The positions of dropped messages that the history has again."""
    summarised: bool = False
    """Whether something new stands for the dropped messages."""
    undo_from: int | None = None
    keeps_title: bool = False
    last_kept: int = 0
    """The position of the last message that stays in the history."""
    placed: int = 0
    """How many of the history's remaining messages have a row. The rest are to be appended."""
    new_opening: int = 0
    """How many of those to be appended stand in the place of a dropped beginning."""

    @property
    def positions(self) -> list[int]:
        """The positions that change while later messages stay."""
        return [each.position for each in self.undone] + self.dropped + self.restored

    @property
    def undone(self) -> list[Stored]:
        return [old for old, _ in self.replaced] + self.removed


def edit(work: UnitOfWork, event: Edit) -> Json:
    session, new = work.existing(event.session), parse(event.message)
    if not (named := messages.named(work.tx, session.id, event.message_id)):
        raise NotFound("No active message of this session has that id.")
    old = named[0]
    if not _can_replace(old, new) or _call_ids(parse(old.message)) != _call_ids(new):
        raise Invalid("message: must have the role and the call ids of the one that it replaces.")
    if meta := old.message.get("meta"):
        new = new.with_raw({**new.raw, "meta": meta | (new.raw.get("meta") or {})})
    if "name" in old.message:
        new = new.with_raw({"name": old.message["name"], **new.raw})
    session.updated_at = work.now
    _change_in_place(work, session, Rewrite(replaced=[(old, new)]), changing=())
    session.revision += 1
    work.emit(session, "rewound", turns_undone=0, revision=session.revision)
    if old.asker is not None and old.turn == session.titling.turn:
        automatic.after_rewind(work, session, old.turn, retry=False)
        automatic.after_turn(work, session, messages.asks_of_turn(work.tx, session.id, old.turn))
    return {"revision": session.revision, "message_ids": [old.id]}


def adopt_reply(work: UnitOfWork, session: Session, found: Match) -> Match:
    """Takes the caller's copy of the latest reply, if only its calls' arguments differ.

    Some clients fill in defaults before they hand a call back. It is still the same reply, whose
    thinking stays valid, so nothing is undone. The match that is returned includes it.
    """
    if not found.new or found.position >= transcript.last_position(session):
        return found
    pairs = []
    sent = iter(found.new)
    for old in messages.forwards(work.tx, session.id, after=found.position):
        if (new := next(sent, None)) is None or not _is_same_reply(old, new):
            return found
        pairs.append((old, new))
    changed = {old.position: new for old, new in pairs if old.content_hash != content_hash(new)}
    if not changed:
        return found
    for position, new in changed.items():
        messages.overwrite(work.tx, session.id, position, new, keep_view=True)
    session.revision += 1
    stored_prefixes.remove(work.tx, session.id, start=min(changed))
    indexing.reindex(work.tx, session, changed)
    context.after_rewind(work, session, min(changed))
    return prefixes.extended(work, session, found, [old.position for old, _ in pairs])


def plan(work: UnitOfWork, session: Session, found: Match, event: Sync) -> Rewrite:
    """Compares what follows the shared beginning in the history and in the transcript."""
    rewrite, new = Rewrite(last_kept=found.position), found.new
    if found.position >= transcript.last_position(session):
        return rewrite
    old = messages.places(work.tx, session.id, after=found.position, most_dropped=len(new))
    every = gaps([each.content_hash for each in old], list(map(content_hash, new)))
    added = [new[index] for gap in every for index in gap.new]
    compacted = event.compacted or _has_new_summary(work, session, added, old)
    end = _plan_middle(work, session, rewrite, old, new, every, compacted=compacted)

    # Whatever comes before `end` keeps its row. What follows is undone, and appended anew.
    unpaired = {index for gap in every for index in gap.old}
    kept = [each for index, each in enumerate(old[: end.old.start]) if index not in unpaired]
    rewrite.restored = [each.position for each in kept if each.dropped]
    stay = [each.position for each in kept] + [each.position for each, _ in rewrite.replaced]
    rewrite.last_kept, rewrite.placed = max([found.position, *stay]), end.new.start
    if compacted:
        # Only the latest messages, which are stored again after the summary, are undone.
        again = max([end.old.start, *(index + 1 for index in unpaired)])
        rewrite.dropped += _in_history(old, Gap(range(end.old.start, again), end.new))
        rewrite.summarised, end = True, Gap(range(again, len(old)), end.new)
    if (left := _in_history(old, end)) and (end.new or not event.incomplete):
        after = max([rewrite.last_kept, *rewrite.dropped])
        rewrite.undo_from = left[0] if compacted else transcript.position_after(session, after)
        # A history that has grown past all that it undoes is the same chat, and no edit.
        has_grown = len(end.new) > len(left) and any(x.role == "assistant" for x in added)
        rewrite.keeps_title |= compacted or has_grown
    return rewrite


def carry_out(work: UnitOfWork, session: Session, rewrite: Rewrite) -> int:
    """Changes the stored messages, and returns how many it has undone."""
    state, undone = SyncState.of(session), len(rewrite.undone)
    if rewrite.undo_from is not None:
        start, keeps_title = rewrite.undo_from, rewrite.keeps_title
        undone += rewind.undo_from(work, session, start, keep_title=keeps_title).messages
    if not rewrite.positions:
        return undone
    new = without_erased(work, session, [message for _, message in rewrite.replaced])
    rewrite.replaced = [(old, each) for (old, _), each in zip(rewrite.replaced, new, strict=True)]
    _change_in_place(work, session, rewrite, changing=state.changing)
    if rewrite.undo_from is None:
        session.revision += 1
        if undone:
            work.emit(session, "rewound", turns_undone=0, revision=session.revision)
    first = session.last_position + 1
    opening = [old.position for old, _ in rewrite.replaced if _opens_the_chat(session, old)]
    changing = {*state.changing, *opening, *range(first, first + rewrite.new_opening)}
    changing -= set(rewrite.dropped)
    SyncState.of(session).save(session, changing=sorted(changing)[-_MOST_CHANGING:])
    return undone


def apply_pins(
    work: UnitOfWork, session: Session, history: Sequence[Json], added: Sequence[Message]
) -> None:
    """Pins or unpins the stored messages whose `meta.pin` has changed, which no hash shows.

    A message without that field keeps its pin, since a context that comes back has no `meta`.
    """
    marked = [parse(each) for each in history if "pin" in (each.get("meta") or ())]
    if not marked:
        return
    wanted = {content_hash(each): each.is_pinned for each in marked}
    pinned = {*SyncState.of(session).pinned, *(content_hash(x) for x in added if x.is_pinned)}
    changed = {each for each, pin in wanted.items() if pin != (each in pinned)}
    SyncState.of(session).save(session, pinned=sorted(pinned ^ changed))
    places = messages.places(work.tx, session.id, after=0, most_dropped=0) if changed else ()
    latest = {each.content_hash: each.position for each in places if each.content_hash in changed}
    for old in messages.at(work.tx, session.id, latest.values()):
        message, pin = old.parsed, wanted[old.content_hash]
        if message.is_pinned != pin and not isinstance(message, Tombstone):
            new = parse({**old.message, "meta": {**(old.message.get("meta") or {}), "pin": pin}})
            keep = message.has_signed_reasoning  # Its view says where its thinking is valid.
            messages.overwrite(work.tx, session.id, old.position, new, keep_view=keep)
            session.revision += 1
            context.after_rewind(work, session, old.position)


def without_erased(work: UnitOfWork, session: Session, new: Sequence[Message]) -> Sequence[Message]:
    """Puts its tombstone in the place of each erased message that the caller sends again.

    A few words, such as "yes", may well be said anew while the erased ones are still in place.
    """
    if not session.has_erasures or not new:
        return new
    found = messages.erased(work.tx, session.id, set(map(content_hash, new)))
    tombstones = {each.content_hash: each.parsed for each in found}
    moved = {each.content_hash for each in found if each.dropped or not each.active}

    def stored_as(message: Message) -> Message:
        is_short = message.is_plain and len(message.text) < _FEW_CHARACTERS
        if is_short and content_hash(message) not in moved:
            return message
        return tombstones.get(content_hash(message), message)

    return list(map(stored_as, new))


def _change_in_place(
    work: UnitOfWork, session: Session, rewrite: Rewrite, *, changing: Sequence[int]
) -> None:
    tx, start = work.tx, min(rewrite.positions)
    for old, new in rewrite.replaced:
        transcript.replace(work, session, old, new)
    if rewrite.removed:
        transcript.remove(work, session, rewrite.removed)
    messages.set_dropped(tx, session.id, rewrite.dropped, dropped=True)
    messages.set_dropped(tx, session.id, rewrite.restored, dropped=False)
    stored_prefixes.remove(tx, session.id, start=start)
    SyncState.of(session).without_context().without_head().save(session, rewritten=True)
    if rewrite.undone:
        indexing.reindex(tx, session, [each.position for each in rewrite.undone])
    # A summary must not keep words that were taken back. But a caller that prunes results or dates
    # its first message does so on every call, and a new summary each time would cost too much.
    words = [(old, new.texts) for old, new in rewrite.replaced if old.position not in changing]
    words += [(old, []) for old in rewrite.removed]
    taken_back = any(_words(old) not in ([], now) for old, now in words)
    repinned = any(parse(old.message).is_pinned != new.is_pinned for old, new in rewrite.replaced)
    outdated = taken_back or repinned or rewrite.summarised
    outdated = outdated or _drops_a_summary(work, session, rewrite.dropped)
    context.after_rewrite(work, session, start, retire_summaries=outdated)


def _drops_a_summary(work: UnitOfWork, session: Session, dropped: Sequence[int]) -> bool:
    """Says whether the last message that the session's summary covers is among those dropped."""
    number = dropped and context.state_of(session).compactions.newest
    rows = compactions.numbered(work.tx, session.id, [number]) if number else ()
    return any(row.compaction.upto <= max(dropped) for row in rows)


def _plan_middle(
    work: UnitOfWork,
    session: Session,
    rewrite: Rewrite,
    old: Sequence[Place],
    new: Sequence[Message],
    every: Sequence[Gap],
    *,
    compacted: bool,
) -> Gap:
    """Plans each gap that can be closed in place, and returns the rest of both histories."""
    *inner, end = every
    changes = [gap for gap in inner if gap.new or _in_history(old, gap)]
    # An edit that only happens to equal a later message has no reply after it.
    later = new[changes[0].new.stop :] if changes else ()
    goes_on = compacted or any(each.role == "assistant" for each in later)
    for gap in changes:
        gone = _in_history(old, gap)
        drops = goes_on and (compacted or _is_beginning(work, session, old, gap))
        if not goes_on or not _plan_gap(work, session, rewrite, gone, new, gap, drops=drops):
            rewrite.keeps_title, rewrite.new_opening = goes_on, len(gap.new) if drops else 0
            start = gap.old.stop if drops else gap.old.start
            return Gap(range(start, len(old)), range(gap.new.start, len(new)))
    return end


def _plan_gap(
    work: UnitOfWork,
    session: Session,
    rewrite: Rewrite,
    gone: list[int],
    new: Sequence[Message],
    gap: Gap,
    *,
    drops: bool,
) -> bool:
    """Gives each new message of a gap the row of an old one, and says whether there were enough.

    Rows are ordered by position, so without one the rest of the history must be stored again.
    """
    rows = messages.at(work.tx, session.id, gone[: len(gap.new)] if drops else gone)
    if drops:
        changing = SyncState.of(session).changing
        rows = [x for x in rows if x.position in changing or parse(x.message).is_system]
    free, pairs = iter(rows), []
    for message in new[gap.new.start : gap.new.stop]:
        if row := next((each for each in free if _can_replace(each, message)), None):
            pairs.append((row, message))
    fits = len(pairs) == len(gap.new)
    taken = {row.position for row, _ in pairs if fits}
    if drops:
        rewrite.dropped += [position for position in gone if position not in taken]
        rewrite.summarised |= bool(gap.new)
    elif fits:
        rewrite.removed += [each for each in rows if each.position not in taken]
    rewrite.replaced += pairs if fits else []
    return fits


def _is_beginning(work: UnitOfWork, session: Session, old: Sequence[Place], gap: Gap) -> bool:
    """Says whether the history has become shorter at its start, before or with its oldest reply."""
    gone = _in_history(old, gap)
    if len(gone) <= len(gap.new):
        return False
    changing, last = SyncState.of(session).changing, old[gap.old[-1]]
    for each in messages.forwards(work.tx, session.id, after=0):
        if each.position >= gone[0]:
            break
        is_reply = each.turn >= 0 and parse(each.message).role == "assistant"
        # Of two equal replies, the history may as well have kept the later one.
        if is_reply and each.position not in changing and each.content_hash != last.content_hash:
            return False
    return True


def _has_new_summary(
    work: UnitOfWork, session: Session, added: Sequence[Message], old: Sequence[Place]
) -> bool:
    """Says whether the caller has compacted. Editing the ask beside a summary is no compaction."""
    if (summary := next(filter(_is_summary, added), None)) is None:
        return False
    carrier = split_carrier(summary)
    texts = (carrier.summary if carrier else summary).texts[:1]
    first = messages.at(work.tx, session.id, [x.position for x in old if not x.dropped][:1])
    return not any(text in parse(each.message).text for text in texts for each in first)


def _is_summary(message: Message) -> bool:
    opens = any(text.lstrip().startswith(_SUMMARY_OPENERS) for text in message.texts)
    return opens or holds_summary(message.texts) or bool(message.compactions)


def _in_history(old: Sequence[Place], gap: Gap) -> list[int]:
    """Returns the positions of a gap's old messages, without those that were dropped before."""
    return [old[index].position for index in gap.old if not old[index].dropped]


def _can_replace(old: Stored, new: Message) -> bool:
    before = parse(old.message)
    return (before.role, before.has_results) == (new.role, new.has_results)


def _is_same_reply(old: Stored, new: Message) -> bool:
    """Says whether two copies of a reply, or of one of its items, differ at most in arguments."""
    before = old.parsed
    if old.content_hash == content_hash(new):
        return new.role == "assistant"
    if not before.calls or isinstance(before, Tombstone):
        return False
    return _hash_without_arguments(before) == _hash_without_arguments(new)


def _hash_without_arguments(message: Message) -> str:
    return content_hash(message.with_arguments({at: {} for at in range(len(message.calls))}))


def _call_ids(message: Message) -> list[str]:
    return [each.id for each in message.calls] + [each.call_id for each in message.results]


def _opens_the_chat(session: Session, stored: Stored) -> bool:
    is_early = stored.position < transcript.first_position(session) + _MOST_CHANGING
    return is_early and stored.turn <= 0 and not parse(stored.message).has_results


def _words(stored: Stored) -> list[str]:
    """Returns what a summary may have taken from a message. None covers a system message."""
    message = parse(stored.message)
    return [] if message.is_system else message.texts
