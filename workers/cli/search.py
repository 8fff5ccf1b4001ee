"""The commands that search messages: one for people, and one that serves models."""

import asyncio
from datetime import datetime
from typing import Annotated

import typer

import offturn
from offturn.workers.cli.output import AsJson, one_line, say, say_json


def search(
    words: Annotated[list[str], typer.Argument(help="What to look for.", show_default=False)],
    session: Annotated[str | None, typer.Option(help="Search this session.")] = None,
    owner: Annotated[str | None, typer.Option(help="Search all this owner's sessions.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="How many hits to print.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Search the messages of all sessions, or of one session or owner, compacted ones included."""
    query, everywhere = " ".join(words), session is None and owner is None
    with offturn.Client() as client:
        found = client.search(
            query, session=session, owner=owner, all_owners=everywhere, limit=limit
        )
    if as_json:
        say_json(found.model_dump(include={"hits", "indexing"}))
        return
    entries = []
    for hit in found.hits:
        moment = None if hit.at is None else f"{datetime.fromtimestamp(hit.at):%Y-%m-%d %H:%M}"
        heading = " ".join(filter(None, [hit.session, hit.ref, moment, hit.role, hit.speaker]))
        # The text is indented, so that none of it can pass for another hit's heading.
        entries.append("\n  ".join([one_line(heading), *hit.text.splitlines()]))
    say("\n\n".join(entries) or "No matches.")
    if found.indexing:
        say("\nSome sessions are still being indexed, so matches may be missing.")


def mcp(
    session: Annotated[
        str,
        typer.Option(envvar="OFFTURN_SESSION", help="The only session that the model can read."),
    ],
) -> None:
    """Serve the tools that fetch and search a session over MCP, on standard input and output."""
    from offturn.workers.mcp import serve  # It is slow to import, and no other command needs it.

    asyncio.run(serve(session))


COMMANDS = (search, mcp)
