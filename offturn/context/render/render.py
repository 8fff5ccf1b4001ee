"""Turns a history into the messages that a provider gets, in the format that was asked for."""

from collections.abc import Iterable, Iterator, Sequence
from operator import is_

from offturn.context.compaction.summariser import summary_message
from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.render.explain import marks_of
from offturn.context.render.layout import Body, Layout
from offturn.context.render.rendered import Checkpoint, Draft, Rendered
from offturn.context.tokens.sizes import REQUEST_TOKENS, parts_tokens, tools_tokens
from offturn.messages import DEFAULT_FORMAT, Format, Message, new_message, parse, sendable, traits
from offturn.messages.arrangement import Arrangement, Placed
from offturn.messages.encoding import encode
from offturn.messages.formats import placement
from offturn.messages.formats.conversion import convert, convert_all, system_field
from offturn.messages.pairing import same_reply

OPENING = "[The conversation continues from here.]"
ACKNOWLEDGEMENT = "Understood."

_BRIDGES = {
    "user": new_message("assistant", ACKNOWLEDGEMENT),
    "assistant": new_message("user", OPENING),
}
"""What goes between two messages in a role, where a compaction has put them side by side."""
_UNRESOLVED = "a call to one of the provider's own tools, or its result, was left out"


def render(history: History, format: Format | None, earlier: Rendered | None = None) -> Rendered:
    """Renders the history. With no format, messages are laid out as in chat and not converted.

    If the history only adds to that of `earlier`, just its last exchange and the new entries are
    rendered. The result is the same either way, and `earlier` is never changed.
    """
    if earlier and _extends(history, format, earlier.checkpoint):
        start, draft = len(earlier.checkpoint.entries), earlier.checkpoint.draft
        if not Layout(history, format).reaches_back(start, draft.unanswered):
            return _Renderer(history, format, draft.copy()).finish(start)
    renderer = _Renderer(history, format, Draft(call_ids=Layout(history, format).new_call_ids()))
    renderer.begin()
    return renderer.finish(0)


def system_message(history: History) -> Message | None:
    """Returns the session's system prompt as it is served, if it says anything."""
    return sendable(new_message("system", history.system).unmarked) if history.system else None


def _extends(history: History, format: Format | None, checkpoint: Checkpoint) -> bool:
    """Whether the history is the checkpoint's, followed by a reply and whatever came after it."""
    before = checkpoint.history
    return (
        format == checkpoint.format
        and len(history.entries) > len(checkpoint.entries) > 0
        and all(map(is_, history.entries, checkpoint.entries))
        and history.entries[len(checkpoint.entries)].message.role == "assistant"
        and history.entries[len(checkpoint.entries)].served is not None
        and history.compaction == before.compaction
        and (history.system, history.system_basis) == (before.system, before.system_basis)
        and (history.tools, history.accepted_format) == (before.tools, before.accepted_format)
    )


class _Renderer:
    def __init__(self, history: History, format: Format | None, draft: Draft) -> None:
        self._history, self._format, self._draft = history, format, draft
        self._layout, self._upto = Layout(history, format), history.compaction.upto
        self._traits = traits(format)

    def begin(self) -> None:
        """Adds what comes before the conversation: tools, system messages and summaries."""
        history, draft = self._history, self._draft
        draft.estimate = REQUEST_TOKENS + tools_tokens(history.tools)
        draft.size = len(encode(history.tools).data) if history.tools else 0
        if not self._upto:
            draft.bases.add(history.system_basis)
        if prompt := system_message(history):
            self._add_prompt(prompt, as_field=self._traits.system_is_a_field)
        for index, message in self._layout.hoisted():
            self._follow(index)
            as_field = self._traits.system_messages_join_the_field
            self._add_prompt(message, history.entries[index], as_field=as_field)
        draft.prompt_tokens = draft.estimate
        for index, message in self._layout.provider_summaries():
            self._follow(index)
            for each in self._converted(message, history.entries[index]):
                self._prepare_for(each, None)
                self._add(each, index)
        for index, message in self._layout.leading_ask():
            for each in self._converted(message, history.entries[index]):
                self._prepare_for(each, index)
                self._add(each, index)
            self._add_bridge("user")
        draft.held = list(self._layout.displaced())
        if summary := history.compaction.summary:
            draft.marks.append({"index": len(draft.messages), "kind": "summary"})
            self._add(parse(summary_message(summary, history.compaction.header)))
            draft.positions[-1] = self._upto

    def finish(self, start: int) -> Rendered:
        """Adds the entries from `start` on, and keeps a checkpoint before the last reply."""
        entries = self._history.entries
        body = list(self._layout.body(start, self._draft.last_role))
        if split := self._layout.last_clean_break(body):
            self._add_all(body[:split], is_end=False)
            start = body[split][0]
        checkpoint = Checkpoint(self._history, self._format, entries[:start], self._draft)
        draft = self._draft = self._draft.copy()
        self._add_all(body[split:], is_end=True)
        self._release_held()
        return Rendered(
            format=self._format or DEFAULT_FORMAT,
            messages=draft.messages,
            positions=draft.positions,
            changed=draft.changed,
            system=encode(system_field(draft.prompts, self._format or DEFAULT_FORMAT)).value,
            estimate=draft.estimate,
            size=draft.size,
            images=draft.images,
            hashes=draft.hashes,
            marks=draft.marks,
            losses=draft.losses,
            in_loop=draft.in_loop,
            thinking_kept=draft.thinking_kept,
            thinking_dropped=draft.thinking_dropped and draft.in_loop,
            checkpoint=checkpoint,
        )

    def _add_all(self, body: Body, *, is_end: bool) -> None:
        """Converts and arranges some messages, none of which answers an earlier one."""
        draft, entries = self._draft, self._history.entries
        pieces = list(body)
        if self._format:
            for index, message in body:
                draft.losses += [
                    (x, entries[index].id) for x in convert(message, self._format).losses
                ]
            converted = convert_all((message for _, message in body), self._format)
            pieces = [(body[number][0], message) for number, message in converted]
        arrangement = Arrangement(
            [message for _, message in pieces],
            draft.call_ids,
            open_calls=self._history.compaction.open_calls,
            is_end=is_end,
        )
        pairing = arrangement.pairing
        draft.unanswered.update(pairing.open_ids(), pairing.open_server_calls)
        draft.losses += [(_UNRESOLVED, entries[pieces[i][0]].id) for i in arrangement.mended]
        draft.estimate -= sum(parts_tokens(each.parts) for each in arrangement.results_for_code())
        for reply in _replies(arrangement):
            self._add_reply(reply, pieces)
        if self._format:
            self._note_converted_reasoning(body)

    def _add_reply(self, reply: Sequence[Placed], pieces: Body) -> None:
        """Adds one message, or the items of one reply, without reasoning that has gone stale."""
        lost_reasoning = False
        for placed in reply:
            index = None if placed.source is None else pieces[placed.source][0]
            message: Message | None = placed.message
            self._prepare_for(placed.message, index)
            if index is not None and placed.message.has_signed_reasoning:
                keep = placement.needs_its_reasoning([each.message for each in reply])
                message = self._checked(placed.message, index, keep=keep)
                lost_reasoning = message is None
            elif lost_reasoning and index is not None:
                message = placement.without_item_id(placed.message)
            if message:
                at = {"index": len(self._draft.messages)}
                self._draft.marks += [
                    at | x for x in marks_of(placed, pieces, self._history.entries)
                ]
                self._add(message, index)
                # Results from several entries may have been gathered into this message.
                gathered = (self._history.entries[pieces[n][0]] for n, _ in placed.results)
                positions = self._draft.positions
                positions[-1] = max([positions[-1], *(each.position for each in gathered)])

    def _prepare_for(self, message: Message, index: int | None) -> None:
        """Adds what must come before a message, and notes whether a tool loop is open."""
        draft, role = self._draft, message.role
        entry = None if index is None else self._history.entries[index]
        if self._traits.must_start_with_user and not draft.last_role and role != "user":
            if not message.compactions:
                self._add_bridge("assistant")
        elif entry and role == draft.last_role and self._is_seam(entry) and role in _BRIDGES:
            self._release_held()
            self._add_bridge(role)
        if role == "assistant":
            self._release_held()
            is_same_reply = (
                draft.last_role == role and traits(message.format).reply_is_several_items
            )
            draft.in_loop = bool(message.calls) or (draft.in_loop and is_same_reply)
        elif entry and entry.user_content and not entry.message.results:
            draft.in_loop = draft.thinking_kept = draft.thinking_dropped = False
        if index is not None:
            self._follow(index)

    def _add_bridge(self, role: str) -> None:
        bridge = _BRIDGES[role]
        is_padded = self._history.compaction.pads_reasoning and self._traits.reasoning_is_a_field
        is_reply = bridge.role == "assistant"
        self._add(placement.with_reasoning_padded(bridge) if is_padded and is_reply else bridge)

    def _is_seam(self, entry: HistoryEntry) -> bool:
        """Whether the compaction took out what stood between the last message and this one."""
        last = self._draft.last_position
        if not (self._history.compaction.alternates and self._traits.roles_alternate):
            return False
        return self._upto > 0 and last <= self._upto and (last == 0 or entry.position > last + 1)

    def _follow(self, index: int) -> None:
        """Notes that the entry at this index comes next."""
        draft = self._draft
        if index != draft.last_index + 1:
            # A message was skipped or moved, which only a context that we served can have had.
            draft.bases = set(draft.hashes[-1:])
        draft.last_index = index

    def _checked(self, message: Message, index: int, *, keep: bool) -> Message | None:
        """Returns the message without its signed reasoning if what precedes it has changed."""
        draft, basis = self._draft, self._history.entries[index].overlay.basis
        if basis is None and traits(message.format).reasoning_is_a_field:
            # The first release stored these with no overlay, and always served them.
            return message
        if basis in draft.bases:
            draft.thinking_kept = True
            return message
        if keep:
            return message  # The provider itself ignores reasoning whose prefix has changed.
        draft.thinking_dropped = True
        return sendable(message.without_signed_reasoning)

    def _note_converted_reasoning(self, body: Body) -> None:
        """Notes whether conversion dropped signed reasoning from the latest turn."""
        for _, message in reversed(body):
            if message.role == "user" and not message.results:
                return
            if message.has_signed_reasoning and message.format != self._format:
                self._draft.thinking_dropped = True

    def _release_held(self) -> None:
        """Adds the waiting system messages if they may stand here, which is after a user's."""
        draft = self._draft
        if draft.held and draft.last_role == "user":
            held = [each for entry in draft.held for each in self._converted(entry.served, entry)]
            draft.held = []
            for message in placement.joined_system_messages(held):
                self._add(message)

    def _converted(self, message: Message | None, entry: HistoryEntry | None) -> Sequence[Message]:
        if message is None or self._format is None:
            return [message] if message else []
        converted = convert(message, self._format)
        self._draft.losses += [(x, entry.id if entry else "system") for x in converted.losses]
        return converted.messages

    def _is_as_sent(self, message: Message, entry: HistoryEntry | None) -> bool:
        """Whether no rule has changed the entry's message.

        The proxy sends its caller's own copy of such a message, so there tidying is no change.
        """
        if entry is None:
            return False
        if message is entry.unmarked or message.raw == entry.unmarked.raw:
            return True
        tidied = sendable(entry.unmarked) if self._draft.call_ids.as_sent else None
        return tidied is not None and message.raw == tidied.raw

    def _add_prompt(
        self, message: Message, entry: HistoryEntry | None = None, *, as_field: bool
    ) -> None:
        draft = self._draft
        if entry and not self._is_as_sent(message, entry):
            draft.bases.clear()
        converted = self._converted(message, entry)
        if as_field:
            draft.count(message)
            draft.prompts += converted
        else:
            for each in converted:
                if not self._is_as_sent(each, entry):
                    draft.changed.append(len(draft.messages))
                draft.messages.append(draft.count(each))
                draft.positions.append(entry.position if entry else 0)

    def _add(self, message: Message, index: int | None = None) -> None:
        """Adds a message that was made from the entry at `index`, or that we wrote ourselves."""
        draft = self._draft
        entry = None if index is None else self._history.entries[index]
        if not self._is_as_sent(message, entry):
            draft.bases.clear()
            draft.changed.append(len(draft.messages))
        if message.compactions and placement.hides_earlier_messages(message):
            draft.estimate = draft.prompt_tokens
        draft.messages.append(draft.count(message))
        draft.positions.append(entry.position if entry else 0)
        if not message.is_system:
            draft.last_role = message.role
            if entry or draft.last_position <= self._upto:
                draft.last_position = entry.position if entry else 0


def _replies(placed: Iterable[Placed]) -> Iterator[Sequence[Placed]]:
    """Groups the items of each Responses reply, with any stand-in results among them."""
    reply: list[Placed] = []
    last: Message | None = None
    for each in placed:
        if each.source is not None:
            if last and not same_reply(last, each.message):
                yield reply
                reply = []
            last = each.message
        reply.append(each)
    yield reply
