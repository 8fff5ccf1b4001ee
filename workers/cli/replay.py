"""`offturn replay`."""

from pathlib import Path
from typing import Annotated

import typer


def replay(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="JSON Lines of conversations, one conversation, or a list of messages.",
            metavar="FILE...",
            show_default=False,
        ),
    ],
    window: Annotated[
        int | None, typer.Option(min=1, help="The context window, in tokens.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one update a line in place of the table.")
    ] = False,
) -> None:
    """Play saved conversations through the service, turn by turn, as a gateway would.

    It uses the workers at OFFTURN_REDIS_URL, or else runs a temporary service of its own.
    """
    from offturn.workers.replay.transcripts import read

    conversations = [conversation for path in files for conversation in read(path)]

    from offturn.workers.replay.run import run

    if not run(conversations, window=window, as_json=as_json):
        raise typer.Exit(1)


COMMANDS = (replay,)
