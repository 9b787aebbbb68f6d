"""Kernel principal components for Elefant."""

from elefant.kha.hebbian import KHA, DecayingKHA, EigenvalueKHA, MetaDescentKHA
from elefant.kha.kernel_pca import KernelPCA
from elefant.kha.krylov import BlockKrylov, DenseEigen

__all__ = [
    "KHA",
    "BlockKrylov",
    "DecayingKHA",
    "DenseEigen",
    "EigenvalueKHA",
    "KernelPCA",
    "MetaDescentKHA",
]
