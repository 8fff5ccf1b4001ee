"""What the module of each format provides."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from offturn.jsonio import Json
from offturn.messages.formats.common import ReadContent
from offturn.messages.parts import Call, Part, Result


class MessageFormat(Protocol):
    """A provider's way of writing messages. The modules beside this one each implement it."""

    @property
    def BLOCK_TYPES(self) -> Collection[str]:
        """The types of the content blocks that only this format has."""

    def read_block(self, block: Json, read_content: ReadContent) -> Part:
        """Reads a content block whose type is one of `BLOCK_TYPES`."""

    def text_block(self, text: str, role: str) -> Json:
        """Writes a block of text for a message in this role."""

    def change_call(self, call: Call, id: str, arguments: Any) -> Json:
        """Writes the call again with this id and these arguments."""

    def change_result(self, result: Result, content: str | Sequence[Part]) -> Json:
        """Writes the result again with other content."""
