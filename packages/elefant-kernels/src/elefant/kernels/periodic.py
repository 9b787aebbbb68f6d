"""The periodic kernel: a Gaussian kernel on circles (MacKay, 1998)."""

import numpy as np
from numpy.typing import ArrayLike

from elefant.core import Kernel
from elefant.core.checks import Array
from elefant.core.data import Data, as_dense
from elefant.kernels.mapped import MappedKernel
from elefant.kernels.radial import GaussKernel
from elefant.kernels.vector import per_feature


class PeriodicKernel(MappedKernel):
    """exp(-2·Σⱼ sin²(π·(xⱼ - x′ⱼ) / period) / lengthscale²).

    Both parameters may hold one value for each feature. Summing over the features, instead of
    taking the sine of the Euclidean distance, keeps it positive definite in any dimension.
    """

    tunable = ("lengthscale", "period")

    def __init__(self, lengthscale: ArrayLike = 1.0, period: ArrayLike = 1.0) -> None:
        self.lengthscale = lengthscale
        self.period = period

    def inner(self) -> Kernel:
        return GaussKernel(0.5)

    def features(self, X: Data) -> Data:
        lengthscale, period = self._positive("lengthscale", X), self._positive("period", X)
        angles = 2 * np.pi * np.fmod(as_dense(X), period) / period
        return np.hstack([np.cos(angles) / lengthscale, np.sin(angles) / lengthscale])

    def by_inputs(self, X: Array, by_features: Array) -> Array:
        cosines, sines = np.hsplit(self.features(X), 2)
        by_cosines, by_sines = np.hsplit(by_features, 2)
        by_angles = by_sines * cosines - by_cosines * sines
        return np.asarray(2 * np.pi / self._positive("period", X) * by_angles)

    def by_map(self, X: Data, by_features: Array) -> Array:
        X = as_dense(X)
        by_lengthscale = -(by_features * self.features(X)).sum(axis=0).reshape(2, -1).sum(axis=0)
        by_period = -(self.by_inputs(X, by_features) * X).sum(axis=0)
        pairs = [(self.lengthscale, by_lengthscale), (self.period, by_period)]
        return np.hstack([found if np.ndim(value) else found.sum() for value, found in pairs])

    def _positive(self, name: str, X: Data) -> Array:
        values = per_feature(name, getattr(self, name), X.shape[1])
        if not ((values > 0) & (values < np.inf)).all():
            raise ValueError(f"{name}={getattr(self, name)!r} must be positive and finite")
        return values
