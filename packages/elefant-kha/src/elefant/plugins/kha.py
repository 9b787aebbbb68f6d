"""What elefant-kha registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "model": {"kernel-pca": "elefant.kha:KernelPCA"},
        "solver": {
            "block-krylov": "elefant.kha:BlockKrylov",
            "dense-eigen": "elefant.kha:DenseEigen",
            "kha": "elefant.kha:KHA",
            "kha-decay": "elefant.kha:DecayingKHA",
            "kha-et": "elefant.kha:EigenvalueKHA",
            "kha-smd": "elefant.kha:MetaDescentKHA",
        },
        "part": {"hebbian-state": "elefant.kha.hebbian:HebbianState"},
    }
