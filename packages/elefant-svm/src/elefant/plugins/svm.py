"""What elefant-svm registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {"model": {"svc": "elefant.svm:SVC"}, "solver": {"smo": "elefant.svm:SMO"}}
