"""What the module of each format provides."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from offturn.jsonio import Json
from offturn.messages.formats.common import ReadContent
from offturn.messages.parts import Call, Media, MediaKind, Part, Result


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a provider demands of a request. Rules read these, and never ask which one they have."""

    system_is_a_field: bool = False
    """Whether the system prompt is a field of the request, and not its first message."""
    system_messages_join_the_field: bool = False
    """Whether plain system messages belong in that field too."""
    must_start_with_user: bool = False
    roles_alternate: bool = True
    """Whether some servers refuse two messages in a row from one role."""
    reply_is_several_items: bool = False
    """Whether a reply's reasoning, text and calls are each an item of the list."""
    reasoning_is_a_field: bool = False
    """Whether reasoning is a field of the reply, and not a block or an item."""
    results_share_a_message: bool = False
    """Whether the results of a reply's calls are blocks of one user message."""
    call_ids_may_repeat: bool = False
    """Whether a later message may use a call's id again."""
    takes_empty_message: bool = False
    max_bytes: int = 48_000_000
    max_images: int = 500
    """OpenAI now takes more of both, but compatible servers may not have followed."""
    max_images_if_large: int | None = None
    """A lower limit that applies once an image has an edge of more than 2,000 pixels."""
    bills_images_by_area: bool = False
    """Whether an image costs by squares of 28 pixels, and not by OpenAI's tiles or patches."""
    call_tokens: int = 6
    """The markup around a call and its result, from recorded usage."""


class MessageFormat(Protocol):
    """A provider's way of writing messages. The modules beside this one each implement it."""

    @property
    def TRAITS(self) -> Traits: ...

    @property
    def BLOCK_TYPES(self) -> Collection[str]:
        """The types of the content blocks that only this format has."""

    @property
    def RESULT_MEDIA(self) -> Collection[MediaKind]:
        """The kinds of media that a result may hold."""

    def read_block(self, block: Json, read_content: ReadContent) -> Part:
        """Reads a content block whose type is one of `BLOCK_TYPES`."""

    def text_block(self, text: str, role: str) -> Json:
        """Writes a block of text for a message in this role."""

    def change_call(self, call: Call, id: str, arguments: Any) -> Json:
        """Writes the call again with this id and these arguments."""

    def change_result(self, result: Result, content: str | Sequence[Part]) -> Json:
        """Writes the result again with other content."""

    def write_media(self, media: Media) -> Json | None:
        """Writes media that came in another format, or returns None if this one cannot hold it."""

    def write_call(self, call: Call) -> Json:
        """Writes a call that came in another format."""

    def write_message(self, role: str, content: str | list[Json], calls: list[Json]) -> list[Json]:
        """Writes what someone said and the calls that they made, as one message or several."""

    def write_result(self, call: Call, content: str | list[Json], failed: bool) -> Json:
        """Writes the answer to a call, with whatever fields its kind of tool needs."""

    def readdress(self, result: Result, call: Call) -> Json:
        """Writes a result again as the answer to this call, whose id may have changed."""

    def usable_id(self, id: str) -> str:
        """Returns a call id that the provider takes, which is the same one if it is fine."""

    def write_tool(self, name: str, description: str, schema: Json) -> Json:
        """Writes the definition of a function, for a request's `tools`."""
