"""Renders messages with no service, as a context that the validator can read."""

from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.context.overlays import Overlay
from offturn.context.render.render import render
from offturn.messages import parse
from tests.support import validator


def entries(messages, *, declared=None):
    """The entries of an imported history, whose reasoning is valid while nothing changes."""
    overlay = Overlay(basis="", format=declared)
    return [HistoryEntry(n, parse(raw, declared), overlay) for n, raw in enumerate(messages, 1)]


def as_context(rendered):
    names = ("format", "system", "messages", "unconverted", "thinking_dropped")
    return {name: getattr(rendered, name) for name in names}


def served(messages, format, *, system=None, declared=None, compaction=None):
    """Returns the context, once the validator has accepted it."""
    history = History(system=system, entries=entries(messages, declared=declared))
    context = as_context(render(history.under(compaction) if compaction else history, format))
    validator.check_accepted(context)
    return context
