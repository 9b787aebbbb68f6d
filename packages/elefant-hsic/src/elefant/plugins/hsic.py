"""What elefant-hsic registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {"model": {"bahsic": "elefant.hsic:BAHSIC", "fohsic": "elefant.hsic:FOHSIC"}}
