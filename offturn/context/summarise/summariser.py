"""The summariser interface, and the plainest summariser."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from offturn.context.tokens.sizes import count_messages, text_tokens
from offturn.errors import Invalid, OffturnError
from offturn.history import blocks, tools
from offturn.history.exchanges import Exchanges
from offturn.history.messages import meta
from offturn.jsonio import Json

HEADER = "[CONTEXT SUMMARY]: Earlier messages, as background only. Do not resume old tasks."


class SummaryRejected(OffturnError):
    """What a summariser wrote cannot stand in for its input."""

    code = "summary_rejected"


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a summariser is given."""

    messages: Sequence[Json]
    ids: Sequence[str]
    previous: str | None = None
    """The text of the summary that came before these messages, to be folded in."""
    focus: str | None = None
    max_tokens: int = 2000

    def labelled(self) -> Iterator[str]:
        """Each message as text under its id and role, with calls and results but no thinking."""
        exchanges = Exchanges(self.messages)
        for index, (id, message) in enumerate(zip(self.ids, self.messages, strict=True)):
            for number, result in enumerate(exchanges.results[index]):
                call = exchanges.call_for((index, number))
                kind = ("error" if result.failed else "result") + (
                    f" of {call.name}" if call else ""
                )
                yield f"[{ref_of(id, message, number)}] {kind}: {blocks.readable(result.content)}"
            if (own := tools.without_results(message)) and (text := spoken(own)):
                yield f"[{id}] {message['role']}: {text}"


@dataclass(frozen=True, kw_only=True)
class Provenance:
    source: str
    """The summariser's name."""
    source_ids: list[str]
    tokens_before: int
    tokens_after: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    text: str
    provenance: Provenance

    @property
    def message(self) -> Json:
        """The summary as a user message, which suits both shapes."""
        return summary_message(self.text)


class Summariser(ABC):
    """Turns messages into a summary. A subclass sets `name` and implements `write`."""

    name: str

    @abstractmethod
    def write(self, source: Source) -> str:
        """The summary's text."""

    def summarise(
        self,
        messages: Sequence[Json],
        *,
        ids: Sequence[str] | None = None,
        previous: str | None = None,
        focus: str | None = None,
        max_tokens: int = 2000,
        reason: str | None = None,
    ) -> Summary:
        """Without `ids`, a message goes by its `id`, its `meta.id`, or `msg-` and its index."""
        if not messages:
            raise Invalid("There are no messages to summarise.")
        if ids is None:
            ids = [str(m.get("id") or meta(m, "id") or f"msg-{n}") for n, m in enumerate(messages)]
        if len(ids) != len(messages):
            raise Invalid(f"ids: {len(ids)} were given for {len(messages)} messages.")
        source = Source(
            messages=messages, ids=ids, previous=previous, focus=focus, max_tokens=max_tokens
        )
        text = self.write(source).strip()
        if not text:
            raise SummaryRejected(f"The {self.name} summariser wrote nothing.")
        provenance = Provenance(
            source=self.name,
            source_ids=list(ids),
            tokens_before=count_messages(messages) + text_tokens(previous or ""),
            tokens_after=count_messages([summary_message(text)]),
            reason=reason or f"The {self.name} summariser was given {len(messages)} messages.",
        )
        return Summary(text=text, provenance=provenance)


class ConcatSummariser(Summariser):
    """Every message's text, labelled. It loses no words, and so saves no tokens."""

    name = "concat"

    def write(self, source: Source) -> str:
        earlier = [source.previous] if source.previous else []
        return "\n".join(["Conversation so far:", *earlier, *source.labelled()])


def summary_message(text: str) -> Json:
    return {"role": "user", "content": f"{HEADER}\n{text}"}


def ref_of(id: str, message: Json, number: int) -> str:
    """A result goes by its message's id, unless the message holds more than that result."""
    alone = message["role"] != "user" or len(message["content"]) == 1
    return id if alone else f"{id}.{number + 1}"


def spoken(message: Json) -> str:
    """A message's own text and its calls, with arguments unescaped so that lines stay lines."""
    said = [blocks.readable(message.get("content"))]
    for call in tools.calls(message):
        said.append(f"call {call.name}")
        said += [f"  {name}: {_plain(value)}" for name, value in call.parsed().items()]
    return "\n".join(filter(None, said))


def as_text(message: Json) -> str:
    """All of a message that can be read, its results included."""
    texts = [result.text for result in tools.results(message)]
    own = tools.without_results(message)
    return "\n".join([*texts, spoken(own)] if own else texts)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else blocks.encoded(value)[1].decode()
