"""Novelty detection (Schölkopf et al., "Estimating the support of a distribution", 2001)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from elefant.core import BoundKernel, checks
from elefant.core.checks import Array
from elefant.core.estimator import OutlierMixin
from elefant.core.problems import KernelQP
from elefant.svm.machine import SupportVectorMachine
from elefant.svm.starts import filled


@dataclass(eq=False, repr=False)
class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Finds a region that leaves out at most the share ``nu`` of the rows."""

    nu: float = 0.5

    _balanced = False

    @property
    def offset_(self) -> Array:
        """What ``score_samples`` must reach for a row to be ordinary."""
        return -self.intercept_

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Train on rows. A row of weight 0 counts as absent."""
        data = self._check_training_rows(X)
        weights = checks.sample_weights(sample_weight, data.shape[0])
        limits = weights[weights > 0]
        start = filled(limits, checks.number("nu", self.nu, above=0, at_most=1) * limits.sum())

        def dual(kernel: BoundKernel) -> KernelQP:
            return KernelQP(
                kernel, np.zeros(len(limits)), np.zeros(len(limits)), limits, start, tol=1
            )

        # Rows on the boundary would otherwise fall to either side, as rounding had it.
        self._fit_single(data, weights, dual, shift=checks.number("tol", self.tol, above=0))
        return self

    def decision_function(self, X: object) -> Array:
        """Positive inside the region, and negative outside."""
        return self._decide(self._check_rows(X, keep_float32=True))[:, 0]

    def score_samples(self, X: object) -> Array:
        """``decision_function`` before ``offset_`` is taken off."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: object) -> Array:
        """1 for an ordinary row, and -1 for a novel one."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
