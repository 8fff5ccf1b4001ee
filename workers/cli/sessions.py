"""The commands that read and change sessions. They are ordinary clients of the service."""

import sys
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import offturn
from offturn.errors import Gap, Invalid
from offturn.jsonio import Json
from offturn.workers.cli import views
from offturn.workers.cli.output import AsJson, counted, note, one_line, say, say_json

if TYPE_CHECKING:
    from offturn.wire.replies import Reply, SessionPage

Session = Annotated[str, typer.Argument(help="The session's id.", show_default=False)]

_TIMEOUT = 15.0


class Format(StrEnum):
    openai = "openai"
    anthropic = "anthropic"
    responses = "responses"


def sessions(
    owner: Annotated[str | None, typer.Option(help="Only this owner's sessions.")] = None,
    search: Annotated[str | None, typer.Option(help="Only titles that hold this text.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 50,
    cursor: Annotated[str | None, typer.Option(help="Where the last page ended.")] = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, latest activity first."""
    with _connect() as client:
        page = _fields(client.sessions(owner=owner, search=search, limit=limit, cursor=cursor))
    if as_json:
        say_json(page)
    elif not page["sessions"]:
        say("No sessions.")
    else:
        views.show_list(page["sessions"])
        if page["next_cursor"]:
            note(f"For more, add --cursor={page['next_cursor']}")


def show(session: Session, as_json: AsJson = False) -> None:
    """Print a session's title and its transcript."""
    with _connect() as client:
        whole = _all_pages(client.get, session)
    (say_json if as_json else views.show_session)(whole)


def context(
    session: Session,
    format: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="Default: the session's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print what the model would get next. Looking changes nothing."""
    with _connect() as client:
        seen = _fields(client.inspect(session, format=format.value if format else None))
    (say_json if as_json else views.show_context)(seen)


def rename(
    session: Session,
    title: Annotated[str, typer.Argument(help='The new title, or "" to clear it.')],
    as_json: AsJson = False,
) -> None:
    """Set a session's title."""
    with _connect() as client:
        renamed = client.rename(session, title, if_exists=True)
    if as_json:
        say_json(_fields(renamed))
    else:
        say(f"Renamed to: {one_line(renamed.title)}" if renamed.title else "Cleared the title.")


def undo(
    session: Session,
    turns: Annotated[
        int | None, typer.Argument(min=1, help="How many user turns. Default: 1.")
    ] = None,
    message: Annotated[
        str | None, typer.Option(help="Undo from the turn that holds the message with this id.")
    ] = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Refuse unless the turn's text can be resent as it is.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Undo the last user turns. Their messages stay in the export."""
    if turns and message is not None:
        raise Invalid("Give a number of turns or --message, not both.")
    with _connect() as client:
        turn = -turns if turns else None
        undone = client.rewind(session, turn=turn, message_id=message, retry=retry)
    if as_json:
        say_json(_fields(undone))
    else:
        amount = counted(undone.turns_undone, "turn"), counted(undone.messages_undone, "message")
        say(f"Undid {amount[0]} ({amount[1]}), from:\n{undone.text}")


def export(
    session: Session,
    as_json: Annotated[bool, typer.Option("--json", help="Print it on one line.")] = False,
) -> None:
    """Print all that is stored of a session, as JSON that `offturn replay` reads."""
    with _connect() as client:
        say_json(_all_pages(client.export, session), indent=None if as_json else 2)


def delete(
    session: Session,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove a session's text for good."""
    with _connect() as client:
        found = client.get(session, limit=1)
        if sys.stdin.isatty() and not yes:
            name = one_line(f"{session} ({found.title or 'no title'})")
            typer.confirm(f"Delete {name} for good?", abort=True, err=True)
        client.delete(session)
    if as_json:
        say_json({"session": session, "deleted": True})
    else:
        say(f"Deleted {one_line(session)}.")


def watch(
    session: Annotated[str | None, typer.Argument(help="Default: every session.")] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", help="Only updates of this type. Repeatable.")
    ] = None,
    sources: Annotated[
        list[str] | None, typer.Option("--source", help="Only titles from this source. Repeatable.")
    ] = None,
    after_seq: Annotated[
        int | None, typer.Option(min=0, help="Start with the session's updates after this one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print updates as they happen, one a line."""
    from offturn.wire.updates import UPDATES

    wanted: dict[str, Any] = {
        "types": _choices("--type", types, [*UPDATES]),
        "sources": _choices("--source", sources, ["derived", "llm", "user"]),
    }
    with _connect() as client, client.subscribe(session, after_seq=after_seq, **wanted) as updates:
        note("Watching. Press Ctrl-C to stop.")
        while True:
            try:
                update = next(updates).model_dump(exclude_unset=True)
            except Gap as gap:
                note(gap.message)
            else:
                (say_json if as_json else views.show_update)(update)


COMMANDS = (sessions, show, context, rename, undo, export, delete, watch)


def _connect() -> "offturn.Client":
    return offturn.Client(timeout=_TIMEOUT)


def _fields(reply: "Reply") -> Json:
    return reply.model_dump(exclude={"ok"})


def _all_pages(read: Callable[..., "SessionPage"], session: str) -> Json:
    whole = _fields(read(session))
    while cursor := whole.pop("next_cursor"):
        page = _fields(read(session, cursor=cursor))
        for name in {"messages", "message_ids", "undone", "compactions"} & page.keys():
            whole[name] += page[name]
        whole["next_cursor"] = page["next_cursor"]
    return whole


def _choices(option: str, given: list[str] | None, known: list[str]) -> list[str] | None:
    """Checks a filter's values, since a mistyped one would match nothing and never say so."""
    names = [name.strip().lower() for value in given or () for name in value.split(",")]
    if set(names) - set(known):
        raise Invalid(f"{option} takes {', '.join(known)}.")
    return names or None
