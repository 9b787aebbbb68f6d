"""What elefant-opt registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "solver": {"lbfgs": "elefant.opt:LBFGS", "newton-cg": "elefant.opt:NewtonCG"},
        "part": {"qp-result": "elefant.opt:QPResult"},
    }


@hookimpl
def elefant_commands() -> dict[str, tuple[str, str]]:
    return {"solve": ("elefant.opt.command", "solve a linear or quadratic program in an MPS file")}
