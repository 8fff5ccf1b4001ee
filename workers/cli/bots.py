"""`offturn bot discord` and `offturn bot telegram`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from offturn.workers.bots.platform import Platform
    from offturn.workers.bots.settings import BotSettings

app = typer.Typer(help="Give chat threads their sessions' titles.", no_args_is_help=True)


@app.command()
def discord() -> None:
    """Rename Discord threads. Needs OFFTURN_DISCORD_TOKEN."""
    from offturn.workers.bots.discord import Discord

    _run(Discord)


@app.command()
def telegram() -> None:
    """Rename Telegram forum topics. Needs OFFTURN_TELEGRAM_TOKEN."""
    from offturn.workers.bots.telegram import Telegram

    _run(Telegram)


def _run(connect: Callable[["BotSettings"], "Platform"]) -> None:
    import asyncio
    import signal

    from offturn.discovery import locate
    from offturn.workers.bots.renamer import run
    from offturn.workers.bots.settings import BotSettings
    from offturn.workers.logs import configure_logging
    from offturn.workers.settings import load

    configure_logging()
    settings = load(BotSettings)

    async def until_signalled() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for each in (signal.SIGINT, signal.SIGTERM):
            # Windows lacks the event loop's own `add_signal_handler`.
            signal.signal(each, lambda *_: loop.call_soon_threadsafe(stop.set))
        await run(connect(settings), settings, locate, stop)

    asyncio.run(until_signalled())
