"""The estimator."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.linalg

from elefant.core import ScaledKernel, checks
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import as_dense, as_vectors
from elefant.core.estimator import (
    ClassNamePrefixFeaturesOutMixin,
    Estimator,
    TransformerMixin,
)
from elefant.core.kernel import resolve_kernel
from elefant.core.memory import require_memory
from elefant.core.progress import progress
from elefant.gp import blas
from elefant.gp.latent.evidence import evidence
from elefant.gp.latent.placing import Placer
from elefant.gp.latent.training import train
from elefant.gp.likelihoods.noise import Gaussian
from elefant.gp.problem import Problem
from elefant.gp.selection.placement import placement
from elefant.gp.selection.space import Space
from elefant.gp.selection.start import StartingKernel, starting_kernel
from elefant.gp.triangles import SPARSE_ADVICE
from elefant.kernels.spread import measure_spread

DENSE_ROWS = 1000
POINTS = 100
# As a share of the table's variance. Positions can thread a surface through any few rows.
LEAST_NOISE = 1e-4


@dataclass(eq=False, repr=False)
class GPLVM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Dimension reduction: each column is a noisy Gaussian process over a few latent coordinates.

    The rows' positions start from PCA, and maximise the likelihood with the kernel and the noise.

    Parameters
    ----------
    kernel
        On the latent space. A name gets a scale for each dimension. An object starts from its own
        values, with positions of unit variance.
    inducing
        How many inducing points to use, or their starting positions. None is exact up to 1000
        rows and takes 100 points beyond; ``"dense"`` is always exact.
    scale_columns
        Whether each column is divided by its range, or all keep their common unit.
    max_iter, tol
        The limit on iterations, and the gain in nats for each value of X at which they stop.
    """

    n_components: int = 2
    kernel: Any = "gauss"
    _: KW_ONLY
    inducing: Any = None
    scale_columns: bool = True
    max_iter: int = 1000
    tol: float = 1e-5
    random_state: Any = 0
    verbose: bool = False

    def fit(self, X: object, y: object = None) -> Self:
        """Learn a position for each row, and the map from positions to rows."""
        rows = as_dense(self._begin_fit(X))
        tol = checks.number("tol", self.tol, above=0)
        max_iter = checks.integer("max_iter", self.max_iter, at_least=0)
        table = self._learn_columns(rows)
        problem, start = self._start(table)
        space = Space(problem, False, LEAST_NOISE, None, None)
        start.directions(space)
        with progress(self.verbose, type(self).__name__) as report:
            summit = train(problem, space, tol, max_iter, report)
        problem = (
            summit.problem if start.width is None else _standardised(summit.problem, *start.width)
        )
        found = evidence(problem)

        self.posterior_, self.embedding_ = found.posterior(), problem.X
        self.kernel_: Any = problem.kernel
        self.likelihood_: Any = problem.likelihood
        if problem.inducing is not None:
            self.inducing_points_ = problem.inducing
        units = len(rows) * float(np.log(self._stretch[self._stretch > 0]).sum())
        self.log_marginal_likelihood_ = found.value + units
        self.n_iter_ = max(len(summit.history), 1)
        self.history_ = {"log marginal likelihood": np.array(summit.history) + units}
        converged = summit.converged or not max_iter
        self._record_stop(summit.status, self.n_iter_, "raise max_iter", converged=converged)
        return self

    def transform(self, X: object) -> Array:
        """The position at which each row has the least expected squared error."""
        table = self._table(as_dense(self._check_rows(X)))
        return self._placer.place(table)

    def inverse_transform(self, X: object) -> Array:
        """The mean row at each latent position."""
        positions = self._positions(X)
        return np.asarray(self._centre + self._widened(self.posterior_.means(positions)))

    def predict_latent(self, X: object) -> tuple[Array, Array]:
        """``inverse_transform``, and the variance of each of those means."""
        positions = self._positions(X)
        means, variances = self.posterior_.moments(positions)
        return self._centre + self._widened(means), self._widened(np.sqrt(variances)) ** 2

    @property
    def noise_(self) -> Array:
        """The noise variance of each column, in its own units."""
        self._require_fitted()
        deviation = np.sqrt(self.likelihood_.noise)
        return np.asarray(
            self._widened(np.full((1, np.count_nonzero(self._stretch)), deviation))[0] ** 2
        )

    @property
    def scales_(self) -> Array:
        """The factor by which the kernel multiplies each latent coordinate: near 0 if unneeded."""
        self._require_fitted()
        inner: Any = self.kernel_.kernel if isinstance(self.kernel_, ScaledKernel) else self.kernel_
        if getattr(inner, "stretched_by", None) is None:
            raise AttributeError(f"{self.kernel_!r} has no single scale for each dimension")
        name, power = inner.stretched_by
        return np.asarray(np.ones(self._n_features_out) * np.power(getattr(inner, name), power))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The kernel is one of latent positions, and says nothing about X.
        tags.input_tags.pairwise = False
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    @cached
    def _placer(self) -> Placer:
        return Placer(self.posterior_, self.embedding_)

    def _positions(self, X: object) -> Array:
        self._require_fitted()
        positions = as_dense(as_vectors(X))
        if positions.shape[1] != self._n_features_out or not len(positions):
            raise ValueError(
                f"X has shape {positions.shape}, but needs rows of {self._n_features_out} latent "
                "coordinates"
            )
        return np.asarray(positions)

    def _learn_columns(self, rows: Array) -> Array:
        """Choose the units in which the varying columns have a mean variance of 1."""
        spread = measure_spread(rows, np.ones(len(rows)))
        if not spread.stretch.any():
            raise ValueError(f"X has {len(rows)} sample(s), but needs at least 2 that differ")
        by_range = checks.choice("scale_columns", self.scale_columns, [True, False])
        self._centre = rows.mean(axis=0)
        self._stretch = (
            spread.stretch if by_range else (spread.stretch > 0) / np.ptp(rows, axis=0).max()
        )
        self._stretch = self._stretch / self._table(rows).std()
        return self._table(rows)

    def _table(self, rows: Array) -> Array:
        return np.ascontiguousarray(((rows - self._centre) * self._stretch)[:, self._stretch > 0])

    def _widened(self, table: Array) -> Array:
        """Offsets from the centre in X's own columns and units."""
        rows, varying = np.zeros((len(table), len(self._stretch))), self._stretch > 0
        rows[:, varying] = table / self._stretch[varying]
        return rows

    def _start(self, table: Array) -> tuple[Problem, StartingKernel]:
        count = checks.integer("n_components", self.n_components, at_least=1)
        if resolve_kernel(self.kernel).takes == "objects":
            raise ValueError(
                f"kernel={self.kernel!r} must take the latent positions, which are vectors"
            )
        given, random = self.inducing, checks.random_generator(self.random_state)
        if given is None:
            given = "dense" if len(table) <= DENSE_ROWS else POINTS
        dense = isinstance(given, str) and checks.choice("inducing", given, ["dense"])
        if dense:
            require_memory(
                32 * len(table) ** 2, f"a dense GPLVM on {len(table)} rows", SPARSE_ADVICE
            )
        positions, left = _principal_components(table, count, random)
        start = starting_kernel(self.kernel, positions, 1.0, learns=True)
        problem = Problem(start.kernel, positions, table, Gaussian(float(np.clip(left, 0.01, 1))))
        if dense:
            return problem, start
        return replace(placement(given, problem, random)(problem), moves_inducing=True), start


def _principal_components(
    table: Array, count: int, random: np.random.Generator
) -> tuple[Array, float]:
    """The first scores, each of unit variance, and the variance that they leave.

    Dimensions beyond the table's rank start at random.
    """
    wide = table.shape[1] > len(table)
    side = table if wide else table.T
    found = min(count, len(side))
    gram = blas.add_square(np.zeros((len(side),) * 2), side)
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(side) - found, len(side) - 1))
    vectors = vectors[:, values > 1e-12 * values[-1]][:, ::-1]
    scores = vectors if wide else blas.product(table, vectors)
    # An eigenvector's sign is an accident of rounding.
    scores = scores * np.sign(scores[abs(scores).argmax(axis=0), np.arange(scores.shape[1])])
    positions = random.standard_normal((len(table), count))
    positions[:, : scores.shape[1]] = scores / scores.std(axis=0)
    return positions, 1 - values.sum() / table.size


def _standardised(problem: Problem, name: str, power: float) -> Problem:
    """The same model, with positions of unit variance and their spread in the kernel's scales."""
    kernel: Any = problem.kernel
    centre = problem.X.mean(axis=0) if kernel.kernel.is_distance else 0.0
    spread = problem.X.std(axis=0)
    scales = getattr(kernel.kernel, name) * spread ** (1 / power)
    return replace(
        problem,
        kernel=kernel.set_params(**{f"kernel__{name}": scales}),
        X=(problem.X - centre) / spread,
        inducing=None if problem.inducing is None else (problem.inducing - centre) / spread,
    )
