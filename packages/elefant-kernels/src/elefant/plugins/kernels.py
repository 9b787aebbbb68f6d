"""What elefant-kernels registers."""

from elefant.core import hookimpl

KERNELS = {
    "exp": "ExpKernel",
    "gauss": "GaussKernel",
    "inverse-distance": "InverseDistanceKernel",
    "inverse-squared-distance": "InverseSquaredDistanceKernel",
    "laplace": "LaplaceKernel",
    "linear": "LinearKernel",
    "polynomial": "PolynomialKernel",
    "rbf": "GaussKernel",
    "tanh": "TanhKernel",
}


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {"kernel": {name: f"elefant.kernels:{cls}" for name, cls in KERNELS.items()}}
