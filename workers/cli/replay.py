"""The `offturn replay` command."""

from pathlib import Path
from typing import Annotated

import typer

from offturn.errors import Invalid
from offturn.workers.cli.output import note


def replay(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Claude Code, Codex or pi sessions, or folders of them; ChatGPT, Open WebUI"
            " or LibreChat exports; ShareGPT; or messages as a provider's API takes them.",
            metavar="FILE...",
            show_default=False,
        ),
    ],
    window: Annotated[
        int | None, typer.Option(min=1, help="The context window, in tokens.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The chat model, in place of the one that each file names.")
    ] = None,
    retrieval: Annotated[
        bool | None,
        typer.Option(
            help="Play as if the model had offturn's tools to fetch originals, or had none. By"
            " default it has them in a conversation with tool calls, as behind the proxy.",
            show_default=False,
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one update a line in place of the tables.")
    ] = False,
) -> None:
    """Play saved conversations through the service, and estimate what it would have saved.

    It uses the workers at OFFTURN_REDIS_URL, or else runs a temporary service of its own.
    """
    from offturn.workers.replay.transcripts import read_all

    reading = read_all(files)
    for problem in reading.problems:
        note(problem)
    if kinds := [f"{kind} ({count:,})" for kind, count in reading.skipped.most_common()]:
        note(f"Skipped: {', '.join(kinds)}.")
    if not reading.conversations:
        raise Invalid("There are no messages to play.")

    # This is slow to import, and a bad file should be reported at once.
    from offturn.workers.replay.run import run

    for conversation in reading.conversations:
        conversation.model = model or conversation.model
    chosen = {"context_window": window, "retrieval": retrieval}
    overrides = {name: value for name, value in chosen.items() if value is not None}
    if not run(reading.conversations, overrides=overrides, as_json=as_json) or reading.problems:
        raise typer.Exit(1)


COMMANDS = (replay,)
