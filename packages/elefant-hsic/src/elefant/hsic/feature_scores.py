"""HSIC with each of some features in turn taken out of a set, or added to it."""

from typing import Any, Protocol

import numpy as np

from elefant.core import Kernel
from elefant.core.checks import Array
from elefant.core.data import as_dense
from elefant.hsic.criterion import best_factor
from elefant.hsic.native import native
from elefant.hsic.weights import Weights
from elefant.kernels import DotProductKernel, GaussKernel, LinearKernel, RadialKernel
from elefant.kernels.vector import Shape
from elefant.kernels.vector_bound import BoundVectors


class Scorer(Protocol):
    def scores(self, current: Array, candidates: Array, sign: int) -> Array:
        """The criterion of ``current`` without each candidate if ``sign`` is -1, or with it."""


class SubsetScorer:
    """For any kernel on vectors: each subset's matrix is computed afresh."""

    def __init__(self, kernel: Kernel, X: Array, weights: Weights) -> None:
        self.kernel, self.X, self.weights = kernel, X, weights

    def scores(self, current: Array, candidates: Array, sign: int) -> Array:
        member = np.isin(np.arange(self.X.shape[1]), current)
        # A feature is left out by making it constant, so per-feature parameters keep their places.
        masks = (member ^ (np.arange(len(member)) == feature) for feature in candidates)
        return np.array([self.weights.hsic(self.kernel.bind(self.X * mask)) for mask in masks])


class LinearScorer:
    """The linear kernel's criterion is a sum over the features."""

    def __init__(self, X: Array, weights: Weights) -> None:
        X = X - X.mean(axis=0)
        self.own = weights.total(lambda r, c, w: np.einsum("if,if->f", X[r], w @ X[c]))

    def scores(self, current: Array, candidates: Array, sign: int) -> Array:
        return np.asarray(sign * self.own[candidates])


class UpdatingScorer:
    """For a profile of a distance or a dot product, from which one feature's term is taken off.

    With ``rescale``, the width follows the features in play, so that their variances keep their
    total. With ``optimize``, it is then tuned for the criterion.
    """

    def __init__(
        self, bound: BoundVectors, weights: Weights, rescale: bool, optimize: bool
    ) -> None:
        self.kernel, self.X, self.weights = bound.kernel, as_dense(bound.points.matrix), weights
        self.variances = self.X.var(axis=0)
        self.rescale, self.optimize = rescale, optimize

    def scores(self, current: Array, candidates: Array, sign: int) -> Array:
        in_play = self.variances[current].sum() + (sign > 0) * self.variances[candidates].mean()
        factor = (self.variances.sum() / in_play) ** 0.5 if self.rescale and in_play > 0 else 1.0
        bases = self._bases(current)
        if self.optimize and len(current):
            squared = factor**2
            factor *= best_factor(lambda more: self._value(bases, squared * more**2), 3)
        X = np.ascontiguousarray(self.X[:, candidates] * factor)
        term = (
            self._gauss_scores
            if self.kernel.native_shape() == Shape("GAUSS", 1.0)
            else self._profile_scores
        )
        return np.asarray(
            self.weights.total(lambda r, c, w: term(factor**2 * bases(r, c), w, X[r], X[c], sign))
        )

    def _bases(self, features: Array) -> Any:
        plain = GaussKernel() if self.kernel.is_distance else LinearKernel()
        bound: Any = plain.bind(self.X[:, features] if len(features) else 0 * self.X[:, :1])
        return lambda rows, columns: bound.bases(bound, rows, columns)

    def _value(self, bases: Any, scale: float) -> float:
        profile = self.kernel.profile
        return float(
            self.weights.total(
                lambda r, c, w: np.einsum("ij,ij->", w, profile(scale * bases(r, c)))
            )
        )

    def _gauss_scores(
        self, bases: Array, weights: Array, left: Array, right: Array, sign: int
    ) -> Array:
        scores = np.zeros(left.shape[1])
        native.call(
            "add_gauss_scores", bases, weights, *bases.shape, left, right, len(scores), sign, scores
        )
        return scores

    def _profile_scores(
        self, bases: Array, weights: Array, left: Array, right: Array, sign: int
    ) -> Array:
        scores = np.empty(left.shape[1])
        for feature, (x, y) in enumerate(zip(left.T, right.T, strict=True)):
            if self.kernel.is_distance:
                updated = np.maximum(bases + sign * np.subtract.outer(x, y) ** 2, 0)
            else:
                updated = bases + sign * np.multiply.outer(x, y)
            scores[feature] = np.einsum("ij,ij->", weights, self.kernel.profile(updated))
        return scores


def scorer_for(
    kernel: Kernel, X: Array, weights: Weights, *, rescale: bool, optimize: bool
) -> Scorer:
    """The fastest scorer that suits a kernel."""
    if type(kernel) is LinearKernel:
        return LinearScorer(X, weights)
    bound = kernel.bind(X)
    if isinstance(kernel, RadialKernel | DotProductKernel) and isinstance(bound, BoundVectors):
        return UpdatingScorer(bound, weights, rescale, optimize)
    if optimize:
        raise ValueError(f"optimize=True needs a radial or dot-product kernel, not {kernel!r}")
    return SubsetScorer(kernel, X, weights)
