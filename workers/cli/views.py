"""Prints sessions, contexts and updates for a person to read."""

import json
from collections import defaultdict
from datetime import datetime

from offturn.jsonio import Json
from offturn.messages import Message, new_message, parse
from offturn.messages.display import ShownPart, shown_parts
from offturn.workers.cli.output import counted, one_line, say, say_table


def show_list(sessions: list[Json]) -> None:
    say_table(
        ("Session", "Title", "Source", "Turns", "Last active"),
        (
            (
                *(info[name] for name in ("session", "title", "title_source", "turns")),
                _local_time(info["updated_at"]),
            )
            for info in sessions
        ),
    )


def show_session(session: Json) -> None:
    title = f"{session['title']} ({session['title_source']})" if session["title"] else "No title"
    usage = session["usage"]
    facts = [
        counted(session["turns"], "turn"),
        f"revision {session['revision']}",
        f"last active {_local_time(session['updated_at'])}",
        counted(usage["model_calls"], "model call"),
        f"{counted(usage['tokens_saved'], 'token')} saved",
    ]
    if session["pending"]:
        facts.append(f"{counted(session['pending'], 'job')} pending")
    say(one_line(title))
    say(", ".join(facts))
    _show_system(session["system"])
    for id, message in zip(session["message_ids"], map(parse, session["messages"]), strict=True):
        _show_message(f"{message.role} ({id})", message)


def show_context(context: Json) -> None:
    compactions = counted(len(context["compactions"]), "compaction")
    size = f"{counted(len(context['messages']), 'message')}, {counted(context['tokens'], 'token')}"
    say(f"{size}, {context['format']} format, {compactions}")
    marks: defaultdict[int, list[str]] = defaultdict(list)
    for mark in context["marks"]:
        marks[mark["index"]].append(_mark(mark))
    _show_system(context["system"])
    for index, message in enumerate(map(parse, context["messages"])):
        _show_message(" ".join([message.role, *marks[index]]), message)


def show_update(update: Json) -> None:
    rest = [
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in update.items()
        if name not in ("session", "seq", "type", "route") and value is not None
    ]
    say(one_line(" ".join([update["session"], f"#{update['seq']}", update["type"], *rest])))


def _local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M}"


def _mark(mark: Json) -> str:
    words = [mark["kind"], mark.get("ref")]
    if mark.get("tokens_before") is not None:
        words.append(f"{mark['tokens_before']} -> {mark['tokens_after']} tokens")
    return f"[{' '.join(filter(None, words))}]"


def _show_system(system: str | list[Json] | None) -> None:
    if system:
        _show_message("system", new_message("system", system))


def _show_message(heading: str, message: Message) -> None:
    pieces = [_part(part, message) for part in shown_parts(message)]
    say(f"\n{one_line(heading)}")
    # Indented, so that no text can pass for another message's heading.
    say("  " + "\n".join(pieces).replace("\n", "\n  "))


def _part(part: ShownPart, message: Message) -> str:
    match part["kind"]:
        case "text":
            return part["text"]
        case "call":
            return f"[calls {part['name']}] {part['text']}"
        case "result":
            return part["text"] if message.role == "tool" else f"[tool result]\n{part['text']}"
        case _:
            return f"[{part['name'] or part['kind']}] {part['text']}".rstrip()
