"""Turns a window into the messages that a provider gets.

Each message extends a running hash. A context begins with an earlier one exactly if that one's
last hash is among its own, which decides both the epoch and whose thinking is still valid.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from offturn.context.entries import WindowEntry
from offturn.context.summarise.summariser import summary_message
from offturn.context.tokens.sizes import message_tokens, tools_tokens
from offturn.context.window import Window
from offturn.history import blocks, tools
from offturn.history.exchanges import Exchanges
from offturn.history.messages import is_system, parts
from offturn.jsonio import Json
from offturn.messages import parse

OPENING = "[The conversation continues from here.]"


class _Item(NamedTuple):
    message: Json
    entry: WindowEntry | None = None
    marks: tuple[Json, ...] = ()


@dataclass
class Rendered:
    format: str
    messages: list[Json] = field(default_factory=list)
    system: Any = None
    estimate: int = 0
    size: int = 0
    images: int = 0
    hashes: list[str] = field(default_factory=list)
    marks: list[Json] = field(default_factory=list)
    in_loop: bool = False
    """Whether the model is in the middle of a turn, between a call and its answer."""
    thinking_kept: bool = False
    """Whether the latest turn has thinking that is still valid."""
    thinking_dropped: bool = False

    @property
    def frame(self) -> str:
        """Tells system prompts apart where they are a field of their own."""
        return sha256(blocks.encoded(self.system)[1]).hexdigest()[:16]


def render(window: Window, format: str) -> Rendered:
    out, chain, prompts = Rendered(format), sha256(), []
    # The contexts that this one extends by nothing but messages exactly as they were sent.
    bases = {window.system_basis} if not window.compaction.upto else set()
    order, previous = {each.position: at for at, each in enumerate(window.entries)}, -1
    for index, item in enumerate(_items(window, format)):
        message, entry = item.message, item.entry
        if entry is not None:
            if order[entry.position] != previous + 1:
                # A message was skipped or moved, which only a context that we served can have had.
                bases = set(out.hashes[-1:])
            previous = order[entry.position]
        if message["role"] == "assistant":
            out.in_loop = bool(tools.calls(message))
        elif entry and entry.user_content and not entry.results:
            out.in_loop = out.thinking_kept = out.thinking_dropped = False
        if entry and blocks.has_thinking(message):
            if entry.view.basis in bases:
                out.thinking_kept = True
            else:
                message, out.thinking_dropped = blocks.without_thinking(message), True
        message, data = blocks.encoded(message)
        is_prompt = index == 0 and entry is None and is_system(message)
        if not is_prompt and (entry is None or message != entry.unmarked.raw):
            bases.clear()
        chain.update(data)
        out.size += len(data)
        out.images += sum(each.kind == "image" for each in parse(message).media)
        out.hashes.append(chain.hexdigest()[:24])
        bases.add(out.hashes[-1])
        out.estimate += message_tokens(message)
        if format == "anthropic" and is_system(message):
            prompts.append(message)
            continue
        out.marks += [{"index": len(out.messages), **mark} for mark in item.marks]
        out.messages.append(message)
    if len(prompts) == 1:
        out.system = prompts[0]["content"]
    elif prompts:
        out.system = [part for prompt in prompts for part in parts(prompt)]
    out.estimate += tools_tokens(window.tools)
    out.thinking_dropped &= out.in_loop
    return out


def system_message(window: Window) -> Json | None:
    return blocks.sendable(blocks.unmarked({"role": "system", "content": window.system}))


def pinned_message(entry: WindowEntry) -> Json | None:
    if entry.served and (signed := blocks.compactions(entry.served.raw)):
        return {**entry.served.raw, "content": signed}
    return entry.user_content.raw if entry.user_content else None


def _items(window: Window, format: str) -> Iterator[_Item]:
    if prompt := system_message(window):
        yield _Item(prompt)
    cut, leading, body = window.compaction, [], []
    for entry in window.entries:
        served = entry.served.raw if entry.served else None
        message = pinned_message(entry) if window.is_pinned(entry) else served
        if message is None:
            continue
        if entry.is_system and (format == "anthropic" or entry.position <= cut.upto):
            yield _Item(message, entry)
        elif window.is_pinned(entry) and blocks.compactions(message):
            leading.append(_Item(message, entry))
        else:
            body.append((entry, message))
    if cut.summary:
        leading.append(
            _Item(summary_message(cut.summary, cut.header), None, ({"kind": "summary"},))
        )
    yield from leading
    needs_user = format == "anthropic" and not leading
    for placed in Exchanges([message for _, message in body], awaited=cut.open_calls).arranged():
        if (
            needs_user
            and placed.message["role"] != "user"
            and not blocks.compactions(placed.message)
        ):
            yield _Item({"role": "user", "content": OPENING})
        needs_user = False
        marks = [mark for at, number in placed.results for mark in _marks(body[at][0], number)]
        source = None if placed.source is None else body[placed.source][0]
        yield _Item(placed.message, source, tuple(marks))


def _marks(entry: WindowEntry, number: int) -> Iterator[Json]:
    if form := entry.view.results.get(number):
        sizes = {"tokens_before": form.tokens_before, "tokens_after": form.tokens_after}
        yield {"kind": "shrunk", "ref": entry.ref(number), **sizes}
        if form.echo:
            yield {"kind": "echo", "ref": entry.ref(number)}
