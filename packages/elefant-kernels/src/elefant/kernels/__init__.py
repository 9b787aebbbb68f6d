"""Kernels for Elefant."""

from elefant.core import Kernel
from elefant.kernels.dot_product import ExpKernel, LinearKernel, PolynomialKernel, TanhKernel
from elefant.kernels.radial import (
    GaussKernel,
    InverseDistanceKernel,
    InverseSquaredDistanceKernel,
    LaplaceKernel,
)
from elefant.kernels.vector import DotProductKernel, RadialKernel

__all__ = [
    "DotProductKernel",
    "ExpKernel",
    "GaussKernel",
    "InverseDistanceKernel",
    "InverseSquaredDistanceKernel",
    "Kernel",
    "LaplaceKernel",
    "LinearKernel",
    "PolynomialKernel",
    "RadialKernel",
    "TanhKernel",
]
