"""``python -m elefant_build FOLDER...`` recompiles the C of editable installs in place."""

import sys
import tomllib
from pathlib import Path

from elefant_build.hook import build_in_place

for folder in map(Path, sys.argv[1:]):
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
    hooks = project["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]
    build_in_place(folder, (hooks.get("elefant") or hooks["custom"])["package"])
