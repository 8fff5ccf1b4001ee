"""The `original` event."""

import re

from offturn._json import Json
from offturn.context._summary import as_text
from offturn.context.shrink._select import select
from offturn.errors import NotFound
from offturn.history import tools
from offturn.wire.events import GetOriginal
from store import messages
from tasks.work import Work

# Models copy refs from text, brackets and all.
_REF = re.compile(r"\[?(?:ref=)?m(\d{1,15})(?:\.(\d{1,6}))?\]?", re.ASCII | re.IGNORECASE)


def original(work: Work, event: GetOriginal) -> Json:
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
