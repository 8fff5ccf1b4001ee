"""Renders messages with no service, as a context that the validator can read."""

from offturn.context.entries import WindowEntry
from offturn.context.render.render import render
from offturn.context.views import View
from offturn.context.window import Window
from offturn.messages import parse
from tests.support import validator


def entries(messages, *, declared=None):
    """The entries of an imported history, whose reasoning is valid while nothing changes."""
    view = View(basis="", format=declared)
    return [WindowEntry(n, parse(raw, declared), view) for n, raw in enumerate(messages, 1)]


def as_context(rendered):
    names = ("format", "system", "messages", "unconverted", "thinking_dropped")
    return {name: getattr(rendered, name) for name in names}


def served(messages, format, *, system=None, declared=None, compaction=None):
    """Returns the context, once the validator has accepted it."""
    window = Window(system=system, entries=entries(messages, declared=declared))
    context = as_context(render(window.under(compaction) if compaction else window, format))
    validator.check_accepted(context)
    return context
