"""The problem behind kernel principal components."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elefant.core.bound import BoundKernel
from elefant.core.progress import silent


@dataclass(frozen=True)
class Eigenproblem:
    """Find the ``count`` leading eigenvectors of a kernel matrix K′, centred in feature space.

    The result's ``x`` has one unit column for each, and ``details["eigenvalues"]`` their values.
    Its ``gap`` is the largest ‖K′x - λx‖ / λ. ``details["row_means"]``, those of the uncentred
    matrix, is optional and saves the model a pass.

    Attributes
    ----------
    tol, max_iter
        None leaves them to the solver. An iteration is a pass over the matrix.
    cache_bytes
        How much memory the solver may spend on keeping kernel values.
    """

    kernel: BoundKernel
    count: int
    random: np.random.Generator
    tol: float | None = None
    max_iter: int | None = None
    cache_bytes: int = 512 << 20
    report: Callable[..., None] = silent
