"""Kernels of the angle between two vectors. A vector of zeros has the value 0 with every other."""

import numpy as np

from elefant.core import Kernel, checks
from elefant.core.checks import Array
from elefant.core.data import Data, as_dense, is_sparse
from elefant.kernels.dot_product import LinearKernel
from elefant.kernels.mapped import MappedKernel
from elefant.kernels.vector import RadialKernel


class CosineKernel(MappedKernel):
    """⟨x, x′⟩ / (‖x‖·‖x′‖)."""

    tunable = ()

    def inner(self) -> Kernel:
        return LinearKernel()

    def features(self, X: Data) -> Data:
        directions = X * _reciprocal(_lengths(X))
        return directions.tocsr() if is_sparse(directions) else directions

    def by_inputs(self, X: Array, by_features: Array) -> Array:
        directions = self.features(X)
        along = (by_features * directions).sum(axis=1, keepdims=True)
        return np.asarray((by_features - along * directions) * _reciprocal(_lengths(X)))


class ArcCosineKernel(MappedKernel):
    """‖x‖ⁿ·‖x′‖ⁿ·Jₙ(angle) / π, for the order n = 0, 1 or 2 (Cho & Saul, 2009).

    It is the covariance of an infinitely wide layer of step, ramp or squared-ramp units.
    """

    tunable = ()
    wants_scaled_columns = True

    def __init__(self, order: int = 1) -> None:
        self.order = order

    def inner(self) -> Kernel:
        order = checks.integer("order", self.order, at_least=0, at_most=2)
        return _AnglePart(order) * _LengthPart(order)

    def features(self, X: Data) -> Data:
        return X

    def by_inputs(self, X: Array, by_features: Array) -> Array:
        return by_features


class _AnglePart(CosineKernel):
    def __init__(self, order: int) -> None:
        self.order = order

    def inner(self) -> Kernel:
        return _ChordProfile(self.order)


class _ChordProfile(RadialKernel):
    """Jₙ / π from the squared chord between unit vectors, which keeps small angles exact."""

    def __init__(self, order: int) -> None:
        self.order = order

    def profile(self, b: Array) -> Array:
        return _angular_dependence(self.order, b)

    def derivative(self, b: Array) -> Array:
        if self.order > 0:
            return -(self.order**2) / 2 * _angular_dependence(self.order - 1, b)
        return -_reciprocal(np.pi * np.sqrt(np.maximum(b * (4 - b), 0)))


class _LengthPart(MappedKernel):
    tunable = ()

    def __init__(self, order: int) -> None:
        self.order = order

    def inner(self) -> Kernel:
        return LinearKernel()

    def features(self, X: Data) -> Data:
        lengths = _lengths(X)
        return lengths**self.order * (lengths > 0)

    def by_inputs(self, X: Array, by_features: Array) -> Array:
        slopes = self.order * _reciprocal(_lengths(X)) ** (2 - self.order)
        return np.asarray(by_features * slopes * X)


def _angular_dependence(order: int, b: Array) -> Array:
    half_chord = np.minimum(np.sqrt(b) / 2, 1)
    supplement = 2 * np.arccos(half_chord)
    if order == 0:
        return np.asarray(supplement / np.pi)
    cosine, sine = 1 - b / 2, 2 * half_chord * np.sqrt(1 - half_chord**2)
    if order == 1:
        return np.asarray((sine + supplement * cosine) / np.pi)
    return np.asarray((3 * sine * cosine + supplement * (1 + 2 * cosine**2)) / np.pi)


def _lengths(X: Data) -> Array:
    """A column of the rows' lengths, found without overflow."""
    if 0 in X.shape:
        return np.zeros((X.shape[0], 1))
    largest = as_dense(abs(X).max(axis=1)).reshape(-1, 1)
    scaled = X * _reciprocal(largest)
    return np.asarray(largest * np.sqrt((scaled * scaled).sum(axis=1)).reshape(-1, 1))


def _reciprocal(values: Array) -> Array:
    return np.asarray(1 / np.where(values > 0, values, np.inf))
