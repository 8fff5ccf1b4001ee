"""The `offturn tenants` commands. They send events, and so need only the Redis URL."""

import sys
import time
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any

import typer

import offturn
from offturn.errors import Invalid, NoReply
from offturn.jsonio import Json, dumps, loads
from offturn.tenancy import DEFAULT_TENANT, new_token, token_hash
from offturn.workers.cli.output import AsJson, note, say, say_json, say_table

app = typer.Typer(no_args_is_help=True, help="Manage the customers that share this deployment.")

Name = Annotated[str, typer.Argument(help="The tenant's name.", show_default=False)]

_TIMEOUT = 15.0
_REMOVAL_SECONDS = 600
_OPTIONS = {"retention-days": "retention_days", "budget": "monthly_budget", "provider": "provider"}


class Provider(StrEnum):
    anthropic = "anthropic"
    openai = "openai"


@app.command()
def add(name: Name) -> None:
    """Add a tenant, and print its token. Only the token's hash is stored."""
    _issue_token(name, create=True)


@app.command("list")
def list_tenants(as_json: AsJson = False) -> None:
    """List the tenants, with their settings and this month's spend."""
    tenants = _ask("tenant_list")["tenants"]
    if as_json:
        say_json({"tenants": tenants})
    elif tenants:
        headings = ("Tenant", "Provider", "Spent", "Budget", "Retention", "Settings")
        say_table(headings, map(_row, tenants))
    else:
        say("No tenants.")


@app.command("set")
def set_tenant(
    name: Name,
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SETTING=VALUE]...",
            help="Defaults for its sessions, such as title_style=task.",
            show_default=False,
        ),
    ] = None,
    retention_days: Annotated[
        float | None, typer.Option(help="Delete its sessions this long after their last change.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="What its titles and summaries may cost a month, in $.")
    ] = None,
    provider: Annotated[
        Provider | None,
        typer.Option(case_sensitive=False, help="Its own provider for titles and summaries."),
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="That provider's address.")] = None,
    key: Annotated[
        bool, typer.Option("--key", help="Read that provider's API key from standard input.")
    ] = False,
    unset: Annotated[
        list[str] | None,
        typer.Option(help="Clear a setting, or retention-days, budget or provider. Repeatable."),
    ] = None,
) -> None:
    """Change a tenant's default settings, retention, budget or model provider."""
    cleared = unset or []
    changes = {
        "settings": dict(map(_setting, settings or []))
        | {each: None for each in cleared if each not in _OPTIONS},
        "unset": [_OPTIONS[each] for each in cleared if each in _OPTIONS],
        "retention_days": retention_days,
        "monthly_budget": budget,
        "provider": provider,
        "base_url": base_url,
        "sealed_key": _sealed_key(name) if key else None,
    }
    if all(value in (None, [], {}) for value in changes.values()):
        raise Invalid("Give something to change: see `offturn tenants set --help`.")
    _ask("tenant_set", name=name, **changes)


@app.command()
def rotate(
    name: Name,
    grace: Annotated[
        float, typer.Option(min=0, help="Let the old token work for this many more seconds.")
    ] = 0,
) -> None:
    """Give a tenant a new token, and print it. The old one stops working."""
    _issue_token(name, grace_seconds=grace)


@app.command()
def remove(
    name: Name, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False
) -> None:
    """Remove a tenant, with all of its sessions, for good."""
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Delete all the data of {name!a} for good?", abort=True, err=True)
    _ask("tenant_remove", name=name)
    deadline = time.monotonic() + _REMOVAL_SECONDS
    while any(each["name"] == name for each in _ask("tenant_list")["tenants"]):
        if time.monotonic() > deadline:
            raise NoReply("Its token no longer works, but its data is still being deleted.")
        time.sleep(0.2)
    note(f"Removed {name} and all of its data.")


def _ask(type: str, **fields: Any) -> Json:
    # These are the operator's events, whatever OFFTURN_TENANT says.
    with offturn.Client(timeout=_TIMEOUT, tenant=DEFAULT_TENANT) as client:
        return client.ask({"type": type, **fields})


def _issue_token(name: str, **fields: Any) -> None:
    token = new_token()
    _ask("tenant_set", name=name, token_hash=token_hash(token), **fields)
    say(token)


def _setting(text: str) -> tuple[str, Any]:
    """Reads `name=value`. A value that is not JSON is a string."""
    name, equals, value = text.partition("=")
    if not equals:
        raise Invalid("Write each setting as NAME=VALUE.")
    with suppress(ValueError):
        return name, loads(value)
    return name, value


def _sealed_key(tenant: str) -> str:
    """Reads the key from standard input, since other users can see a command's arguments."""
    from offturn.tasks.tenants.sealing import seal

    public_key = _ask("tenant_list")["public_key"]
    if public_key is None:
        raise Invalid("To store a tenant's key, give every worker the same OFFTURN_SECRET_KEY.")
    if sys.stdin.isatty():
        text = typer.prompt("API key", hide_input=True, err=True)
    else:
        text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    key = text.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise Invalid("Standard input must hold the API key and nothing else.")
    return seal(key, public_key, tenant=tenant)


def _row(tenant: Json) -> list[str | None]:
    budget, days = tenant["monthly_budget"], tenant["retention_days"]
    return [
        tenant["name"] + (" (being removed)" if tenant["removing"] else ""),
        " ".join(filter(None, (tenant["provider"], tenant["base_url"]))),
        f"${tenant['spent']:,.2f}",
        None if budget is None else f"${budget:,.2f}",
        None if days is None else f"{days:g} days",
        " ".join(f"{name}={dumps(value)}" for name, value in tenant["settings"].items()),
    ]
