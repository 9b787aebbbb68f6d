"""Points the metapackage's dependencies at this checkout, so that pip never asks an index."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LocalPackagesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # uv resolves the names within the workspace, as editable installs.
        dependencies = self.metadata.core.dependencies
        for name in list(dependencies):
            folder = Path(self.root, "packages", name)
            if folder.is_dir():
                dependencies.remove(name)
                # Without the trailing dot, pip caches the wheel and installs stale code.
                build_data["dependencies"].append(f"{name} @ {folder.as_uri()}/.")
