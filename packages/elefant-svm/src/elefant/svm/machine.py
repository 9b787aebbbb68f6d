"""What every support-vector model shares: checking, solving a dual, and the fitted expansion."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from elefant.core import BoundKernel, Kernel, Result, Solver, Status, checks
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import Data, as_dense
from elefant.core.estimator import Estimator
from elefant.core.kernel import kernel_for, resolve_kernel
from elefant.core.memory import UNCHECKED_BYTES, available_memory
from elefant.core.problems import KernelQP
from elefant.core.progress import progress
from elefant.core.solver import resolve_solver
from elefant.kernels import LinearKernel

ADVICE = "scale the columns, lower C, or raise tol or max_iter"


@dataclass(frozen=True)
class Training:
    """The kernel and solver settings of one fit."""

    kernel: Kernel
    bound: BoundKernel
    solver: Solver
    tol: float
    max_iter: int | None
    cache_bytes: int
    report: Callable[..., None]

    def solve(self, problem: KernelQP, share: float = 1.0) -> Result:
        """Solve a dual with these settings, and the given share of the cache."""
        cache_bytes = int(share * self.cache_bytes)
        result = self.solver.solve(
            replace(
                problem,
                tol=self.tol,
                max_iter=self.max_iter,
                cache_bytes=cache_bytes,
                report=self.report,
            )
        )
        if result.status == Status.DIVERGED:
            raise _overflow(self.kernel)
        return result


class SupportVectorMachine(Estimator):
    """f(x) = Σᵢ dual_coef_ᵢ·k(support_vectors_ᵢ, x) + intercept_."""

    kernel: Any
    tol: float
    solver: Any
    max_iter: int | None
    cache_size: float
    verbose: bool

    support_: Array
    support_vectors_: Data
    dual_coef_: Array
    # The kernel that the expansion uses, and its intercepts; see ``Kernel.centred``.
    _kernel: Kernel
    _intercept: Array

    @property
    def intercept_(self) -> Array:
        """The constant of each decision function."""
        self._require_fitted()
        if not self._is_linear():
            return self._intercept
        return np.asarray(self._decide(np.zeros((1, self.n_features_in_)))[0])

    @property
    def coef_(self) -> Array:
        """With the linear kernel, the weights of each decision function."""
        self._require_fitted()
        if not self._is_linear():
            raise AttributeError(f"coef_ needs the linear kernel, not {self.kernel_!r}")
        return np.asarray(self._coefficients() @ self._centred_support_vectors())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_training_rows(self, X: object) -> Data:
        return self._begin_fit(X, resolve_kernel(self.kernel).takes, keep_float32=True)

    @contextmanager
    def _training(self, X: Data, weights: Array) -> Iterator[Training]:
        """Check the settings, and bind the kernel to the rows whose weights are positive."""
        tol = checks.number("tol", self.tol, above=0)
        unlimited = self.max_iter is None or self.max_iter == -1
        max_iter = None if unlimited else checks.integer("max_iter", self.max_iter, at_least=0)
        cache_bytes = int(checks.number("cache_size", self.cache_size, above=0) * 2**20)
        if min(cache_bytes, 8 * X.shape[0] ** 2) > UNCHECKED_BYTES:
            cache_bytes = min(cache_bytes, available_memory() // 2)
        solver = resolve_solver(self.solver, KernelQP)
        kernel = kernel_for(self.kernel, X, weights)
        present = X if weights.all() else X[np.flatnonzero(weights)]
        bound = kernel.centred(present).bind(present)
        if not np.isfinite(bound.diag()).all():
            raise _overflow(kernel)
        with progress(self.verbose, type(self).__name__) as report:
            yield Training(kernel, bound, solver, tol, max_iter, cache_bytes, report)

    def _keep(
        self, training: Training, results: list[Result], dual_coef: Array, intercept: Array
    ) -> None:
        """Record what every model has, once its support vectors are set."""
        self.kernel_ = training.kernel
        self._kernel = training.bound.kernel
        self.solver_ = (
            self.solver if isinstance(self.solver, str) else type(training.solver).__name__
        )
        self.dual_coef_ = dual_coef
        self._intercept = intercept
        worst = max(results, key=lambda result: (not result.converged, result.gap or 0.0))
        self.status_ = worst.status
        self.converged_ = worst.converged
        self._warn_unless_converged(worst, ADVICE)

    def _decide(self, X: Data) -> Array:
        """A column for each decision function."""
        values = self._expansion(self._support.bind(X)) + self._intercept
        return self._finite(values)

    def _finite(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise _overflow(self.kernel_)
        return values

    def _coefficients(self) -> Any:
        """A row for each decision function, with a value for each support vector."""
        return self.dual_coef_

    def _is_linear(self) -> bool:
        return type(self.kernel_) is LinearKernel

    def _centred_support_vectors(self) -> Array:
        # The coefficients' sum is 0 wherever the kernel is centred, so this only saves digits.
        centre = getattr(self._kernel, "centre", None)
        return np.asarray(as_dense(self.support_vectors_) - (0.0 if centre is None else centre))

    @cached
    def _support(self) -> BoundKernel:
        return self._kernel.bind(self.support_vectors_)

    @cached
    def _expansion(self) -> Callable[[BoundKernel], Array]:
        return self._support.expansion(self.dual_coef_.T)


def _overflow(kernel: Kernel) -> ValueError:
    return ValueError(
        f"{kernel!r} gives NaN or infinity on these data; scale the columns or lower its parameters"
    )
