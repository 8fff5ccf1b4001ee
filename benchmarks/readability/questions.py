"""Makes look-up questions, each with one right answer, from the JSON that tools returned."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

_MAX_ANSWER = 12
_MAX_NAME = 24
_TOP_LEVEL_QUESTIONS = 2
_MIN_QUESTIONS = 8


@dataclass(frozen=True)
class Question:
    text: str
    answer: str

    def is_answered_by(self, reply: str) -> bool:
        """Whether the reply ends with the right value. Quotes and a currency sign do not count."""
        ending = rf"(?<![\w.:-]){re.escape(self.answer)}(?:\.0+)?\W*\Z"
        return bool(re.search(ending, reply, re.IGNORECASE))


@dataclass(frozen=True)
class Document:
    text: str
    questions: list[Question]


def documents(path: Path, *, questions: int, max_characters: int) -> list[Document]:
    """The distinct JSON results in a file of conversations, in a fixed shuffled order."""
    rows = filter(str.strip, path.read_text(encoding="utf-8-sig").split("\n"))
    messages = (message for row in rows for message in json.loads(row)["messages"])
    results = (message["content"] for message in messages if message["role"] == "tool")
    found = []
    for text in dict.fromkeys(each for each in results if isinstance(each, str)):
        try:
            value = json.loads(text)
        except ValueError:
            continue
        about_records = list(dict.fromkeys(_about_records(value, "")))
        if len(text) <= max_characters and len(about_records) >= _MIN_QUESTIONS:
            random = Random(text)
            fields = _fields(value) if isinstance(value, dict) else {}
            top = [
                Question(f"What is {name}?", answer)
                for name, answer in fields.items()
                if "." not in name and len(answer) <= _MAX_ANSWER
            ]
            chosen = random.sample(top, min(len(top), _TOP_LEVEL_QUESTIONS))
            chosen += random.sample(about_records, min(len(about_records), questions - len(chosen)))
            # Questions on one record begin alike, so a server's prefix cache serves most of each.
            found.append(Document(text, sorted(chosen, key=lambda question: question.text)))
    Random(0).shuffle(found)
    return found


def _about_records(value: Any, name: str) -> Iterator[Question]:
    """Questions on each record that one of its fields tells from the records beside it."""
    if isinstance(value, dict):
        members = list(value.items())
    elif isinstance(value, list):
        # A list of lists of records is searched as one list.
        members = [(name, each) for v in value for each in (v if isinstance(v, list) else [v])]
    else:
        return
    records = [_fields(member) for _, member in members if isinstance(member, dict)]
    is_collection = isinstance(value, list) or len(records) == len(members)
    if len(records) > 1 and is_collection and (key := _identifying(records)):
        place = f" in {name}" if name else ""
        for record in records:
            for field, answer in record.items():
                if field != key and len(answer) <= _MAX_ANSWER:
                    text = f"For the entry{place} with {key} {record[key]}, what is {field}?"
                    yield Question(text, answer)
    else:
        for key, member in members:
            yield from _about_records(member, key)


def _identifying(records: list[dict[str, str]]) -> str | None:
    """The field that differs in every record, preferably one that is named like an id."""
    unique = [
        name
        for name in records[0]
        if len({record[name] for record in records if name in record}) == len(records)
    ]
    return min(unique, key=lambda name: not name.endswith(("id", "number", "name")), default=None)


def _fields(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """The short strings and the numbers of a record, by their dotted names."""
    fields = {}
    for name, value in record.items():
        if isinstance(value, dict):
            fields |= _fields(value, f"{prefix}{name}.")
        elif type(value) in (str, int, float) and 0 < len(str(value)) <= _MAX_NAME:
            fields[prefix + name] = str(value)
    return fields
