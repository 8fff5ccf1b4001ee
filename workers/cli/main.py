"""Gathers the commands, and turns any expected error into one line."""

import sys
from importlib import metadata
from typing import Annotated

import typer

from offturn.errors import OffturnError
from offturn.workers.cli import bots, costs, operating, processes, replay, search, sessions, tenants

# The plain help is used because the rich one shows every flag as if it took a value.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
for group in (processes, replay, sessions, search, costs, operating):
    for command in group.COMMANDS:
        # What follows the name of the program that `run` starts is that program's own.
        is_run = command is processes.run
        app.command(context_settings={"allow_interspersed_args": not is_run})(command)
app.add_typer(bots.app, name="bot")
app.add_typer(tenants.app, name="tenants")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"offturn {metadata.version('offturn')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Contexts that fit and cost less, memory, titles and undo for chat sessions."""


def run() -> None:
    try:
        app(prog_name="offturn")
    except OffturnError as error:
        sys.exit(_one_line(error.message))
    except Exception as error:
        from redis import RedisError  # Only now, so that `--help` does not wait for it.

        if not isinstance(error, RedisError):
            raise
        sys.exit(_one_line(f"Cannot use Redis: {error}"))


def _one_line(message: str) -> str:
    return "".join(each if each.isprintable() else " " for each in message)
