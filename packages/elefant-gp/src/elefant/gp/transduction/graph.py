"""A prior given by its sparse inverse P, which is only ever multiplied by.

Conjugate gradients alone need as many iterations as the graph is wide. A coarse level, with one
unknown for each patch of neighbouring vertices, carries the smooth part across in a few.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from elefant.core.checks import Array
from elefant.core.data import as_vectors
from elefant.gp import triangles
from elefant.gp.priors.base import Solution

PATCH_VERTICES = 16
MOST_PATCHES = 1500
# About the curvature of a labelled vertex's likelihood.
LABEL_CURVATURE = 0.1


def checked_precision(given: object) -> Any:
    """A symmetric matrix with a positive diagonal, as sparse rows."""
    matrix = csr_array(as_vectors(given, "precision"))
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"precision has shape {matrix.shape}, but must be square")
    if not matrix.shape[0] or matrix.diagonal().min() <= 0:
        raise ValueError(
            "precision must have a positive diagonal, as a graph Laplacian plus a small multiple "
            "of the identity has"
        )
    if abs(matrix - matrix.T).max() > 1e-8 * matrix.diagonal().max():
        raise ValueError("precision must be symmetric")
    return matrix


class GraphPreconditioner:
    """Called on r, gives g ≈ (P + W)⁻¹r with a = P·g."""

    def __init__(self, precision: Any, labelled: Array) -> None:
        self.precision = precision
        count = precision.shape[0]
        curvature = LABEL_CURVATURE * np.bincount(labelled, minlength=count)
        self.inverse_diagonal = (1 / (precision.diagonal() + curvature))[:, None]
        self.patches = _patches(precision)
        self.gathering = csr_array(self.patches.T)
        coarse = (self.gathering @ precision @ self.patches).toarray()
        triangles.add_to_diagonal(
            coarse, self.gathering @ (curvature + 1e-10 * precision.diagonal())
        )
        try:
            self.coarse = triangles.inverse_factor(np.ascontiguousarray(coarse))
        except triangles.NotPositiveDefiniteError:
            raise ValueError("precision is not positive definite") from None

    def __call__(self, residual: Array) -> Solution:
        offsets = self.patches @ triangles.apply_inverse(self.coarse, self.gathering @ residual)
        offsets += self.inverse_diagonal * residual
        return Solution(self.precision @ offsets, offsets)


def _patches(precision: Any) -> Any:
    """Each vertex's indicator of the nearest of some random seeds, if it can reach one."""
    count = precision.shape[0]
    size = min(-(-count // PATCH_VERTICES), MOST_PATCHES)
    seeds = np.sort(np.random.default_rng(0).choice(count, size, replace=False))
    links = (
        np.ones(precision.nnz),
        *(part.astype(np.int32) for part in (precision.indices, precision.indptr)),
    )
    nearest = dijkstra(csr_array(links), indices=seeds, min_only=True, return_predecessors=True)[2]
    reached = np.flatnonzero(nearest >= 0)
    entries = np.ones(len(reached)), (reached, np.searchsorted(seeds, nearest[reached]))
    return csr_array(entries, shape=(count, size))
