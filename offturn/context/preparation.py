"""Decides each message's view: results shrunk, echoes added, and the oversized cut down."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from offturn.context.echoes import echo, substance
from offturn.context.entries import WindowEntry, served
from offturn.context.shrink import Shrinker, excerpt, shrink
from offturn.context.shrink.wording import RETRIEVAL_TOOL, how_to_fetch
from offturn.context.tokens.sizes import content_tokens, text_tokens, value_tokens
from offturn.context.views import Reduction, ResultView
from offturn.context.window import Window
from offturn.history import tools
from offturn.history.exchanges import Exchanges
from offturn.jsonio import Json
from offturn.messages.asks import ask_of
from offturn.settings import SessionSettings

SHORT = 200
"""Characters of output below which there is nothing to gain."""
SMALLEST_CAP = 40

_EARLIER_OUTPUTS = 64
_EARLIER_CHARACTERS = 2**20
_ECHO_TOKENS = 70


@dataclass(frozen=True, kw_only=True)
class Cap:
    """Results and arguments of more than `above` tokens, after a position, go down to `to`."""

    above: int
    to: int
    after: int = 0


def rules_of(settings: SessionSettings) -> str:
    """A fingerprint of the settings that views depend on."""
    echoes = [value for name, value in vars(settings).items() if name.startswith("echo")]
    rules = (settings.shrink, settings.exempt_tools, settings.limit, echoes)
    return sha256(ascii(rules).encode()).hexdigest()[:8]


def unprepared(entry: WindowEntry, rules: str) -> int:
    """The characters of output that the entry has no view of yet, or an outdated one."""
    if entry.view.rules == rules:
        return 0
    sizes = (len(result.text) for result in entry.results)
    return sum(size for size in sizes if size >= SHORT) or int(entry.view.rules is not None)


def latest_ask(entries: Sequence[WindowEntry], settings: SessionSettings) -> str:
    asks = (ask_of(each.message, settings) for each in reversed(entries) if each.user_content)
    return next((ask for ask in asks if ask and substance(ask)), "")


def prepare(
    window: Window, settings: SessionSettings, shrinkers: Sequence[Shrinker], cap: Cap | None = None
) -> Window:
    """The window with every view made. One that exists stays, unless its pointer has gone stale."""
    rules = rules_of(settings)
    pointing = (form.points_to for e in window.entries for form in e.view.results.values())
    if not (cap or any(pointing) or any(unprepared(each, rules) for each in window.entries)):
        return window
    walk = _Walk(window, settings, shrinkers, rules, cap)
    return replace(window, entries=[walk.step(*each) for each in enumerate(window.entries)])


class _Walk:
    """Goes through a window in order, knowing at each message what the model has seen by then."""

    def __init__(
        self,
        window: Window,
        settings: SessionSettings,
        shrinkers: Sequence[Shrinker],
        rules: str,
        cap: Cap | None,
    ) -> None:
        self._window, self._settings, self._shrinkers = window, settings, shrinkers
        self._rules, self._cap = rules, cap
        self._exchanges = Exchanges([each.message for each in window.entries])
        self._whole: dict[str, str] = {}
        """The outputs that a pointer may name."""
        self._seen: list[WindowEntry] = []
        self._asks: list[int] = []
        self._echoed = (-1, 0)
        """The index of the last echo's message, and the tokens of its results up to the echo."""

    def step(self, index: int, entry: WindowEntry) -> WindowEntry:
        if (entry.results or entry.view or self._cap) and not self._window.is_pinned(entry):
            entry = self._viewed(index, entry)
        self._seen.append(entry)
        if entry.message["role"] == "user":
            self._asks.append(index)
        return entry

    def _viewed(self, index: int, entry: WindowEntry) -> WindowEntry:
        fresh = bool(unprepared(entry, self._rules))
        cap = self._cap if self._cap and entry.position > self._cap.after else None
        forms, offset = {}, 0
        for number, result in enumerate(entry.results):
            call = self._exchanges.call_for((index, number))
            form, ref = entry.view.results.get(number), entry.ref(number)
            if fresh or (form and not all(target in self._whole for target in form.points_to)):
                result = tools.results(entry.original())[number]
                form = self._shrunk(result, call, ref)
                form = form and self._echoing(form, result, offset)
            size = form.tokens_after if form else content_tokens(result.content)
            if cap and size > cap.above:
                result = tools.results(entry.original())[number]
                form = self._echoing(self._capped(result, form, ref, cap.to), result, offset, cap)
                size = form.tokens_after
            offset += size
            if form:
                forms[number] = form
            if form and form.echo:
                self._echoed = index, offset
            if call and not (form and (form.points_to or form.reduction is not Reduction.SHRUNK)):
                self._whole[ref] = result.text
        arguments = {} if fresh else dict(entry.view.arguments)
        for number, call in enumerate(self._exchanges.calls[index] if cap else ()):
            if cap and value_tokens(arguments.get(number, call.arguments)) > cap.above:
                arguments[number] = _capped_arguments(call.parsed(), entry.id, cap.to)
        view = replace(entry.view, results=forms, arguments=arguments)
        if fresh or forms or arguments or view.rules:
            view = replace(view, rules=self._rules)
        if view == entry.view:
            return entry
        return replace(entry, message=entry.original(), view=view, load=None)

    def _shrunk(self, result: tools.Result, call: tools.Call | None, ref: str) -> ResultView | None:
        settings, text = self._settings, result.text
        exempt = call and call.name in (RETRIEVAL_TOOL, *settings.exempt_tools)
        if exempt or not settings.shrink or len(text) < SHORT:
            return None
        recent = zip(range(_EARLIER_OUTPUTS), reversed(self._whole.items()), strict=False)
        earlier = [pair for _, pair in recent if SHORT <= len(pair[1]) <= _EARLIER_CHARACTERS]
        shrunk = shrink(text, ref=ref, earlier=dict(earlier[::-1]), shrinkers=self._shrinkers)
        return ResultView(text=shrunk.text, points_to=shrunk.points_to) if shrunk else None

    def _capped(
        self, result: tools.Result, form: ResultView | None, ref: str, tokens: int
    ) -> ResultView:
        # The shrunk form says more in the same room, and is kept for a tighter cap later.
        shrunk = form.shrunk if form else ""
        if form and form.reduction is Reduction.SHRUNK and not form.points_to:
            shrunk = form.text
        text = shrunk or result.text
        if result.has_media:
            text += f"\n[Media left out: {how_to_fetch(ref)}]"
        room = tokens - _ECHO_TOKENS if tokens > 4 * _ECHO_TOKENS else tokens
        short = excerpt(text, ref=ref, max_tokens=room, ask=self._ask()[0], is_original=not shrunk)
        return ResultView(text=short, reduction=Reduction.TRUNCATED, shrunk=shrunk)

    def _echoing(
        self, form: ResultView, result: tools.Result, offset: int, cap: Cap | None = None
    ) -> ResultView:
        """The form with its echo, if one is due, and its sizes."""
        settings, reminder = self._settings, ""
        if settings.echo:
            ask, asked_at = self._ask()
            reminder = echo(
                form.text,
                original=result.text,
                ask=ask,
                distance=self._since(asked_at) + offset + text_tokens(form.text),
                min_saving=settings.echo_min_saving,
                min_distance=settings.echo_min_distance,
                max_characters=settings.echo_max_characters,
                may_grow=settings.echo_may_grow,
            )
            if cap and text_tokens(form.text + reminder) > cap.to:
                reminder = ""
        after = result.saying(form.text + reminder, keep_media=not cap)
        return replace(
            form,
            echo=reminder,
            tokens_before=content_tokens(result.content),
            tokens_after=content_tokens(after),
        )

    def _ask(self) -> tuple[str, int]:
        """The latest substantive ask so far, and its index."""
        while self._asks:
            if ask := latest_ask([self._seen[self._asks[-1]]], self._settings):
                return ask, self._asks[-1]
            self._asks.pop()
        return self._window.compaction.ask, -1

    def _since(self, asked_at: int) -> int:
        """Tokens from the ask or its last echo to this message, counted no further than matters."""
        echoed_at, offset = self._echoed
        tokens = -offset if echoed_at == len(self._seen) else 0
        for index in range(len(self._seen) - 1, max(asked_at, echoed_at), -1):
            tokens += self._seen[index].tokens
            if tokens >= self._settings.echo_min_distance:
                break
        return tokens


def _capped_arguments(arguments: Json, ref: str, tokens: int) -> Json:
    """The same arguments with their longest strings cut down, so that they stay valid JSON."""
    sizes: list[int] = []
    _with_strings(arguments, lambda text: sizes.append(text_tokens(text)))
    excess = value_tokens(arguments) - tokens
    # Escapes make a string larger in JSON than it is by itself.
    most = int(0.8 * level(sizes, excess * sum(sizes) // value_tokens(arguments)))
    capped: Json = _with_strings(
        arguments,
        lambda text: excerpt(text, ref=ref, max_tokens=max(SMALLEST_CAP, most), is_original=False),
    )
    return capped


def _with_strings(value: Any, change: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < 20:
        return {key: _with_strings(inner, change, depth + 1) for key, inner in value.items()}
    if isinstance(value, list) and depth < 20:
        return [_with_strings(inner, change, depth + 1) for inner in value]
    return change(value) if isinstance(value, str) else value


def reducible(window: Window) -> list[int]:
    """The size of each result and of each call's arguments."""
    sizes = []
    for message in served(each for each in window.entries if not window.is_pinned(each)):
        sizes += [content_tokens(result.content) for result in tools.results(message)]
        sizes += [value_tokens(call.arguments) for call in tools.calls(message)]
    return sizes


def level(sizes: Sequence[int], excess: int) -> int:
    """The highest cap on each size that takes `excess` off their sum."""
    ordered, total = [*sorted(sizes, reverse=True), 0], 0
    for count, size in enumerate(ordered[:-1], 1):
        total += size
        if total - count * ordered[count] >= excess:
            return (total - excess) // count
    return 0
