"""Kernels for Elefant."""

from elefant.core import Kernel
from elefant.kernels.angular import ArcCosineKernel, CosineKernel
from elefant.kernels.cholesky import LowRankFactor, pivoted_cholesky
from elefant.kernels.constant import ConstantKernel, WhiteKernel
from elefant.kernels.dot_product import ExpKernel, LinearKernel, PolynomialKernel, TanhKernel
from elefant.kernels.graph import DiffusionKernel, RegularizedLaplacianKernel
from elefant.kernels.matern import (
    Matern12Kernel,
    Matern32Kernel,
    Matern52Kernel,
    MaternKernel,
    RationalQuadraticKernel,
)
from elefant.kernels.periodic import PeriodicKernel
from elefant.kernels.precomputed import PrecomputedKernel
from elefant.kernels.radial import (
    GaussKernel,
    InverseDistanceKernel,
    InverseSquaredDistanceKernel,
    LaplaceKernel,
)
from elefant.kernels.strings import StringKernel
from elefant.kernels.termwise import (
    AdditiveChiSquaredKernel,
    ChiSquaredKernel,
    HistogramIntersectionKernel,
    ManhattanKernel,
)
from elefant.kernels.vector import DotProductKernel, RadialKernel
from elefant.kernels.wrappers import ColumnsKernel, NormalizedKernel, ProjectedKernel

__all__ = [
    "AdditiveChiSquaredKernel",
    "ArcCosineKernel",
    "ChiSquaredKernel",
    "ColumnsKernel",
    "ConstantKernel",
    "CosineKernel",
    "DiffusionKernel",
    "DotProductKernel",
    "ExpKernel",
    "GaussKernel",
    "HistogramIntersectionKernel",
    "InverseDistanceKernel",
    "InverseSquaredDistanceKernel",
    "Kernel",
    "LaplaceKernel",
    "LinearKernel",
    "LowRankFactor",
    "ManhattanKernel",
    "Matern12Kernel",
    "Matern32Kernel",
    "Matern52Kernel",
    "MaternKernel",
    "NormalizedKernel",
    "PeriodicKernel",
    "PolynomialKernel",
    "PrecomputedKernel",
    "ProjectedKernel",
    "RadialKernel",
    "RationalQuadraticKernel",
    "RegularizedLaplacianKernel",
    "StringKernel",
    "TanhKernel",
    "WhiteKernel",
    "pivoted_cholesky",
]
