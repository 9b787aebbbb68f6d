"""Approximations to the Hessian of a regularised linear risk, from a sample of its rows.

The number of weights decides between the whole matrix, a Kronecker product of one matrix over
the features and one over the classes, and the diagonal.
"""

from abc import ABC, abstractmethod
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from elefant.bmrm.certificate import penalised
from elefant.bmrm.gram import gram, narrow_grams
from elefant.bmrm.native import native
from elefant.bmrm.risk import LinearProblem, LinearRisk
from elefant.core.checks import Array
from elefant.core.threads import parallel_map

LARGEST_WHOLE = 1200
LARGEST_FACTOR = 2500
# One product serves all pairs of classes, up to this many more features than there are pairs.
NARROW = 16
# The most values in the rows' own Hessians, which have one for each pair of classes.
SAMPLE_VALUES = 1 << 23
# Where L2 gives no curvature, this part of the loss's own keeps the matrix invertible.
DAMPING = 1e-7


class Curvature(ABC):
    """The Hessian where the loss, smoothed by ``smoothing``, has ``slopes``.

    About ``wanted`` rows are read, each as likely as it is curved. Under a pure L1 penalty,
    ``damping`` takes the place of ``DAMPING`` for the weights.

    Attributes
    ----------
    cost
        Roughly the nanoseconds that building it took, by counting operations.
    sampled
        Whether any curved row was left out.
    """

    cost: float

    def __init__(
        self, problem: LinearProblem, slopes: Array, smoothing: float, wanted: float, damping: float
    ) -> None:
        risk = self.risk = problem.risk
        loss = risk.native_loss
        self.problem = problem
        self.bends = risk.shares * loss.curvature(slopes, risk.y, smoothing)
        self.bend = float(risk.rows.total(self.bends.sum()))
        self._slopes, self._smoothing, self._damping = slopes, smoothing, damping
        self._wanted = min(wanted, SAMPLE_VALUES / risk.columns**2)
        self.sampled = False
        self._build()
        self.cost += 100_000 + 4 * risk.rows.size[0] * risk.columns

    @abstractmethod
    def solve(self, gradient: Array) -> Array:
        """The inverse times a vector."""

    @abstractmethod
    def _build(self) -> None: ...

    def _sample(self) -> tuple[Array, Array]:
        """Some rows, and their bends, weighted to stand for all."""
        curved = self.bends > 0
        count = self.risk.rows.total(float(np.count_nonzero(curved)))
        self.sampled = count > 1.5 * self._wanted
        self._rows_read = self._wanted if self.sampled else count
        if not self.sampled:
            return curved.nonzero()[0], self.bends if curved.all() else self.bends[curved]
        rate, index = self._wanted / self.bend, np.empty(len(curved), np.int64)
        index = index[: native.call("pick_rows", self.bends, len(index), rate, index)]
        return index, np.maximum(self.bends[index], 1 / rate)

    def _hessians(self, index: Array, bends: Array) -> Array:
        """Those of a sample's rows, with its weights."""
        risk = self.risk
        shares = risk.shares[index] * (bends / self.bends[index])
        hessians = risk.native_loss.hessians(self._slopes[index], risk.y[index], self._smoothing)
        return np.asarray(hessians * shares[:, None, None])

    def _ridge(self) -> Array:
        """The penalty's curvature, and the damping."""
        problem, risk = self.problem, self.risk
        typical = self.bend or (1 / self._smoothing if self._smoothing else 1.0)
        # The sum of the classes' intercepts is free, and would drift with less damping.
        lone = 0 if risk.native_loss.is_quadratic and self.bend else DAMPING**1.5
        ridge = np.full(risk.size, typical * (DAMPING if risk.columns > 1 else lone))
        if problem.l2:
            penalised(problem, ridge)[:] = problem.l2
        else:
            risk.split(ridge)[0][:] = (
                self._damping * typical * risk.rows.column_scales[:, None] ** 2
            )
        return ridge

    def _gram_cost(self) -> float:
        count, entries = self.risk.rows.size
        length = entries / count
        each = 0.3 * length**2 + 20 if self.risk.rows.sparse else length**2 / 100 + 2 * length
        return float(self._rows_read * each + 20_000 + 2 * self.risk.rows.width**2)


class WholeCurvature(Curvature):
    """Every entry, as ``matrix``."""

    _factor: Array | None

    def solve(self, gradient: Array) -> Array:
        if self._factor is None:
            self._factor = _cholesky(self.matrix)
        return np.asarray(lapack.dpotrs(self._factor, gradient, lower=True)[0])

    def _build(self) -> None:
        risk = self.risk
        columns, side = risk.columns, risk.rows.width + risk.intercept
        index, bends = self._sample()
        if columns == 1:
            blocks = gram(risk.rows, index, bends)[:side, :side]
        else:
            blocks = self._blocks(index, self._hessians(index, bends), side)
        self.matrix = risk.rows.total(np.ascontiguousarray(blocks).reshape(risk.size, risk.size))
        self.matrix.ravel()[:: risk.size + 1] += self._ridge()
        self._factor = None
        self.cost = columns * (columns + 1) / 2 * self._gram_cost() + risk.size**3 / 120

    def _blocks(self, index: Array, hessians: Array, side: int) -> Array:
        """The matrix by feature, class, feature and class."""
        rows, columns = self.risk.rows, self.risk.columns
        pairs = list(combinations_with_replacement(range(columns), 2))
        first, second = np.transpose(pairs)

        def signed_gram(pair: tuple[int, ...]) -> Array:
            factors = hessians[:, pair[0], pair[1]]
            kept = factors > 0
            block = gram(rows, index[kept], factors[kept])
            if (kept := factors < 0).any():
                block -= gram(rows, index[kept], -factors[kept])
            return block

        if rows.sparse or side > NARROW + len(pairs):
            grams = np.array(parallel_map(signed_gram, pairs))
        else:
            grams = narrow_grams(rows, index, hessians[:, first, second])
        blocks = np.empty((side, columns, side, columns))
        blocks[:, first, :, second] = blocks[:, second, :, first] = grams[:, :side, :side]
        return blocks


class KroneckerCurvature(Curvature):
    """As if each row's own Hessian were a multiple of their mean."""

    def solve(self, gradient: Array) -> Array:
        rotated = self._features.T @ gradient.reshape(-1, self.risk.columns) @ self._classes
        return np.ravel(self._features @ (rotated / self._spectrum) @ self._classes.T)

    def _build(self) -> None:
        risk, problem = self.risk, self.problem
        index, bends = self._sample()
        hessians = self._hessians(index, bends)
        side = risk.rows.width + risk.intercept
        features = risk.rows.total(gram(risk.rows, index, np.einsum("ikk->i", hessians)))
        mean = risk.rows.total(hessians.sum(axis=0))
        by_feature, self._features = np.linalg.eigh(features[:side, :side])
        by_class, self._classes = np.linalg.eigh(mean / (mean.trace() or 1))
        self._spectrum = np.abs(np.outer(by_feature, by_class)) + problem.l2
        # A new one improves little on the last, so it is made to look dearer.
        self.cost = 4 * (self._gram_cost() + side**3 / 6)


class DiagonalCurvature(Curvature):
    """The diagonal, shared among the classes."""

    def solve(self, gradient: Array) -> Array:
        return np.asarray(gradient / self._diagonal)

    def _build(self) -> None:
        risk = self.risk
        squares = np.append(risk.rows.column_squares(self.bends), self.bend)
        self._diagonal = np.repeat(squares / risk.columns, risk.columns)[: risk.size]
        self._diagonal += self._ridge()
        self.cost = 10 * risk.rows.size[1]


def curvature_type(risk: LinearRisk, l1: float) -> type[Curvature]:
    """The best approximation that is affordable."""
    # Several classes, or a new matrix at every step under L1, make the whole one dearer.
    cheap = risk.columns == 1 and not (l1 and risk.rows.sparse)
    if risk.size <= (LARGEST_FACTOR if cheap else LARGEST_WHOLE):
        return WholeCurvature
    return KroneckerCurvature if risk.rows.width <= LARGEST_FACTOR and not l1 else DiagonalCurvature


def _cholesky(matrix: Array) -> Array:
    """The factor, after raising the diagonal by as little as rounding demands."""
    for lift in (1e-14, 1e-11, 1e-8, 1e-5, 1e-2):
        raised = matrix.copy()
        raised.ravel()[:: len(matrix) + 1] *= 1 + lift
        factor, failed = lapack.dpotrf(raised.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return np.asarray(factor)
    return np.diag(np.sqrt(matrix.diagonal()))
