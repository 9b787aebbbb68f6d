"""What elefant-opt registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {"solver": {"lbfgs": "elefant.opt:LBFGS", "newton-cg": "elefant.opt:NewtonCG"}}
