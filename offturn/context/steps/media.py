"""Keeps a context within the provider's limits on bytes and images, by leaving out old media."""

from dataclasses import dataclass, replace

from offturn.context.entries import HistoryEntry, pairing_from
from offturn.context.history import History
from offturn.context.measure import Fitted, measure
from offturn.context.options import FitOptions
from offturn.context.overlays import Reduction
from offturn.context.render.rendered import Rendered
from offturn.context.steps.markers import Retrieval
from offturn.context.steps.shrink import rules_of
from offturn.context.tokens.files import image_size
from offturn.messages import Media, Message, cached_on_message, traits
from offturn.settings import SessionSettings

_LARGE_IMAGE_PIXELS = 2000
_KEPT_SHARE = 0.5
"""Leaving media out breaks the cache, so it goes down to this share of a limit at once."""


@dataclass(frozen=True)
class Load:
    """The bytes and the images of a context, or a limit on them."""

    size: float
    images: float

    @classmethod
    def limit(cls, settings: SessionSettings, history: History, rendered: Rendered) -> "Load":
        provider, images = traits(rendered.format), settings.max_images
        if images is None:
            images, lower = provider.max_images, provider.max_images_if_large or provider.max_images
            if rendered.images > lower and any(
                _has_large_image(e.reduced) for e in history.entries
            ):
                images = lower
        return cls(settings.max_bytes or provider.max_bytes, images)

    def exceeds(self, limit: "Load") -> bool:
        return self.size > limit.size or self.images > limit.images

    def without(self, media: Media) -> "Load":
        return Load(self.size - media.size, self.images - (media.kind == "image"))


def limit_media(now: Fitted, options: FitOptions) -> Fitted:
    """The step that replaces the oldest media with notes, until the load is well within the limit.

    The newest message with media loses only as much as the limit itself demands, and a pinned
    message loses none.
    """
    history, settings = now.history, options.settings
    load = Load(now.rendered.size, now.rendered.images)
    limit = Load.limit(settings, history, now.rendered)
    if not load.exceeds(limit):
        return now
    target = Load(
        limit.size * (_KEPT_SHARE if load.size > limit.size else 1),
        limit.images * (_KEPT_SHARE if load.images > limit.images else 1),
    )
    retrieval, rules = Retrieval.of(settings, history.tools), rules_of(settings, history.tools)
    pairing, _ = pairing_from(history.entries, 0)
    holders = [(i, each) for i, each in enumerate(history.entries) if each.reduced.media]
    holders = [(i, each) for i, each in holders if not each.message.is_pinned]
    changed = []
    for index, entry in holders:
        goal = limit if index == holders[-1][0] else target
        if not load.exceeds(goal):
            break
        original, notes = entry.original(options.load_original), dict(entry.overlay.media)
        exact = {n for n in range(len(entry.results)) if pairing.is_exact((index, n))}
        for number, ref in _droppable(entry, original, exact, history.is_pinned(entry)):
            media = original.media[number]
            frees_bytes = load.size > goal.size and media.size > 0
            if frees_bytes or (load.images > goal.images and media.kind == "image"):
                notes[number] = retrieval.note(f"{media.kind.capitalize()} left out", ref)
                load = load.without(media)
        if notes != entry.overlay.media:
            changed.append(
                entry.with_overlay(replace(entry.overlay, media=notes, rules=rules), original)
            )
    return measure(history.with_entries(changed), options) if changed else now


@cached_on_message
def _has_large_image(message: Message) -> bool:
    sizes = (image_size(each.data) for each in message.media if each.kind == "image")
    return any(size and max(size) > _LARGE_IMAGE_PIXELS for size in sizes)


def _droppable(
    entry: HistoryEntry, original: Message, exact: set[int], is_pinned: bool
) -> list[tuple[int, str]]:
    """Returns the number and the ref of each of the media that is served and may be left out."""
    holder = {id(part): n for n, result in enumerate(original.results) for part in result.parts}
    hidden = {
        n for n, each in entry.overlay.results.items() if each.reduction is not Reduction.SHRUNK
    }
    found = []
    for number, media in enumerate(original.media):
        result = holder.get(id(media))
        if result is None:
            found.append((number, entry.id))
        elif not is_pinned and result not in exact | hidden:
            found.append((number, entry.ref(result)))
    return [each for each in found if each[0] not in entry.overlay.media]
