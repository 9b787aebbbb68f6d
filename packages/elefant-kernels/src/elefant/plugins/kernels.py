"""What elefant-kernels registers."""

from elefant.core import hookimpl

KERNELS = {
    "additive-chi-squared": "AdditiveChiSquaredKernel",
    "arc-cosine": "ArcCosineKernel",
    "chi-squared": "ChiSquaredKernel",
    "columns": "ColumnsKernel",
    "constant": "ConstantKernel",
    "cosine": "CosineKernel",
    "diffusion": "DiffusionKernel",
    "exp": "ExpKernel",
    "gauss": "GaussKernel",
    "histogram-intersection": "HistogramIntersectionKernel",
    "inverse-distance": "InverseDistanceKernel",
    "inverse-squared-distance": "InverseSquaredDistanceKernel",
    "laplace": "LaplaceKernel",
    "linear": "LinearKernel",
    "manhattan": "ManhattanKernel",
    "matern": "MaternKernel",
    "matern12": "Matern12Kernel",
    "matern32": "Matern32Kernel",
    "matern52": "Matern52Kernel",
    "normalized": "NormalizedKernel",
    "periodic": "PeriodicKernel",
    "polynomial": "PolynomialKernel",
    "precomputed": "PrecomputedKernel",
    "projected": "ProjectedKernel",
    "rational-quadratic": "RationalQuadraticKernel",
    "rbf": "GaussKernel",
    "regularized-laplacian": "RegularizedLaplacianKernel",
    "string": "StringKernel",
    "tanh": "TanhKernel",
    "white": "WhiteKernel",
}


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {"kernel": {name: f"elefant.kernels:{cls}" for name, cls in KERNELS.items()}}
