"""Logs go to standard error: JSON lines, or plain text on a terminal."""

import logging
import sys
import traceback
from typing import Literal, TextIO

import structlog
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings
from structlog.typing import EventDict, ExcInfo

from offturn.tenancy import plain, tenant_of
from offturn.workers.settings import ENVIRONMENT, load

# At lower levels these log URLs (Telegram's holds the token), prompts or every task.
_CHATTY = ("httpx2", "httpcore2", "anthropic", "celery", "kombu", "alembic", "sqlalchemy", "redis")


class LogSettings(BaseSettings):
    model_config = ENVIRONMENT

    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="Or `debug`, `warning` or `error`."
    )
    log_format: Literal["auto", "json", "text"] = Field(
        default="auto", description="`json` or `text`. `auto` gives text on a terminal."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: str) -> str:
        return value.lower()


def configure_logging(*, level: str | None = None, stream: TextIO | None = None) -> None:
    settings, stream = load(LogSettings, log_level=level), stream or sys.stderr
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and stream.isatty())
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        _plain_session,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.ExceptionRenderer(_frames_only),
    ]
    renderer = (
        structlog.dev.ConsoleRenderer(colors=False, repr_native_str=True)
        if as_text
        else structlog.processors.JSONRenderer()
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, renderer])
    )
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.ERROR if name == "celery" else logging.WARNING)
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


def _plain_session(_: object, __: str, fields: EventDict) -> EventDict:
    """Shows a qualified id as the tenant and the id that the tenant knows."""
    if isinstance(id := fields.get("session"), str) and (tenant := tenant_of(id)):
        fields.update(session=plain(id), tenant=tenant)
    return fields


def _frames_only(exc_info: ExcInfo) -> str:
    """A traceback without the exception's message, which may quote a user's text or a secret."""
    return "".join([*traceback.format_tb(exc_info[2]), exc_info[0].__name__])
