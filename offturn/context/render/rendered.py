"""A rendered context, and the draft that it is built in, one message at a time.

Each message extends a running hash. A context begins with an earlier one exactly if that one's
last hash is among its own, which decides both the epoch and whose reasoning is still valid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from offturn.cached import cached_property
from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.tokens.sizes import message_tokens
from offturn.jsonio import Json
from offturn.messages import Format, Message
from offturn.messages.arrangement import CallIds
from offturn.messages.encoding import encode
from offturn.messages.hashing import ByteHash

_NAMED_MESSAGES = 5


@dataclass
class Draft:
    """All that rendering has produced so far, and all that it must know to carry on."""

    messages: list[Json] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    changed: list[int] = field(default_factory=list)
    prompts: list[Message] = field(default_factory=list)
    """The system messages that go in a field of their own."""
    hashes: list[str] = field(default_factory=list)
    marks: list[Json] = field(default_factory=list)
    losses: list[tuple[str, str]] = field(default_factory=list)
    """What could not be served as it was sent, and the id of the message that it was in."""
    estimate: int = 0
    prompt_tokens: int = 0
    """How much of the estimate is for the tools and the system prompt."""
    size: int = 0
    images: int = 0
    in_loop: bool = False
    thinking_kept: bool = False
    thinking_dropped: bool = False

    bases: set[str] = field(default_factory=set)
    """Hashes of the earlier contexts whose thinking is still valid, because only unchanged messages
    have been added since.
    """
    last_index: int = -1
    """The index in the history of the entry that was added last."""
    last_role: str = ""
    """The role of the last message that is no system message."""
    last_position: int = 0
    """The position of that message, or 0 for our summary and the lines around it."""
    held: list[HistoryEntry] = field(default_factory=list)
    """System messages whose neighbours were compacted, waiting for a place that is allowed."""
    call_ids: CallIds = field(default_factory=CallIds)
    unanswered: set[str] = field(default_factory=set)
    """The ids of the calls whose late result would change what is already rendered."""
    chain: ByteHash = field(default_factory=ByteHash)

    def copy(self) -> "Draft":
        draft = Draft(
            **{k: v.copy() if type(v) in (list, set) else v for k, v in vars(self).items()}
        )
        draft.call_ids, draft.chain = self.call_ids.copy(), self.chain.copy()
        return draft

    def count(self, message: Message) -> Json:
        """Adds a message to the hashes and the sizes, and returns it as it can be sent."""
        raw, data = encode(message.raw)
        self.hashes.append(self.chain.add(data))
        self.bases.add(self.hashes[-1])
        self.estimate += message_tokens(message)
        self.size += len(data) + 1
        self.images += sum(media.kind == "image" for media in message.media)
        sendable: Json = raw
        return sendable


@dataclass(frozen=True)
class Checkpoint:
    """The draft as it stood before the last reply, from which a longer history can be rendered."""

    history: History
    format: Format | None
    entries: Sequence[HistoryEntry]
    """The entries that are in the draft."""
    draft: Draft


@dataclass(frozen=True, kw_only=True)
class Rendered:
    """The messages that a provider gets. Nobody may change its lists, which later ones share."""

    format: Format
    messages: list[Json]
    positions: list[int]
    """For each message, the newest stored one that it shows or summarises. Our own have 0."""
    changed: list[int]
    """The indexes of the messages that are not exactly a stored one, in order."""
    system: Any
    estimate: int
    """Our count of its tokens, including the declared tools."""
    size: int
    """Its bytes in a request's body, including the declared tools."""
    images: int
    hashes: list[str]
    marks: list[Json]
    losses: Sequence[tuple[str, str]]
    in_loop: bool
    """Whether the model is in the middle of a turn, between a call and its answer."""
    thinking_kept: bool
    """Whether the latest turn has signed reasoning that is still valid."""
    thinking_dropped: bool
    """Whether the open tool loop had signed reasoning that had to go."""
    checkpoint: Checkpoint = field(compare=False, repr=False)

    @cached_property
    def system_hash(self) -> str:
        """A hash that tells system prompts apart where they are a field of their own."""
        return sha256(encode(self.system).data).hexdigest()[:16]

    @property
    def fingerprint(self) -> str:
        """Names the context by its content, so that a client that holds it is not sent it again."""
        return self._fingerprint(len(self.messages), len(self.hashes))

    def messages_held(self, fingerprint: str | None) -> int:
        """Returns the length of the context with this fingerprint if this one extends it, or 0."""
        try:
            messages, hashes = map(int, (fingerprint or "").split(".")[:2])
        except ValueError:
            return 0
        is_possible = 0 < messages <= len(self.messages) and 0 < hashes <= len(self.hashes)
        return messages if is_possible and fingerprint == self._fingerprint(messages, hashes) else 0

    def places_in(self, other: "Rendered") -> list[tuple[int, int]]:
        """Returns the index here and there of each message that both contexts have."""
        theirs = {identity: index for index, identity in enumerate(other._identities())}
        return [(at, theirs[each]) for at, each in enumerate(self._identities()) if each in theirs]

    def begins_with(self, system_hash: str, prefix_hash: str) -> bool:
        """Whether this context extends the one that had these hashes."""
        has_prefix = not prefix_hash or prefix_hash in reversed(self.hashes)
        return has_prefix and system_hash == self.system_hash

    @property
    def unconverted(self) -> list[str]:
        """A sentence for each kind of thing that could not be served in this format."""
        ids_of: dict[str, dict[str, None]] = {}
        for loss, id in self.losses:
            ids_of.setdefault(loss, {})[id] = None
        return [f"In {_listed(list(ids))}, {loss}." for loss, ids in ids_of.items()]

    def _identities(self) -> list[tuple[int, bool]]:
        """Tells the messages apart, also by whether they are `changed`.

        Of one that is not, a caller may hold only its own copy, with its `meta` and cache marks.
        """
        changed = set(self.changed)
        return [(id(message), at in changed) for at, message in enumerate(self.messages)]

    def _fingerprint(self, messages: int, hashes: int) -> str:
        last = self.hashes[hashes - 1] if hashes else ""
        return f"{messages}.{hashes}.{last}.{self.system_hash}.{self.format}"


def _listed(ids: list[str]) -> str:
    more = len(ids) - _NAMED_MESSAGES
    return ", ".join(ids[:_NAMED_MESSAGES]) + (f" and {more} more" if more > 0 else "")
