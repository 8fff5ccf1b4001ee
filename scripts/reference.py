"""Writes the manual's reference of settings, wire fields and the Python API from the code.

    python -m scripts.reference

Each table goes between a pair of `<!-- generated: NAME -->` and `<!-- end -->` comments.
"""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from offturn import errors
from offturn.settings import SessionSettings
from offturn.tasks.config import Tuning
from offturn.wire import events, replies, updates

REFERENCE = Path(__file__).parent.parent / "docs/reference"
LIBRARY = (
    "offturn",
    "offturn.context",
    "offturn.context.shrink",
    "offturn.interceptor",
    "offturn.titles",
)
PROCESSES = {
    "workers": "offturn.workers.settings:Settings",
    "logs": "offturn.workers.logs:LogSettings",
    "proxy": "offturn.workers.proxy.settings:ProxySettings",
    "API": "offturn.workers.api.settings:ApiSettings",
    "renamers": "offturn.workers.bots.settings:BotSettings",
}
_GENERATED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    heads = list(heads)
    lines = (" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(
        [f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *(f"| {x} |" for x in lines)]
    )


def summary(value: Any) -> str:
    """Returns the first paragraph of an object's own docstring."""
    return inspect.cleandoc(vars(value).get("__doc__") or value.__doc__ or "").split("\n\n")[0]


def default(field: FieldInfo) -> str:
    value = field.get_default(call_default_factory=True)
    if value in (None, "", (), []):
        return ""
    return f"`{json.dumps(value) if isinstance(value, bool | tuple) else value}`"


def settings(model: type[BaseModel], *, as_variables: bool) -> str:
    rows = (
        (
            f"`{field.alias or f'OFFTURN_{name.upper()}' if as_variables else name}`",
            default(field),
            field.description or "",
        )
        for name, field in model.model_fields.items()
        if name not in Tuning.model_fields
    )
    return table(("Name", "Default", "Meaning"), rows)


def names(model: type[BaseModel], common: type[BaseModel]) -> str:
    return ", ".join(f"`{name}`" for name in model.model_fields if name not in common.model_fields)


def event_types() -> str:
    rows = (
        (
            f"`{type}`",
            summary(model),
            names(model, events.SessionEvent),
            names(replies.REPLIES[type], replies.Reply),
        )
        for type, model in events.PUBLIC_EVENTS.items()
    )
    return table(("`type`", "Does", "Fields", "Reply"), rows)


def update_types() -> str:
    kinds = updates.UPDATES.items()
    rows = ((f"`{type}`", summary(model), names(model, updates.Update)) for type, model in kinds)
    return table(("`type`", "Means", "Fields"), rows)


def error_codes() -> str:
    ours = (each for each in vars(errors).values() if inspect.isclass(each))
    found = (each for each in ours if issubclass(each, errors.OffturnError))
    rows = ((f"`{each.code}`", f"`{each.__name__}`", summary(each)) for each in found)
    return table(("Code", "Python class", "Means"), rows)


def signature(name: str, value: Any) -> str:
    """Shows the arguments that a call needs. `help()` and an editor show the rest."""
    if not inspect.isfunction(value):
        return f"`{name}`"
    given = [each for each in inspect.signature(value).parameters.values() if each.name != "self"]
    needed = [each.name for each in given if each.default is each.empty]
    return f"`{name}({', '.join(needed + ['…'] * (len(needed) < len(given)))})`"


def members(owner: Any, listed: Iterable[str]) -> str:
    found = ((name, getattr(owner, name)) for name in listed if not name.startswith("_"))
    described = ((name, x) for name, x in found if inspect.isclass(x) or inspect.isfunction(x))
    return table(("Name", "Does"), ((signature(name, x), summary(x)) for name, x in described))


def sections() -> Iterator[tuple[str, str]]:
    yield "session settings", settings(SessionSettings, as_variables=False)
    for process, path in PROCESSES.items():
        module, _, name = path.partition(":")
        yield (
            f"settings of {process}",
            settings(getattr(import_module(module), name), as_variables=True),
        )
    common = events.SessionEvent.model_fields.items()
    yield (
        "common fields",
        table(("Field", "Meaning"), ((f"`{n}`", f.description or "") for n, f in common)),
    )
    yield "events", event_types()
    yield "updates", update_types()
    yield "errors", error_codes()
    for module in map(import_module, LIBRARY):
        yield module.__name__, members(module, module.__all__)
    client = import_module("offturn").Client
    yield "offturn.Client", members(client, dir(client))


def pages() -> Mapping[Path, str]:
    """Returns each reference page as it should be."""
    made = dict(sections())
    return {
        path: _GENERATED.sub(lambda m: f"{m[1]}{made[m[2]]}\n{m[3]}", path.read_text("utf-8"))
        for path in REFERENCE.glob("*.md")
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
