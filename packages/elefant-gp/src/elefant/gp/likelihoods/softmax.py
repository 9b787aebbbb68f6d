"""The likelihood of one class among several, each with a latent function of its own."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.native import aligned_empty
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.native import native

TRAINING_DRAWS = 512


class Averages(NamedTuple):
    """The means of π = softmax(f), of π(1 - π), and of log Σ exp(f)."""

    shares: Array
    curvatures: Array
    normalisers: Array


class Softmax(Likelihood):
    """p(y | f) = exp(f_y) / Σ exp(f). Here y holds class numbers, and f a column for each class.

    Parameters
    ----------
    samples
        The quasi-random draws behind each predicted probability, rounded up to a power of 2.
    """

    task = "multiclass"
    log_concave = True
    tunable = ()

    def __init__(self, samples: int = 2048) -> None:
        self.samples = samples

    def derivatives(self, y: Array, f: Array) -> Array:
        raise TypeError("the softmax likelihood takes inference='laplace' or 'stochastic'")

    def probabilities(self, means: Array, roots: Array) -> Array:
        """Each class's probability, for normal latent values; see ``average_softmax``."""
        samples = checks.integer("samples", self.samples, at_least=1, at_most=2**20)
        return average_softmax(means, roots, normal_draws(means.shape[1], samples)).shares


def normalise(f: Array) -> tuple[Array, Array]:
    """log Σ exp(f) and softmax(f), for each row."""
    count, classes = f.shape
    normalisers, shares = np.empty(count), np.empty(f.shape)
    native.call("normalise_rows", np.ascontiguousarray(f), count, classes, normalisers, shares)
    return normalisers, shares


def curvature_product(
    shares: Array, directions: Array, out: Array | None = None, factor: float = 1.0
) -> Array:
    """Add ``factor``·(diag π - ππᵀ) times each row's direction, or times one for all rows."""
    count, classes = shares.shape
    out = np.zeros(shares.shape) if out is None else out
    if out.shape != shares.shape or directions.shape not in {shares.shape, (classes,)}:
        raise ValueError(f"the shapes {shares.shape} and {directions.shape} do not fit")
    stride, directions = classes * (directions.ndim - 1), np.ascontiguousarray(directions)
    native.call("add_softmax_curvature", shares, directions, stride, count, classes, factor, out)
    return out


@functools.lru_cache(maxsize=8)
def normal_draws(classes: int, samples: int) -> Array:
    """Fixed antithetic Sobol points for the standard normal, one in each column."""
    from scipy.stats import qmc

    power = max((samples - 1).bit_length(), 3)
    half = ndtri(qmc.Sobol(classes, seed=0).random_base2(power - 1) + 2.0**-31)
    return np.stack([half.T, -half.T], axis=2).reshape(classes, -1).copy()


def average_softmax(means: Array, roots: Array, draws: Array) -> Averages:
    """Averages over f = mean + root·draw. A root is a lower triangle, or a row of deviations."""
    count, classes = means.shape
    fitting = roots.shape in {means.shape, (count, classes, classes)} and len(draws) == classes
    if not fitting or draws.shape[1] % 8:
        raise ValueError(f"the shapes {means.shape}, {roots.shape} and {draws.shape} do not fit")
    means, roots, draws = (np.ascontiguousarray(part) for part in (means, roots, draws))
    out = Averages(np.empty(means.shape), np.empty(means.shape), np.empty(count))
    native.call(
        "average_softmax",
        *(means, roots, roots.ndim == 2, count, classes, draws, draws.shape[1]),
        *(aligned_empty((24 * classes,), means.dtype), *out),
    )
    return out


def expected_log_softmax(
    labels: Array, means: Array, variances: Array
) -> tuple[Array, Array, Array]:
    """E log p(label | f) for independent normal f, with its slopes by mean and by variance."""
    draws = normal_draws(means.shape[1], TRAINING_DRAWS)
    shares, curvatures, normalisers = average_softmax(means, np.sqrt(variances), draws)
    own = np.arange(len(labels)), labels
    shares[own] -= 1
    return means[own] - normalisers, -shares, -curvatures / 2
