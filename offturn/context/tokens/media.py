"""Estimates what providers charge for images, documents, audio and video.

Where providers differ, or a file does not tell its size, most estimates err on the high side: the
provider refuses a context that is too large, and reported usage soon corrects a cautious count.
"""

from math import ceil

from offturn.context.tokens import files
from offturn.context.tokens.text import count_tokens
from offturn.messages import Media, traits

_UNKNOWN_IMAGE_TOKENS = 1600
_LOW_DETAIL_TOKENS = 85

# A page costs 1,500 to 3,000 tokens. This is the low end, since a document that we wrongly take to
# be too long for the window is never sent, and so no usage could correct us.
_PAGE_TOKENS = 1600
_BYTES_A_PAGE = 100_000
_MOST_GUESSED_PAGES = 20

# These are Gemini's rates, which are the highest that are published.
_TOKENS_A_SECOND = {"audio": 32, "video": 300}
_BYTES_A_SECOND = {"audio": 16_000, "video": 250_000}
_LINKED_SECONDS = {"audio": 60, "video": 10}


def media_tokens(media: Media) -> int:
    if media.kind == "image":
        return _image_tokens(media)
    data = files.decode(media.data)
    if media.kind == "document":
        return _document_tokens(media, data)
    guess = len(data) / _BYTES_A_SECOND[media.kind] if data else _LINKED_SECONDS[media.kind]
    return ceil(max(1, files.duration(data) or guess) * _TOKENS_A_SECOND[media.kind])


def _image_tokens(media: Media) -> int:
    if media.low_detail:
        return _LOW_DETAIL_TOKENS
    if (size := files.image_size(media.data)) is None:
        return _UNKNOWN_IMAGE_TOKENS
    if traits(media.format).bills_images_by_area:
        return min(4784, _squares(size, 28, longest=2576))
    # OpenAI's older models charge by tiles, and its newer ones by patches.
    tiles = _squares(size, 512, longest=2048, shortest=768)
    return max(85 + 170 * tiles, ceil(1.2 * min(2500, _squares(size, 32, longest=2048))))


def _squares(size: tuple[int, int], side: int, *, longest: int, shortest: int = 0) -> int:
    """Counts the squares that cover an image, once it is scaled down to these edges."""
    scale = min(1, longest / max(size), (shortest or longest) / min(size))
    return ceil(size[0] * scale / side) * ceil(size[1] * scale / side)


def _document_tokens(media: Media, data: bytes) -> int:
    if media.media_type.startswith("text/") or media.media_type == "application/json":
        return count_tokens(data.decode(errors="replace"))
    guess = min(_MOST_GUESSED_PAGES, 1 + len(data) // _BYTES_A_PAGE)
    return (files.page_count(data) or guess) * _PAGE_TOKENS
