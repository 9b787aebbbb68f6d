"""What every support-vector model shares: its settings, and the fitted expansion."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from elefant.core import BoundKernel, Kernel, Result, Status, checks
from elefant.core.checks import Array
from elefant.core.component import cached, name_of
from elefant.core.data import Data, as_dense
from elefant.core.estimator import Estimator
from elefant.core.kernel import kernel_for, kernels_to_try, overflow, resolve_kernel
from elefant.core.memory import cache_budget
from elefant.core.problems import KernelQP
from elefant.core.progress import progress
from elefant.core.solver import resolve_solver
from elefant.core.threads import single_threaded_blas
from elefant.kernels import LinearKernel
from elefant.svm.starts import Earlier
from elefant.svm.training import Training

ADVICE = "scale the columns, lower C, or raise tol or max_iter"


@dataclass(eq=False, repr=False)
class SupportVectorMachine(Estimator):
    """f(x) = Σᵢ dual_coef_ᵢ·k(support_vectors_ᵢ, x) + intercept_.

    Parameters
    ----------
    kernel
        A name, whose widths then come from the data, or a ``Kernel``, which is used as it is.
    tol
        The largest violation of the optimality conditions that may remain.
    solver
        ``"smo"``, ``"interior-point"``, or any other solver of a ``KernelQP``.
    rank
        Expand in at most this many rows, chosen with ``random_state``. Time and memory are then
        linear in the number of rows.
    max_iter
        The most iterations for each problem. None leaves a finite limit to the solver.
    cache_size
        Megabytes for keeping kernel values, over all threads.
    warm_start
        Start from the last fit's solution, which saves time in a search over C or nu.
    """

    kernel: Any = "gauss"
    _: KW_ONLY
    tol: float = 1e-3
    solver: Any = "smo"
    rank: int | None = None
    max_iter: int | None = None
    cache_size: float = 512
    warm_start: bool = False
    random_state: Any = 0
    verbose: bool = False

    # Whether the coefficients add up to 0, which lets the kernel be centred.
    _balanced: ClassVar[bool] = True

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
        centre, vectors = getattr(self._kernel, "centre", None), self.support_vectors_
        return np.asarray(
            as_dense(
                self._coefficients() @ (vectors if centre is None else as_dense(vectors) - centre)
            )
        )

    def search_space(self, X: Data, y: Array) -> dict[str, list[Any]]:
        """Values worth trying, from the most regularised to the least."""
        return {"kernel": kernels_to_try(self.kernel, X)}

    def _check_training_rows(self, X: object) -> Data:
        solutions = self._solutions
        data = self._begin_fit(X, resolve_kernel(self.kernel).takes, keep_float32=True)
        self._solutions.update(solutions if self.warm_start else {})
        return data

    @contextmanager
    def _training(self, X: Data, weights: Array) -> Iterator[Training]:
        """Check the settings, and bind the kernel to the rows whose weights are positive."""
        tol = checks.number("tol", self.tol, above=0)
        unlimited = self.max_iter is None or self.max_iter == -1
        max_iter = None if unlimited else checks.integer("max_iter", self.max_iter, at_least=0)
        cache_bytes = cache_budget(self.cache_size, 8 * X.shape[0] ** 2)
        solver = resolve_solver(self.solver, KernelQP)
        kernel = kernel_for(self.kernel, X, weights)
        present = X if weights.all() else X[np.flatnonzero(weights)]
        expanded = kernel.centred(present) if self._balanced else kernel
        bound = expanded.bind(present)
        if not checks.all_finite(bound.diag()):
            raise overflow(kernel)
        # The threads of NumPy's BLAS and of SciPy's would keep each other waiting.
        blas = nullcontext() if self.rank is None else single_threaded_blas()
        with blas, progress(self.verbose, type(self).__name__) as report:
            solutions = self._solutions if self.warm_start else None
            training = Training(
                kernel, expanded, bound, solver, tol, max_iter, cache_bytes, report, solutions
            )
            if self.rank is not None:
                training.reduce_rank(
                    checks.integer("rank", self.rank, at_least=1),
                    checks.random_generator(self.random_state),
                )
            yield training

    def _fit_single(
        self, X: Data, weights: Array, dual: Callable[[BoundKernel], KernelQP], shift: float = 0.0
    ) -> Result:
        """Fit a model of one problem. ``shift`` is added to its constant."""
        with self._training(X, weights) as training:
            problem = dual(training.bound)
            result = training.solve(problem)
        assert result.y is not None
        coefficients = result.x if problem.rows is None else np.bincount(problem.rows, result.x)
        support = np.flatnonzero(coefficients)
        coefficients = coefficients[support]
        if training.reduction is not None:
            coefficients = training.landmark_coefficients([support], [coefficients])[0]
            support = training.reduction[1]
        self.n_support_ = np.array([len(support)])
        self.n_iter_: Any = result.iterations
        self.objective_: Any = result.objective
        intercept = np.array([shift + result.y.mean()])
        self._keep(
            training, [result], X, np.flatnonzero(weights)[support], coefficients[None], intercept
        )
        return result

    def _keep(
        self,
        training: Training,
        results: Iterable[Result],
        X: Data,
        support: Array,
        dual_coef: Array,
        intercept: Array,
    ) -> None:
        """Record what every model has."""
        self.kernel_: Kernel = training.kernel
        self.solver_ = name_of(self.solver)
        self.support_: Array = support
        self.support_vectors_: Data = X[support]
        self.dual_coef_: Array = dual_coef
        self._kernel: Kernel = training.expanded
        self._intercept: Array = intercept
        failures = [result for result in results if not result.converged]
        if failures:
            worst = max(failures, key=lambda result: result.gap or 0.0)
            self._record_stop(worst.status, worst.iterations, ADVICE, gap=worst.gap)
        else:
            self._record_stop(Status.OPTIMAL, 0, ADVICE)

    def _decide(self, X: Data) -> Array:
        """A column for each decision function."""
        return self._finite(self._expansion(self._support.bind(X)) + self._intercept)

    def _finite(self, values: Array) -> Array:
        if not checks.all_finite(values):
            raise overflow(self.kernel_)
        return values

    def _coefficients(self) -> Any:
        """A row for each decision function, with a value for each support vector."""
        return self.dual_coef_

    def _is_linear(self) -> bool:
        return type(self.kernel_) is LinearKernel

    @cached
    def _solutions(self) -> dict[Hashable, Earlier]:
        return {}

    @cached
    def _support(self) -> BoundKernel:
        return self._kernel.bind(self.support_vectors_)

    @cached
    def _expansion(self) -> Callable[[BoundKernel], Array]:
        return self._support.expansion(self.dual_coef_.T)
