import tomllib
from importlib.metadata import entry_points
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PLUGINS = [
    point
    for point in entry_points(group="elefant")
    if (ROOT / "packages" / point.dist.name).exists()
]


@pytest.mark.parametrize("point", PLUGINS, ids=lambda point: point.name)
def test_the_index_lists_exactly_what_each_plugin_registers(point):
    from elefant.core import registry

    plugin = point.load()
    offered = getattr(plugin, "elefant_components", dict)()
    offered["command"] = getattr(plugin, "elefant_commands", dict)()
    public = {kind: sorted(names) for kind, names in offered.items() if names and kind != "part"}
    path = ROOT / "registry" / "index" / f"{point.dist.name}.toml"
    listed = tomllib.loads(path.read_text()) if path.exists() else {}
    assert {kind: sorted(names) for kind, names in listed.items()} == public
    for kind, names in offered.items():
        for name in names:
            assert registry.command(name).run if kind == "command" else registry.get(kind, name)
