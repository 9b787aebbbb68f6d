"""The registry: every class that can be asked for by kind and name."""

import difflib
import functools
import importlib
import pkgutil
import re
import threading
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pluggy

from elefant.core import hooks

KINDS = ("kernel", "loss", "model", "semiring", "solver")
INDEX = Path(__file__).parent / "index"


class PluginError(LookupError):
    """A name exists, but its plugin is broken or shares the name with another."""


@dataclass(frozen=True)
class Entry:
    """One plugin's claim to a name. ``distribution`` is None for a script's own class."""

    kind: str
    name: str
    target: Any
    distribution: str | None = None
    version: str | None = None


@dataclass
class _Contents:
    claims: dict[str, dict[str, list[Entry]]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    found: dict[type, Entry] = field(default_factory=dict)  # Plugins' names are never replaced.

    def add(self, entry: Entry) -> None:
        self.claims.setdefault(entry.kind, {}).setdefault(entry.name, []).append(entry)


class Registry:
    """Finds classes by (kind, name), and imports each only when it is asked for."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._discovered: _Contents | None = None

    def kinds(self) -> list[str]:
        """The five built-in kinds, and any that plugins add."""
        return sorted({*KINDS, *self._contents().claims} - {"part", "command"})

    def names(self, kind: str) -> list[str]:
        """The installed names of one kind, sorted."""
        claims = self._contents().claims
        if (
            kind not in KINDS
            and kind not in claims
            and not any(kind in d for d in _index().values())
        ):
            raise LookupError(f"unknown kind {kind!r}; {_suggestion(kind, self.kinds())}")
        return sorted(claims.get(kind, ()))

    def entry(self, kind: str, name: str) -> Entry:
        """Who provides a name, without importing it."""
        claims = self._contents().claims.get(kind, {}).get(name)
        if not claims:
            raise LookupError(self._why_missing(kind, name))
        if len(claims) > 1:
            owners = " and ".join(str(claim.distribution) for claim in claims)
            raise PluginError(
                f"the {kind} name {name!r} is claimed by {owners}; uninstall one, or pass an object"
            )
        return claims[0]

    def get(self, kind: str, name: str) -> Any:
        """The class registered under a name."""
        entry = self.entry(kind, name)
        if not isinstance(entry.target, str):
            return entry.target
        try:
            return _imported(entry.target)
        except Exception as error:
            raise PluginError(
                f"the {kind} {name!r} of {entry.distribution} failed to import: "
                f"{type(error).__name__}: {error}"
            ) from error

    def create(self, kind: str, name: str, /, **parameters: Any) -> Any:
        """An instance of the class registered under a name."""
        return self.get(kind, name)(**parameters)

    def register(self, kind: str, name: str, cls: type) -> None:
        """Name a class from a script. It may replace a script's class, but not a plugin's."""
        if not isinstance(cls, type):
            raise TypeError(f"register takes a class, not {cls!r}")
        if not isinstance(kind, str) or not isinstance(name, str):
            raise TypeError(f"kind and name must be strings, not {kind!r} and {name!r}")
        with self._lock:
            claims = self._contents().claims.setdefault(kind, {})
            for claim in claims.get(name, ()):
                if claim.distribution is not None:
                    raise ValueError(
                        f"the {kind} name {name!r} belongs to {claim.distribution}; choose another"
                    )
            claims[name] = [Entry(kind, name, cls)]

    def find(self, cls: type) -> Entry | None:
        """The entry under which a class is registered, if any."""
        contents = self._contents()
        if cls in contents.found:
            return contents.found[cls]
        for names in contents.claims.values():
            for claims in names.values():
                for entry in claims:
                    if entry.target is cls:
                        return entry
                    if _points_at(entry.target, cls):
                        return contents.found.setdefault(cls, entry)
        return None

    def commands(self) -> dict[str, str]:
        """The summary of each command that plugins add to the ``elefant`` program."""
        claims = self._contents().claims.get("command", {})
        return {name: entries[0].target[1] for name, entries in sorted(claims.items())}

    def command(self, name: str) -> Any:
        """The module that implements a command."""
        return importlib.import_module(self.entry("command", name).target[0])

    def failures(self) -> dict[str, str]:
        """The plugins that could not be loaded, each with the reason."""
        return dict(self._contents().failures)

    def _contents(self) -> _Contents:
        with self._lock:
            if self._discovered is None:
                # Set first, as a plugin's module may itself use the registry.
                self._discovered = _Contents()
                _discover(self._discovered)
            return self._discovered

    def _why_missing(self, kind: str, name: str) -> str:
        failures = self.failures()
        for distribution, kinds in _index().items():
            if name in kinds.get(kind, ()):
                state = failures.get(distribution, "is not installed")
                return f"the {kind} {name!r} comes with {distribution}, which {state}"
        broken = "".join(f"; {plugin} {reason}" for plugin, reason in failures.items())
        return f"unknown {kind} {name!r}; {_suggestion(name, self.names(kind))}{broken}"


@functools.cache
def _imported(target: str) -> Any:
    return pkgutil.resolve_name(target)


def _discover(contents: _Contents) -> None:
    from importlib.metadata import entry_points

    for point in entry_points(group="elefant"):
        assert point.dist is not None
        metadata = point.dist.metadata
        distribution = str(metadata["Name"])
        if needed := _unmet_core_range(metadata):
            _report_failure(contents, distribution, needed)
            continue
        try:
            entries = [
                Entry(kind, name, target, distribution, metadata["Version"])
                for kind, targets in _offered_by(point.load()).items()
                for name, target in targets.items()
            ]
        except Exception as error:
            _report_failure(
                contents, distribution, f"failed to load: {type(error).__name__}: {error}"
            )
            continue
        for entry in entries:
            contents.add(entry)


def _report_failure(contents: _Contents, distribution: str, reason: str) -> None:
    contents.failures[distribution] = reason
    warnings.warn(f"the Elefant plugin {distribution} {reason}", stacklevel=2)


def _unmet_core_range(metadata: Any) -> str | None:
    """Why a plugin cannot run on this core. pip only warns when an upgrade breaks a range."""
    from packaging.specifiers import SpecifierSet

    for line in metadata.get_all("Requires-Dist", ()):
        stated = re.fullmatch(r"elefant[-_]core(\[.*\])? *\(?([<>=!~][^;)]*)\)?", line)
        if stated and not SpecifierSet(stated[2]).contains(_core_version(), prereleases=True):
            return f"needs elefant-core{stated[2]}, but {_core_version()} is installed"
    return None


@functools.cache
def _core_version() -> str:
    from importlib.metadata import version

    return version("elefant-core")


def _offered_by(plugin: object) -> dict[str, dict[str, Any]]:
    # A manager of its own keeps one plugin's failure from reaching the others.
    manager = pluggy.PluginManager("elefant")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    offered: dict[str, dict[str, Any]] = {}
    for components in manager.hook.elefant_components():
        offered |= components
    for commands in manager.hook.elefant_commands():
        offered["command"] = commands
    return offered


def _points_at(target: object, cls: type) -> bool:
    if not isinstance(target, str):
        return False
    module, _, attribute = target.partition(":")
    # Only the class's own module and its parents are imported already, so safe to look in.
    nearby = attribute == cls.__qualname__ and f"{cls.__module__}.".startswith(f"{module}.")
    return nearby and pkgutil.resolve_name(target) is cls


def _index() -> dict[str, dict[str, list[str]]]:
    """The names of every known distribution, installed or not."""
    import tomllib

    files = sorted(INDEX.glob("*.toml"))
    return {path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in files}


def _suggestion(name: object, known: list[str]) -> str:
    close = difflib.get_close_matches(str(name).lower(), known)
    if close:
        return f"did you mean {' or '.join(map(repr, close))}?"
    return f"choose from {', '.join(known)}" if known else "none is installed"


registry = Registry()
