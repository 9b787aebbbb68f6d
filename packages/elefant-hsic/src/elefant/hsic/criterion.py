"""The Hilbert-Schmidt independence criterion (Gretton et al., 2005; Song et al., 2007)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from elefant.core import Kernel, checks
from elefant.core.checks import Array
from elefant.hsic import samples
from elefant.hsic.moments import moments
from elefant.hsic.weights import Weights, centre


def hsic(
    X: Any, Y: Any, kernel_x: Any = "gauss", kernel_y: Any = "gauss", *, unbiased: bool = False
) -> float:
    """tr(GHLH) / (m - 1)², or the unbiased estimate, in O(m²) time and O(m) memory.

    Each side is rows, a vector of numbers, class labels of any type, or whatever its kernel takes.
    """
    first, second = samples.bind(X, kernel_x, "X"), samples.bind(Y, kernel_y, "Y")
    samples.require_pairs(len(first), len(second), 4 if unbiased else 2)
    return moments(first, second).centred_product(0, 1, unbiased=unbiased)


def label_weights(L: Any, *, unbiased: bool = False) -> Array:
    """The W for which HSIC is ``(G * W).sum()``, for use with many G; HLH / (m - 1)² if biased."""
    matrix = _square("L", L)
    samples.require_pairs(len(matrix), len(matrix), 4 if unbiased else 2)
    sums, everything = matrix.sum(axis=1) - unbiased * matrix.diagonal(), slice(None)
    return centre(matrix, everything, everything, sums, unbiased=unbiased)


def hsic_from_matrices(G: Any, L: Any, *, unbiased: bool = False) -> float:
    """HSIC from two kernel matrices."""
    matrix, weights = _square("G", G), label_weights(L, unbiased=unbiased)
    samples.require_pairs(len(matrix), len(weights), 2)
    return float(np.einsum("ij,ij->", matrix, weights))


def hsic_gradient(
    X: Any, Y: Any, kernel_x: Any = "gauss", kernel_y: Any = "gauss", *, unbiased: bool = False
) -> tuple[float, Array]:
    """HSIC, and its gradient by ``kernel_x.theta``. Swap the sides for the other kernel's."""
    data = samples.bind(X, kernel_x, "X")

    def term(rows: slice, columns: slice, weights: Array) -> Array:
        found = data.tile_gradients(rows, data, columns, weights, False)
        return np.append(found.value, found.theta)

    total = weights_for(len(data), Y, kernel_y, unbiased).total(term)
    return float(total[0]), total[1:]


def best_scale(
    X: Any, Y: Any, kernel_x: Any = "gauss", kernel_y: Any = "gauss", *, unbiased: bool = True
) -> Kernel:
    """``kernel_x`` at the width, within a factor of 64 of its own, that maximises HSIC."""
    kernel, data = samples.prepare(X, kernel_x, "X")
    weights = weights_for(data.shape[0], Y, kernel_y, unbiased)
    return narrowed(
        kernel, best_factor(lambda factor: weights.hsic(narrowed(kernel, factor).bind(data)), 6)
    )


def weights_for(count: int, Y: Any, kernel_y: Any, unbiased: bool) -> Weights:
    """The weights for labels that go with ``count`` rows."""
    labels = samples.bind(Y, kernel_y, "Y")
    samples.require_pairs(count, len(labels), 4 if unbiased else 2)
    return Weights(labels, unbiased=unbiased)


def narrowed(kernel: Kernel, factor: float) -> Kernel:
    """``kernel.narrowed``, for a kernel that must have a width."""
    result = kernel.narrowed(factor)
    if result is None:
        raise ValueError(f"{kernel!r} has no scale to optimise")
    return result


def best_factor(value: Callable[[float], float], octaves: int) -> float:
    """The maximiser within so many doublings of 1: a grid, as there may be several, then Brent."""
    from scipy.optimize import minimize_scalar

    best = max(range(-octaves, octaves + 1), key=lambda power: (value(2.0**power), -abs(power)))
    bounds = (max(best - 1, -octaves), min(best + 1, octaves))
    found = minimize_scalar(
        lambda power: -value(2.0**power), bounds=bounds, options={"xatol": 0.01}
    )
    return float(2.0**found.x)


def _square(name: str, values: Any) -> Array:
    matrix = checks.finite(name, checks.floats(name, values))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, but has shape {matrix.shape}")
    return matrix
