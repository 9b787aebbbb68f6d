"""The hooks that a plugin implements, in a module named in the entry-point group ``elefant``.

Both return ``"module:attribute"`` strings, so that listing names imports no implementation.
"""

import pluggy

hookspec = pluggy.HookspecMarker("elefant")
hookimpl = pluggy.HookimplMarker("elefant")


@hookspec
def elefant_components() -> dict[str, dict[str, str]]:
    """Return ``{kind: {name: "module:Class"}}``. A class's first name is the one saved."""
    raise NotImplementedError


@hookspec
def elefant_commands() -> dict[str, tuple[str, str]]:
    """Return ``{name: ("module", "one-line summary")}`` for the ``elefant`` program.

    The module has ``configure(parser)``, which adds argparse arguments, and ``run(arguments)``,
    which may return an exit status.
    """
    raise NotImplementedError
