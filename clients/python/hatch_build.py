"""Packs the repository's `offturn` package, without the service's command."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_LEFT_OUT = {"__main__.py", "__pycache__"}


class Library(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An unpacked sdist has its own copy of the package, beside its PKG-INFO.
        root = Path(self.root)
        source = root / "offturn" if (root / "PKG-INFO").exists() else root / "../../offturn"
        for path in source.resolve().iterdir():
            if path.name not in _LEFT_OUT:
                build_data["force_include"][str(path)] = f"offturn/{path.name}"
