"""Points each known client at the proxy, for one run and without changing the client's own files.

A client may already use a gateway. The proxy must then forward to that gateway, or the gateway's
key would go to the provider.
"""

import json
import os
import subprocess
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from offturn.errors import Invalid
from offturn.jsonio import Json

_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_OPENCODE_SECONDS = 60


@dataclass
class Launch:
    """How to start a client, and where its calls would have gone without the proxy."""

    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    anthropic_url: str | None = None
    openai_url: str | None = None


def launch_for(command: list[str], proxy: str, scratch: Path) -> Launch:
    """Returns the launch of a command through the proxy. `scratch` may hold files for the run."""
    launch = Launch(
        command=list(command),
        variables={
            "ANTHROPIC_BASE_URL": proxy,
            "OPENAI_BASE_URL": f"{proxy}/v1",
            "OPENAI_API_BASE": f"{proxy}/v1",
        },
        anthropic_url=os.environ.get("ANTHROPIC_BASE_URL"),
        openai_url=os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE"),
    )
    if adapt := _CLIENTS.get(Path(command[0]).stem.lower()):
        adapt(launch, proxy, scratch)
    return launch


def _claude(launch: Launch, proxy: str, scratch: Path) -> None:
    # The first makes Claude Code mark its side requests. Without the second, it would load every
    # MCP tool, as it does behind any base URL but Anthropic's.
    for name, value in (("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1"), ("ENABLE_TOOL_SEARCH", "true")):
        if name not in os.environ and not (launch.anthropic_url and name == "ENABLE_TOOL_SEARCH"):
            launch.variables[name] = value


def _codex(launch: Launch, proxy: str, scratch: Path) -> None:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    config = _read(home / "config.toml", tomllib.loads)
    provider = config.get("model_provider", "openai")
    if provider == "openai":
        login = _read(home / "auth.json", json.loads)
        has_key = login.get("OPENAI_API_KEY") or os.environ.get("CODEX_API_KEY")
        default = _CHATGPT_URL if login.get("tokens") and not has_key else None
        setting, url = "openai_base_url", config.get("openai_base_url") or launch.openai_url
        launch.openai_url = url or default
    else:
        setting = f"model_providers.{provider}.base_url"
        launch.openai_url = _nested(config, "model_providers", provider, "base_url")
        if not launch.openai_url:
            raise Invalid(f"Codex's provider {provider} has no base_url in {home / 'config.toml'}.")
    launch.command[1:1] = ["-c", f'{setting}="{proxy}/v1"']


def _opencode(launch: Launch, proxy: str, scratch: Path) -> None:
    # opencode merges several files, so it is asked for the result.
    try:
        asked = [launch.command[0], "debug", "config"]
        shown = subprocess.check_output(
            asked, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_OPENCODE_SECONDS
        )
        config, added = (
            json.loads(shown),
            json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT", "{}")),
        )
    except (subprocess.SubprocessError, ValueError):
        raise Invalid("`opencode debug config` failed, so its providers are not known.") from None
    own = {name: _nested(config, "provider", name, "options", "baseURL") for name in _PROVIDERS}
    # Its Anthropic URL ends with the version, which the proxy adds by itself.
    url = own["anthropic"] or launch.anthropic_url
    launch.anthropic_url = url and url.rstrip("/").removesuffix("/v1")
    launch.openai_url = own["openai"] or launch.openai_url
    for name in _PROVIDERS:
        options = added.setdefault("provider", {}).setdefault(name, {}).setdefault("options", {})
        options["baseURL"] = f"{proxy}/v1"
    launch.variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(added)


def _pi(launch: Launch, proxy: str, scratch: Path) -> None:
    # pi reads no base URL variable, but an extension may give a provider another URL.
    home = Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi/agent").expanduser()
    config = _read(home / "models.json", json.loads)
    launch.anthropic_url = _nested(config, "providers", "anthropic", "baseUrl")
    launch.openai_url = _nested(config, "providers", "openai", "baseUrl")
    extension = scratch / "offturn.js"
    extension.write_text(
        "export default (pi) => {\n"
        f'  pi.registerProvider("anthropic", {{ baseUrl: "{proxy}" }});\n'
        f'  pi.registerProvider("openai", {{ baseUrl: "{proxy}/v1" }});\n'
        "};\n"
    )
    launch.command += ["--extension", str(extension)]


def _read(path: Path, parse: Callable[[str], Json]) -> Json:
    """Returns a client's settings file, or nothing if it has none."""
    try:
        return parse(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise Invalid(f"Cannot read {path}, which says where the client's calls go.") from None


def _nested(value: Any, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


_PROVIDERS = ("anthropic", "openai")
_CLIENTS = {"claude": _claude, "codex": _codex, "opencode": _opencode, "pi": _pi}
