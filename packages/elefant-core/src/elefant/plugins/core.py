"""What elefant-core registers: the parts that model files are made of."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "part": {
            "kernel-product": "elefant.core.algebra:ProductKernel",
            "kernel-sum": "elefant.core.algebra:SumKernel",
            "named": "elefant.core.component:Named",
            "result": "elefant.core.solver:Result",
            "scaled-kernel": "elefant.core.algebra:ScaledKernel",
        }
    }
