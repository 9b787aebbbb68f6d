"""The problem behind kernel principal components."""

from dataclasses import dataclass

import numpy as np

from elefant.core.bound import BoundKernel


@dataclass(frozen=True)
class Eigenproblem:
    """Find the ``count`` leading eigenvectors of a kernel matrix, centred in feature space.

    The result's ``x`` has one unit column for each, and ``details["eigenvalues"]`` their values.
    """

    kernel: BoundKernel
    count: int
    random: np.random.Generator
    tol: float = 1e-4
    max_iter: int | None = None
