"""The marks with which `inspect` shows how a served message differs from the stored ones."""

from collections.abc import Iterator, Sequence

from offturn.context.entries import WindowEntry
from offturn.context.render.layout import Body
from offturn.jsonio import Json
from offturn.messages.arrangement import Placed


def marks_of(placed: Placed, pieces: Body, entries: Sequence[WindowEntry]) -> Iterator[Json]:
    """Yields a message's marks. `pieces` are the converted messages that it was arranged from."""
    for piece, number in placed.results:
        index = pieces[piece][0]
        # Conversion may have split the entry's results over several messages.
        while piece and pieces[piece - 1][0] == index:
            piece, number = piece - 1, number + len(pieces[piece - 1][1].results)
        if view := entries[index].view.results.get(number):
            ref = entries[index].ref(number)
            sizes = {"tokens_before": view.tokens_before, "tokens_after": view.tokens_after}
            yield {"kind": "shrunk", "ref": ref, **sizes}
            if view.echo:
                yield {"kind": "echo", "ref": ref}
    if placed.source is not None and placed.message.role == "user":
        recalled = entries[pieces[placed.source][0]].view.recalled
        yield from ({"kind": "recall", "ref": ref} for ref in (recalled.refs if recalled else ()))
