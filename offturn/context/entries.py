"""A stored message together with the view in which it is served."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from offturn.context.summarise.summariser import ref_of
from offturn.context.tokens.sizes import message_tokens
from offturn.context.views import Reduction, View
from offturn.history import blocks, tools
from offturn.history.messages import is_system, parts
from offturn.jsonio import Json

_STUB_SAVES_TOKENS = 4000


@dataclass(frozen=True)
class WindowEntry:
    """Sizes are worked out once, so an entry that is kept in memory costs little to fit again."""

    position: int
    message: Json
    """The stored message or, if `load` is given, its `stub()`."""
    view: View = field(default_factory=View)
    at: float | None = None
    """When the message was sent, in seconds since 1970."""
    load: Callable[[], Json] | None = field(default=None, compare=False, repr=False)
    """Reads the whole stored message."""

    @property
    def id(self) -> str:
        return f"m{self.position}"

    def ref(self, number: int) -> str:
        """The name by which the model fetches one of the message's results."""
        return ref_of(self.id, self.message, number)

    def original(self) -> Json:
        """The message as it was sent. For a stub, this reads the store each time."""
        return self.load() if self.load else self.message

    def stub(self) -> Json | None:
        """The message without the parts that its view replaces, or None if those are small.

        An entry with the stub and the same view is served exactly as this one.
        """
        if not self.load and self.saved_tokens < _STUB_SAVES_TOKENS:
            return None
        emptied = {
            number: self.results[number].saying("", keep_media=each.reduction is Reduction.SHRUNK)
            for number, each in self.view.results.items()
        }
        return tools.with_results(self.message, emptied) if emptied else self.message

    @cached_property
    def results(self) -> list[tools.Result]:
        return tools.results(self.message)

    @cached_property
    def unmarked(self) -> Json:
        return blocks.unmarked(self.message)

    @cached_property
    def served(self) -> Json | None:
        """The message as a provider gets it, before calls and results are paired."""
        message, view = self.unmarked, self.view
        if view.results:
            results = tools.results(message)
            contents = {
                number: results[number].saying(
                    each.text + each.echo, keep_media=each.reduction is Reduction.SHRUNK
                )
                for number, each in view.results.items()
            }
            message = tools.with_results(message, contents)
        if view.arguments:
            changed = [
                call._replace(arguments=view.arguments.get(number, call.arguments))
                for number, call in enumerate(tools.calls(message))
            ]
            message = tools.with_calls(message, changed)
        if view.recalled and isinstance(message.get("content"), str):
            message = {**message, "content": f"{view.recalled.text}\n\n{message['content']}"}
        elif view.recalled:
            quoted = {"type": "text", "text": view.recalled.text}
            own = parts(tools.without_results(message) or {})
            message = {**message, "content": [*tools.result_items(message), quoted, *own]}
        return blocks.sendable(message)

    @cached_property
    def tokens(self) -> int:
        """Its size without its thinking, which a compaction drops."""
        return message_tokens(blocks.without_thinking(self.served)) if self.served else 0

    @cached_property
    def saved_tokens(self) -> int:
        """How much smaller the view makes the message. Recalled text makes this negative."""
        view = self.view
        if view.arguments or view.recalled or view.media_dropped:
            before = view.tokens_before or message_tokens(blocks.without_thinking(self.message))
            return before - self.tokens
        return sum(each.tokens_before - each.tokens_after for each in view.results.values())

    @cached_property
    def user_content(self) -> Json | None:
        """A user message as it is served, without its tool results. Other messages have none."""
        if self.message["role"] != "user" or self.served is None:
            return None
        return tools.without_results(self.served)

    @property
    def is_system(self) -> bool:
        return is_system(self.message)


def served(entries: Iterable[WindowEntry]) -> list[Json]:
    """Returns one message for each entry, so that indexes agree."""
    return [each.served or {"role": "user", "content": None} for each in entries]
