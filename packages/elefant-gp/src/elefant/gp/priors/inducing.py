"""The two priors through inducing points, which differ in what they do with the residual."""

from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.core.threads import single_threaded_blas
from elefant.gp import blas
from elefant.gp.posteriors.inducing import InducingPosterior
from elefant.gp.priors.base import Sites, Solution
from elefant.gp.priors.basis import Basis, Projection
from elefant.gp.priors.features import FeatureConditioned, FeaturePrior
from elefant.gp.problem import Problem

# Features beyond this many bytes are computed again at each pass.
KEPT_BYTES = 96e6


class InducingPrior(FeaturePrior):
    """The variational methods' prior: sites act on the features, and the residual stays."""

    counts_residual = True

    def __init__(self, problem: Problem) -> None:
        with single_threaded_blas():
            super().__init__(problem, Basis.of(problem.kernel, problem.inducing, problem.jitter))
        self._kept: dict[int, Projection] = {}
        row_bytes = 8 * (len(self.basis) + 2 * min(np.prod(problem.X.shape[1:]), 10_000))
        self._kept_rows = KEPT_BYTES / row_bytes

    def block(self, rows: slice) -> Projection:
        block = self._kept.get(rows.start) or self.basis.project(self.problem.X[rows])
        if rows.stop <= self._kept_rows:
            self._kept[rows.start] = block
        return block

    def posterior(self, conditioned: FeatureConditioned) -> InducingPosterior:
        whitened: Any = conditioned.solution.whitened
        return InducingPosterior(self.problem, self.basis, whitened, conditioned.root[None])


class FITCPrior(InducingPrior):
    """K = AᵀA + diag(residual): given the inducing values, the rows are independent."""

    counts_residual = False

    def multiply(self, weights: Array) -> Array:
        residual = np.concatenate([self.block(rows).residual for rows in self.blocks])
        return np.asarray(super().multiply(weights) + residual * weights)

    def condition(self, sites: Sites, *, variances: bool = False) -> FeatureConditioned:
        return _FITCConditioned(self, sites, variances)


class _FITCConditioned(FeatureConditioned):
    def effective_parameters(self) -> float:
        return super(FeatureConditioned, self).effective_parameters()

    def gradients(self, implicit: Solution | None = None) -> tuple[Array, Array | None]:
        basis, moving = self.prior.basis, self.prior.problem.moves_inducing
        by_row, by_feature = self._rank_two(implicit)

        def contract(rows: slice, block: Projection) -> tuple[Array, Array]:
            features, precision = (
                block.features,
                self.sites.precision[rows] * self._shrink(rows, block),
            )
            by_features = blas.product(covariance, features)
            uncertain = np.einsum("ij,ij->j", features, by_features)
            by_diagonal = (by_row[rows].prod(axis=1) - precision + precision**2 * uncertain) / 2
            by_features *= -precision
            by_features -= features * (2 * by_diagonal)
            blas.product(by_feature, by_row[rows].T, by_features, keep=1)
            moments = blas.product(by_features, features.T)
            by_cross = blas.multiply(basis.inverse, by_features, transposed=True)
            return basis.row_gradients(block.bound, by_cross, by_diagonal, moving), moments

        with single_threaded_blas():
            covariance = self.covariance
            of_rows, moments = self.prior.total(contract)
            return basis.finish_gradients(of_rows, moments, moving)

    def _own_variance(self, block: Projection) -> Array:
        return block.residual
