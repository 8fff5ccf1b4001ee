"""The `original` event, which gives a message or a tool result as it was sent.

An undone message is never returned, since the model calls this and the person took that text back.
"""

import re

from offturn.context.shrink.select import select
from offturn.errors import NotFound
from offturn.jsonio import Json
from offturn.messages import Content, Message, parse
from offturn.store import messages
from offturn.tasks.search.documents import plain_text
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import GetOriginal

# Models copy refs from text, brackets and all.
_REF = re.compile(r"\[?(?:ref=)?m(\d{1,15})(?:\.(\d{1,6}))?\]?", re.ASCII | re.IGNORECASE)


def original(work: UnitOfWork, event: GetOriginal) -> Json:
    session = work.existing(event.session)
    ref = _REF.fullmatch(event.ref.strip())
    found = messages.at(work.tx, session.id, [int(ref[1])] if ref else [])
    if not ref or not found or not found[0].active:
        raise NotFound("This session has no such ref. A ref looks like m12 or m12.1.")
    content, text = _read(parse(found[0].message), int(ref[2]) if ref[2] else None)
    if event.lines or event.search:
        content = select(text, lines=event.lines, search=event.search)
    return {"content": content}


def _read(message: Message, number: int | None) -> tuple[Content, str]:
    """Returns the content of the message or of its numbered result, and the same as text."""
    results = message.results
    if number is not None and not 1 <= number <= len(results):
        raise NotFound(f"That message has {len(results)} tool results, numbered from 1.")
    if number or (len(results) == 1 and message.without_results is None):
        result = results[(number or 1) - 1]
        # Notes count a result's lines in its text parts, so other parts join only if it has none.
        return result.content, result.text or plain_text(result.parts)
    text = plain_text(message.parts)
    # In OpenAI's formats, calls and the provider's own items are no part of the content.
    is_whole = message.content and all(call in message.content for call in message.calls)
    return message.raw_content if is_whole else text, text
