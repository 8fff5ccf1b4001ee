"""The `original` event."""

import re

from offturn.context.shrink.select import select
from offturn.context.summarise.summariser import as_text
from offturn.errors import NotFound
from offturn.history import tools
from offturn.jsonio import Json
from offturn.store import messages
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import GetOriginal

# Models copy refs from text, brackets and all.
_REF = re.compile(r"\[?(?:ref=)?m(\d{1,15})(?:\.(\d{1,6}))?\]?", re.ASCII | re.IGNORECASE)


def original(work: UnitOfWork, event: GetOriginal) -> Json:
    session = work.existing(event.session)
    ref = _REF.fullmatch(event.ref.strip())
    found = messages.at(work.tx, session.id, [int(ref[1])] if ref else [])
    if not ref or not found:
        raise NotFound("This session has no such ref. A ref looks like m12 or m12.1.")
    message = found[0].message
    content, results = message.get("content"), tools.results(message)
    if ref[2] and not 1 <= int(ref[2]) <= len(results):
        raise NotFound(f"That message has {len(results)} tool results, numbered from 1.")
    if ref[2] or (len(results) == 1 and tools.without_results(message) is None):
        result = results[int(ref[2] or 1) - 1]
        content, text = result.content, result.text
    else:
        text = as_text(message)
        if any(call.shape == "openai" for call in tools.calls(message)):
            content = text  # These calls are no part of the content.
    if event.lines or event.search:
        content = select(text, lines=event.lines, search=event.search)
    return {"content": content}
