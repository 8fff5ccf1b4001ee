"""Lists all that a program can rely on: names, arguments, fields, settings, commands and routes."""

import inspect
from importlib import import_module
from importlib.util import find_spec

import typer
from pydantic import BaseModel

MODULES = (
    *("offturn", "offturn.client", "offturn.errors", "offturn.titles"),
    *("offturn.context", "offturn.context.shrink", "offturn.context.tokens"),
    *("offturn.wire.events", "offturn.wire.replies", "offturn.wire.updates"),
)


def offered():
    return {*python_names(), *settings(), *commands(), *routes()}


def service(module):
    """The first release kept the service's packages outside `offturn`."""
    return import_module(f"offturn.{module}" if find_spec("offturn.workers") else module)


def python_names():
    for module in map(import_module, MODULES):
        own = [
            n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            if not name.startswith("_"):
                yield from described(f"{module.__name__}.{name}", getattr(module, name))


def described(name, value):
    yield name
    if inspect.isclass(value) and issubclass(value, BaseModel):
        yield from (f"{name}.{field}" for field in value.model_fields)
    elif inspect.isfunction(value) or inspect.isclass(value):
        yield from arguments(name, value)
    for owner in value.__mro__ if inspect.isclass(value) else ():
        if owner.__module__.startswith("offturn"):
            for member in vars(owner):
                if not member.startswith(("_", "model_")):
                    yield from described(f"{name}.{member}", getattr(value, member))


def arguments(name, function):
    if inspect.isclass(function) and not inspect.isfunction(function.__init__):
        return
    for index, each in enumerate(inspect.signature(function).parameters.values()):
        yield f"{name}({each.name})"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({each.name}) at {index}"
        if each.default is not each.empty:
            yield f"{name}({each.name}) is optional"


def settings():
    for module, name in (
        ("workers.settings", "Settings"),
        ("workers.api.settings", "ApiSettings"),
        ("workers.bots.settings", "BotSettings"),
    ):
        yield from (f"variable {field}" for field in getattr(service(module), name).model_fields)
    session = import_module("offturn.settings").SessionSettings
    yield from (f"setting {field}" for field in session.model_fields)


def commands(command=None, name="offturn"):
    command = command or typer.main.get_command(service("workers.cli.main").app)
    yield f"command {name}"
    flags = (flag for each in command.params for flag in each.opts if flag.startswith("-"))
    yield from (f"command {name} {flag}" for flag in flags)
    for inner, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {inner}")


def routes():
    from tests.support.service import Running

    server, settings = service("workers.api.server"), service("workers.api.settings").ApiSettings()
    limits = service("workers.settings").Settings().limits
    with Running() as running, server.listen(settings, 0) as listener:
        api = server.Api(listener, settings, running.address, limits=limits, service=None)
        with api:
            paths = import_module("httpx2").get(f"{api.url}/v1/openapi.json").json()["paths"]
    return [f"route {method.upper()} {path}" for path in paths for method in paths[path]]
