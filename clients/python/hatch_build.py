"""Puts the repository's `offturn` package in the wheel, without the service and its command."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_LEFT_OUT = {"store", "tasks", "workers", "__main__.py", "__pycache__"}


class Library(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for path in Path(self.root, "../../offturn").resolve().iterdir():
            if path.name not in _LEFT_OUT:
                build_data["force_include"][str(path)] = f"offturn/{path.name}"
