"""Kernel principal component analysis (Schölkopf, Smola & Müller, 1998)."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel, Kernel, Result, checks
from elefant.core.checks import Array
from elefant.core.component import cached, name_of
from elefant.core.data import Data, as_dense, as_vectors
from elefant.core.estimator import (
    ClassNamePrefixFeaturesOutMixin,
    Estimator,
    TransformerMixin,
)
from elefant.core.kernel import kernel_for, resolve_kernel
from elefant.core.memory import cache_budget
from elefant.core.problems import Eigenproblem
from elefant.core.progress import progress
from elefant.core.solver import resolve_solver
from elefant.core.threads import spans
from elefant.kha.preimage import preimages

# LAPACK is faster up to this many rows, and this many more for each component.
DENSE_ROWS = 200
DENSE_ROWS_PER_COMPONENT = 12


@dataclass(eq=False, repr=False)
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Projects onto the leading eigenvectors of the centred kernel matrix.

    A component whose eigenvalue is not positive, as beyond the kernel's rank, is all zeros.

    Parameters
    ----------
    n_components
        At most one for each row is kept.
    solver
        ``"auto"`` is ``"dense-eigen"`` for few rows and ``"block-krylov"`` beyond. The Hebbian
        ones are ``"kha"``, ``"kha-decay"``, ``"kha-et"`` and ``"kha-smd"``.
    tol, max_iter
        The relative residual to reach, and the most passes. None leaves them to the solver.
    cache_size
        Megabytes for keeping kernel values. What does not fit is computed again in each pass.
    """

    n_components: int = 2
    kernel: Any = "gauss"
    _: KW_ONLY
    solver: Any = "auto"
    tol: float | None = None
    max_iter: int | None = None
    cache_size: float = 512
    random_state: Any = 0
    verbose: bool = False

    def fit(self, X: object, y: object = None) -> Self:
        """Find the components of some rows."""
        data = self._begin_fit(X, resolve_kernel(self.kernel).takes, keep_float32=True)
        kernel = kernel_for(self.kernel, data)
        centred = kernel.centred(data)
        result, solver, row_means, noise = self._solve(centred.bind(data))
        values = np.where(result.details["eigenvalues"] > noise, result.details["eigenvalues"], 0.0)
        vectors = (result.x - result.x.mean(axis=0)) * (values > 0)
        largest = vectors[abs(vectors).argmax(axis=0), np.arange(len(values))]

        self.kernel_: Kernel = kernel
        self.solver_ = solver
        self.X_fit_: Data = data.copy()
        self.eigenvalues_: Array = values
        self.eigenvectors_: Array = np.ascontiguousarray(vectors * np.where(largest < 0, -1, 1))
        self.n_iter_ = result.iterations
        self.residual_ = result.gap
        self.history_ = result.details.get("history", {})
        if "A" in result.details:
            self.A_, self.AK_ = result.details["A"], result.details["AK"]
        self._kernel: Kernel = centred
        self._offset: Array = -row_means @ self._coefficients
        advice = "raise max_iter or tol, or use solver='auto'"
        self._record_stop(result.status, result.iterations, advice, gap=result.gap)
        return self

    def fit_transform(self, X: object, y: object = None) -> Array:
        """``fit``, and the coordinates of the same rows."""
        self.fit(X)
        if self.residual_ is not None and self.residual_ <= 1e-4:
            return np.asarray(self.eigenvectors_ * np.sqrt(self.eigenvalues_))
        return np.asarray(self._expansion(self._train) + self._offset)

    def transform(self, X: object) -> Array:
        """Each row's coordinates along the components."""
        data = self._check_rows(X, keep_float32=True)
        return np.asarray(self._expansion(self._train.bind(data)) + self._offset)

    def inverse_transform(self, X: object) -> Array:
        """For each row of coordinates, an example whose image lies closest to that point.

        Vectors are found by descent from the closest training row; other examples are that row.
        """
        self._require_fitted()
        coordinates = as_dense(as_vectors(X))
        if coordinates.shape[1] != len(self.eigenvalues_):
            raise ValueError(
                f"X has {coordinates.shape[1]} columns for {len(self.eigenvalues_)} components"
            )
        train = self._train
        embedded = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        remoteness = train.diag() - 2 * train.expand(train, np.full(len(train), 1 / len(train)))
        parts = [as_dense(self.X_fit_[:0])]
        for rows in spans(len(coordinates), max(2**23 // len(train), 1)):
            closest = as_dense(
                self.X_fit_[(remoteness - 2 * coordinates[rows] @ embedded.T).argmin(axis=1)]
            )
            gamma = coordinates[rows] @ self._coefficients.T + 1 / len(train)
            parts.append(closest if closest.ndim == 1 else preimages(train, gamma, closest))
        return np.concatenate(parts)

    def _solve(self, bound: BoundKernel) -> tuple[Result, str, Array, float]:
        """Also the solver's name, the matrix's row means, and the size of its rounding errors."""
        rows = len(bound)
        count = min(checks.integer("n_components", self.n_components, at_least=1), rows)
        tol = None if self.tol is None else checks.number("tol", self.tol, above=0)
        most = (
            None if self.max_iter is None else checks.integer("max_iter", self.max_iter, at_least=1)
        )
        given = self.solver
        if given == "auto":
            small = rows <= DENSE_ROWS + DENSE_ROWS_PER_COMPONENT * count
            given = "dense-eigen" if small else "block-krylov"
        solver, cache = (
            resolve_solver(given, Eigenproblem),
            cache_budget(self.cache_size, 4 * rows**2),
        )
        with progress(self.verbose, "KernelPCA") as report:
            random = checks.random_generator(self.random_state)
            result = solver.solve(Eigenproblem(bound, count, random, tol, most, cache, report))
        means = result.details.get("row_means")
        means = bound.expand(bound, np.full(rows, 1 / rows)) if means is None else means
        noise = 1e-13 * abs(bound.diag()).sum()
        return result, name_of(given), means, noise

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    @cached
    def _coefficients(self) -> Array:
        roots = np.sqrt(np.where(self.eigenvalues_ > 0, self.eigenvalues_, np.inf))
        return np.asarray(self.eigenvectors_ / roots)

    @cached
    def _train(self) -> BoundKernel:
        return self._kernel.bind(self.X_fit_)

    @cached
    def _expansion(self) -> Callable[[BoundKernel], Array]:
        return self._train.expansion(self._coefficients)
