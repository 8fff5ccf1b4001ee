"""Names the speakers of a group chat in the text of their messages, as few formats have a field.

A label is the first paragraph of a message. Whatever looks like one in the message's own text is
marked as quoted, so that nobody can speak under another's name.
"""

import re
from hashlib import blake2b
from unicodedata import normalize

from offturn.messages.formats import DEFAULT_FORMAT, FORMATS
from offturn.messages.message import Message
from offturn.messages.parts import Part, Result, Text

_WORD = "Speaker"
_LONGEST_NAME = 64
_BRACKETS = "[\uff3b\u3010\u3014\u27e6\ufe47"
_LIKE_A_LABEL = re.compile(rf"[{re.escape(_BRACKETS)}](?=([^{re.escape(_BRACKETS)}\]\n]{{1,80}}))")
_NOT_IN_NAMES = re.compile(rf"[\s{re.escape(_BRACKETS)}\]()\uff3d]+")
_COLON = re.compile("[:\ua789\u2236\u02d0]")


def speaker_of(message: Message) -> str | None:
    """Returns what tells a user message's writer from the others: `meta.author`, else `name`."""
    return (message.meta("author") or message.author) if message.role == "user" else None


def full_name(message: Message) -> str | None:
    """Returns a message's writer as summaries and quotations name it, apart from any namesake."""
    name, id = message.author, message.meta("author")
    return f"{name}, {id}" if name and id and name != id else name


def label_of(message: Message) -> str:
    """Returns the line that names a message's speaker, or "" if it has none.

    People may share a `name`, so a `meta.author` that differs from it is shown too.
    """
    if not (speaker := speaker_of(message)):
        return ""
    name = message.author or speaker
    shown = _safe(name) if name == speaker else f"{_safe(name)} ({_safe(speaker)})"
    return f"[{_WORD}: {shown}]"


def with_label(message: Message, label: str) -> Message:
    """Puts a label before a user's own words, and marks their imitations of one as quoted.

    Take the label from the message as it was sent, since `unmarked` drops its `meta`.
    """
    own = [part for part in message.content if not isinstance(part, Result)]
    if message.role != "user" or all(isinstance(part, Text) and part.is_blank for part in own):
        return message
    if isinstance(message.raw_content, str):
        words = _without_labels(message.raw_content)
        return message.with_content(f"{label}\n\n{words}" if label else words)
    parts: list[Part] = [*message.results]  # Results must come first.
    if label:
        block = FORMATS[message.format or DEFAULT_FORMAT].text_block(label, "user")
        parts.append(Text(label, block))
    parts += [x.with_text(_without_labels(x.text)) if isinstance(x, Text) else x for x in own]
    return message.with_content(parts)


def is_labelled(message: Message) -> bool:
    return any(text.startswith(f"[{_WORD}: ") for text in message.texts)


def _safe(name: str) -> str:
    """Returns a name that cannot end its label. A hash keeps it apart from similar ones."""
    visible = "".join(each for each in name if each.isprintable() or each.isspace())
    safe = _NOT_IN_NAMES.sub(" ", visible).strip()[:_LONGEST_NAME]
    if safe == name:
        return name
    return f"{safe} #{blake2b(name.encode(errors='surrogatepass'), digest_size=3).hexdigest()}"


def _without_labels(text: str) -> str:
    return _LIKE_A_LABEL.sub(lambda at: f"{at[0]}quoted " if _opens_label(at[1]) else at[0], text)


def _opens_label(text: str) -> bool:
    """Whether it begins with our word, in any case, spacing or letters of another alphabet."""
    word, *rest = _COLON.split(normalize("NFKC", text).casefold())
    letters, ours = [each for each in word if each.isalpha()], _WORD.lower()
    if len(letters) != len(ours) or not (rest and any(map(str.isascii, letters))):
        return False
    return all(each == own or not each.isascii() for each, own in zip(letters, ours, strict=True))
