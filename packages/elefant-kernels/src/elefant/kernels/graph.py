"""Kernels on the vertices of one graph: functions of its Laplacian L (Smola & Kondor, 2003).

An example is a vertex number. The Laplacian is diagonalised once, in O(vertices³).
"""

import hashlib
import weakref
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from elefant.core import Kernel, checks
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import Data, as_dense, as_vectors
from elefant.core.memory import require_memory
from elefant.kernels.dot_product import LinearKernel
from elefant.kernels.mapped import MappedKernel
from elefant.kernels.precomputed import row_numbers


@dataclass
class _Spectrum:
    values: Array
    vectors: Array


# Copies of a kernel that differ only in a parameter find their graph's spectrum here.
_in_use: weakref.WeakValueDictionary[tuple[bytes, bool], _Spectrum] = weakref.WeakValueDictionary()


class _GraphKernel(MappedKernel):
    takes = "objects"
    tunable = ("beta",)

    def __init__(self, adjacency: Any = None, beta: float = 1.0, normalized: bool = False) -> None:
        self.adjacency = adjacency
        self.beta = beta
        self.normalized = normalized

    @abstractmethod
    def _response(self, scaled: Array) -> tuple[Array, Array]:
        """The kernel's eigenvalue for each of beta·L, and its logarithm's slope in log beta."""

    def inner(self) -> Kernel:
        return LinearKernel()

    def bind(self, X: object) -> Any:
        bound: Any = super().bind(X)
        # Holding on to the spectrum lets the next call find it.
        self._last_spectrum[:] = [bound.kernel._spectrum]
        return bound

    def features(self, X: Data) -> Data:
        vectors = self._spectrum.vectors
        return vectors[row_numbers(X, len(vectors), "vertex")] * np.sqrt(self._responses()[0])

    def by_map(self, X: Data, by_features: Array) -> Array:
        by_response = (by_features * self.features(X)).sum(axis=0)
        return np.array([by_response @ self._responses()[1] / 2])

    def _responses(self) -> tuple[Array, Array]:
        return self._response(checks.number("beta", self.beta, above=0) * self._spectrum.values)

    @cached
    def _last_spectrum(self) -> list[_Spectrum]:
        return []

    @cached
    def _spectrum(self) -> _Spectrum:
        from scipy.linalg import eigh
        from scipy.sparse.csgraph import laplacian

        weights = self._checked_adjacency()
        key = (hashlib.sha256(weights.data).digest(), bool(self.normalized))
        spectrum = _in_use.get(key)
        if spectrum is None:
            values, vectors = eigh(laplacian(weights, normed=self.normalized), driver="evd")
            spectrum = _in_use[key] = _Spectrum(np.maximum(values, 0), vectors)
        return spectrum

    def _checked_adjacency(self) -> Array:
        if self.adjacency is None:
            raise ValueError(
                f"{type(self).__name__} needs adjacency, the graph's matrix of weights"
            )
        matrix = as_vectors(self.adjacency, "adjacency")
        require_memory(40 * matrix.shape[0] ** 2, f"a kernel on {matrix.shape[0]} vertices")
        weights: Array = np.ascontiguousarray(as_dense(matrix))
        if weights.shape[0] != weights.shape[1] or not np.allclose(weights, weights.T, atol=0):
            raise ValueError(
                f"adjacency must be square and symmetric; its shape is {weights.shape}"
            )
        checks.number("the least weight in adjacency", weights.min(initial=0), at_least=0)
        return weights


class DiffusionKernel(_GraphKernel):
    """exp(-beta·L), for a symmetric ``adjacency``; ``normalized`` scales L by degrees."""

    def _response(self, scaled: Array) -> tuple[Array, Array]:
        return np.exp(-scaled), -scaled


class RegularizedLaplacianKernel(_GraphKernel):
    """(I + beta·L)⁻¹, with the parameters of ``DiffusionKernel``."""

    def _response(self, scaled: Array) -> tuple[Array, Array]:
        return 1 / (1 + scaled), -scaled / (1 + scaled)
