"""What elefant-beliefprop registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "graph": {"factor-graph": "elefant.beliefprop:FactorGraph"},
        "model": {"hmm": "elefant.beliefprop:HMM"},
        "semiring": {
            "sum-product": "elefant.beliefprop:SumProduct",
            "max-product": "elefant.beliefprop:MaxProduct",
            "min-product": "elefant.beliefprop:MinProduct",
            "log-sum-product": "elefant.beliefprop:LogSumProduct",
            "max-sum": "elefant.beliefprop:MaxSum",
            "log-max-product": "elefant.beliefprop:MaxSum",
            "min-sum": "elefant.beliefprop:MinSum",
            "log-min-product": "elefant.beliefprop:MinSum",
            "boolean": "elefant.beliefprop:Boolean",
        },
    }


@hookimpl
def elefant_commands() -> dict[str, tuple[str, str]]:
    return {"infer": ("elefant.beliefprop.command", "query a network in a BIF or UAI file")}
