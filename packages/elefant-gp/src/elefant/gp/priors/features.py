"""K = AᵀA for r features, conditioned in O(n·r²) through the r x r matrix Σ⁻¹ = I + AWAᵀ.

The rows go by in blocks, and all that is kept of them is sums and a few numbers for each.
Precisions may be negative.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.core.component import once
from elefant.core.threads import map_lots, parallel_map, single_threaded_blas, spans
from elefant.gp import blas, triangles
from elefant.gp.posteriors.base import Posterior
from elefant.gp.priors.base import Conditioned, Prior, Sites, Solution
from elefant.gp.priors.basis import Basis, Projection
from elefant.gp.problem import Problem

# Values in one block of features, which then stays in the second-level cache.
BLOCK_VALUES = 2**17
LOTS = 4


def row_blocks(count: int, rank: int) -> list[slice]:
    """Equal blocks of rows, and if several, an even number of them."""
    blocks = -(-count // max(BLOCK_VALUES // max(rank, 1), 256))
    blocks += -blocks % (2 if blocks > 1 else 1)
    # Even a holder of no rows must report its sums.
    return spans(count, -(-count // blocks)) if count else [slice(0, 0)]


def sum_blocks(function: Callable[[slice], tuple[Any, ...]], blocks: list[slice]) -> list[Any]:
    """The sum of each thing that ``function`` returns for a block."""

    def add_up(parts: Any) -> list[Any]:
        totals = list(next(parts))
        for part in parts:
            for place, value in enumerate(part):
                totals[place] += value
        return totals

    with single_threaded_blas():
        return add_up(iter(map_lots(lambda lot: add_up(map(function, lot)), blocks, LOTS)))


def weighted_square(features: Array, weights: Array, out: Array | None = None) -> Array:
    """The lower triangle of A·diag(weights)·Aᵀ, added to ``out`` if that is given."""
    out = np.zeros((len(features),) * 2) if out is None else out
    if weights.min(initial=0) < 0:
        return blas.product(features * weights, features.T, out, keep=1)
    return blas.add_square(out, features * np.sqrt(weights))


class FeaturePrior(Prior):
    """A subclass says what the features are, and what becomes of the residual variance.

    Attributes
    ----------
    counts_residual
        Whether the residual adds to each row's variance, unaffected by any site.
    """

    counts_residual = False

    def __init__(self, problem: Problem, basis: Basis) -> None:
        self.problem = problem
        self.basis = basis
        self.jitter = basis.jitter
        self.blocks = row_blocks(len(problem), len(basis))

    @abstractmethod
    def block(self, rows: slice) -> Projection:
        """One of ``blocks``."""

    @abstractmethod
    def posterior(self, conditioned: "FeatureConditioned") -> Posterior:
        """The predictor."""

    def total(self, function: Callable[[slice, Projection], tuple[Any, ...]]) -> list[Any]:
        """The sum over all blocks, on all holders of rows, of each thing that is returned."""
        sums = sum_blocks(lambda rows: function(rows, self.block(rows)), self.blocks)
        return self.problem.ranks.totals(sums)

    def multiply(self, weights: Array) -> Array:
        (whitened,) = self.total(lambda rows, block: (blas.product(block.features, weights[rows]),))
        parts = [blas.product(self.block(rows).features.T, whitened) for rows in self.blocks]
        return np.concatenate(parts)

    def condition(self, sites: Sites, *, variances: bool = False) -> "FeatureConditioned":
        return FeatureConditioned(self, sites, variances)

    def root(self) -> Array:
        return np.hstack([self.block(rows).features for rows in self.blocks])


class FeatureConditioned(Conditioned):
    """Its attribute ``root`` is the lower triangle T with Σ = TᵀT."""

    prior: FeaturePrior

    def __init__(self, prior: FeaturePrior, sites: Sites, variances: bool) -> None:
        self.prior = prior
        self.sites = sites
        self._variances: Array | None = None
        self._squares, pulled, log_shrink, self.unexplained = prior.total(self._statistics)
        with single_threaded_blas():
            self.root = triangles.inverse_factor(triangles.add_to_diagonal(self._squares.copy(), 1))
            self.log_determinant = float(log_shrink - triangles.log_determinant(self.root))
            self.solution = self._spread(sites.shift, pulled, variances)

    def solve(self, shift: Array) -> Solution:
        def pull(rows: slice, block: Projection) -> tuple[Array]:
            return (blas.product(block.features, shift[rows] * self._shrink(rows, block)),)

        return self._spread(shift, self.prior.total(pull)[0], variances=False)

    @property
    def variances(self) -> Array:
        if self._variances is None:
            self._spread(self.sites.shift, np.zeros(len(self.root)), variances=True)
        assert self._variances is not None
        return self._variances

    @once
    def covariance(self) -> Array:
        """Σ."""
        return triangles.symmetric(triangles.square(self.root.copy()))

    def effective_parameters(self) -> float:
        return len(self.root) - blas.dot(self.root, self.root)

    def gradients(self, implicit: Solution | None = None) -> tuple[Array, Array | None]:
        prior, basis, moving = self.prior, self.prior.basis, self.prior.problem.moves_inducing
        by_row, by_feature = self._rank_two(implicit)
        with single_threaded_blas():
            # The derivative by the features is by_feature·by_rowᵀ + middle·A·W.
            middle = triangles.add_to_diagonal(-self.covariance, float(prior.counts_residual))
            moments = blas.product(middle, triangles.symmetric(self._squares))
            blas.product(by_feature, 2 * by_feature[:, ::-1].T, moments, keep=1)
            left = basis.unwhiten(np.hstack([middle, by_feature]))

            def contract(rows: slice, block: Projection) -> tuple[Array]:
                precision, right = (
                    self.sites.precision[rows],
                    np.empty((left.shape[1], rows.stop - rows.start)),
                )
                np.multiply(block.features, precision, out=right[:-2])
                right[-2:] = by_row[rows].T
                by_diagonal = -precision / 2 if prior.counts_residual else None
                by_cross = blas.product(left, right)
                return (basis.row_gradients(block.bound, by_cross, by_diagonal, moving),)

            return basis.finish_gradients(prior.total(contract)[0], moments, moving)

    def posterior(self) -> Posterior:
        return self.prior.posterior(self)

    def _rank_two(self, implicit: Solution | None) -> tuple[Array, Array]:
        """[b, a] and ½[A·a, A·b], where b is a plus twice the implicit weights."""
        own: Any = self.solution
        extra: Any = implicit or Solution(*(np.zeros(1),) * 3)
        by_row = np.column_stack([own.weights + 2 * extra.weights, own.weights])
        return by_row, np.column_stack([own.whitened, own.whitened + 2 * extra.whitened]) / 2

    def _own_variance(self, block: Projection) -> Any:
        """What each row's prior variance has beyond the features', for the sites to act on."""
        return 0.0

    def _shrink(self, rows: slice, block: Projection) -> Array:
        """The factor by which that variance weakens each site's hold on the features."""
        spread = 1 + self.sites.precision[rows] * self._own_variance(block)
        if spread.min(initial=1) <= 0:
            raise triangles.NotPositiveDefiniteError("a site has too negative a precision")
        return np.asarray(1 / spread)

    def _statistics(self, rows: slice, block: Projection) -> tuple[Array, Array, float, float]:
        precision, shrink = self.sites.precision[rows], self._shrink(rows, block)
        return (
            weighted_square(block.features, precision * shrink),
            blas.product(block.features, self.sites.shift[rows] * shrink),
            -np.log(shrink).sum(),
            blas.dot(precision, block.residual) if self.prior.counts_residual else 0.0,
        )

    def _spread(self, shift: Array, pulled: Array, variances: bool) -> Solution:
        """Solve for the features' mean, and pass it on to the rows."""
        whitened = triangles.apply_inverse(self.root, pulled)
        weights, offsets, spread = np.empty(len(shift)), np.empty(len(shift)), np.empty(len(shift))

        def fill(rows: slice) -> None:
            block = self.prior.block(rows)
            own, shrink = self._own_variance(block), self._shrink(rows, block)
            shared = blas.product(block.features.T, whitened)
            weights[rows] = shrink * (shift[rows] - self.sites.precision[rows] * shared)
            offsets[rows] = shared + own * weights[rows]
            if variances:
                uncertain = blas.column_squares(blas.multiply(self.root, block.features.copy()))
                residual = block.residual if self.prior.counts_residual else 0.0
                spread[rows] = shrink * (own + shrink * uncertain) + residual

        parallel_map(fill, self.prior.blocks)
        if variances:
            self._variances = spread
        return Solution(weights, offsets, whitened)
