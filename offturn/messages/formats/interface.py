"""What the module of each format provides."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from offturn.jsonio import Json
from offturn.messages.formats.common import ReadContent
from offturn.messages.parts import Call, Media, MediaKind, Part, Result


class MessageFormat(Protocol):
    """A provider's way of writing messages. The modules beside this one each implement it."""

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
