"""Runs the Python blocks of each page, in order, as one script, and then its elefant commands."""

import re
from pathlib import Path

import pytest

from elefant.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if python_blocks(p)], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "example"}
    for number, block in enumerate(python_blocks(page), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    # The plugin page's commands need an install, which test_new_plugin.py does.
    if page.stem != "plugins":
        for line in re.findall(r"^(?:\$ )?elefant (.*)", page.read_text(encoding="utf-8"), re.M):
            assert main(line.split()) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_within_the_repository_lead_somewhere(page):
    prose = re.sub(
        r"^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S | re.M
    )
    targets = re.findall(r"\]\((?!\w+://|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
