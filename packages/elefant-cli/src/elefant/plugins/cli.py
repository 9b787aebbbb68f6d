"""The commands that elefant-cli itself provides."""

from elefant.core import hookimpl


@hookimpl
def elefant_commands() -> dict[str, tuple[str, str]]:
    return {
        "list": ("elefant.cli.listing", "show the installed models, kernels, solvers and more"),
    }
