"""Estimates what providers charge for images, documents, audio and video."""

from offturn.messages import Media


def media_tokens(media: Media) -> int:
    return 1600 if media.kind == "image" else max(1600, len(media.data) // 50)
