"""Losses on one prediction f for each row."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from elefant.bmrm.native_loss import Form, NativeLoss, require_targets
from elefant.core import checks
from elefant.core.checks import Array

# Past this exponent, C continues along the tangent.
LARGEST_EXPONENT = 300


@dataclass(frozen=True)
class Pieces:
    """The largest u·r - epsilon·|u| - softness·u²/2 over lower ≤ u ≤ upper, for a residual r."""

    lower: float
    upper: float
    epsilon: float = 0.0
    softness: float = 0.0


class PiecewiseLoss(NativeLoss):
    """Linear and quadratic pieces in f - y, for regression, and otherwise in 1 - y·f."""

    @abstractmethod
    def pieces(self) -> Pieces:
        """The loss in its dual form."""

    def form(self, columns: int) -> Form:
        return Form("PIECEWISE", margin=self.task != "regression", **vars(self.pieces()))

    def conjugate(self, slopes: Array, y: Array) -> Array:
        pieces = self.pieces()
        values = slopes * (y + pieces.softness / 2 * slopes)
        return values + pieces.epsilon * np.abs(slopes) if pieces.epsilon else values

    def curvature(self, slopes: Array, y: Array, smoothing: float) -> Array:
        pieces = self.pieces()
        if self.is_quadratic:
            return np.full(len(slopes), 1 / (pieces.softness + smoothing))
        dual = slopes if self.task == "regression" else -y * slopes
        inside = (dual > pieces.lower) & (dual < pieces.upper)
        if pieces.epsilon:
            inside &= dual != 0
        return np.asarray(inside / (pieces.softness + smoothing))

    def first_smoothing(self, mean_loss: float) -> float:
        pieces = self.pieces()
        reach = pieces.upper - pieces.lower
        if np.isinf(reach):
            return 0.0
        wanted = 2 * mean_loss / reach**2
        return wanted if wanted > pieces.softness else 0.0


class HingeLoss(PiecewiseLoss):
    """max(0, 1 - y·f)"""

    task = "binary"

    def pieces(self) -> Pieces:
        return Pieces(0, 1)


class SquaredHingeLoss(PiecewiseLoss):
    """½·max(0, 1 - y·f)²"""

    task = "binary"

    def pieces(self) -> Pieces:
        return Pieces(0, np.inf, softness=1)


class NoveltyLoss(PiecewiseLoss):
    """max(0, 1 - f), whatever y is."""

    task = "novelty"

    def pieces(self) -> Pieces:
        return Pieces(0, 1)

    def targets(self, y: object, shape: tuple[int, ...]) -> Array:
        return np.ones(shape)


class SquaredLoss(PiecewiseLoss):
    """½(f - y)²"""

    task = "regression"
    is_quadratic = True

    def pieces(self) -> Pieces:
        return Pieces(-np.inf, np.inf, softness=1)


class AbsoluteLoss(PiecewiseLoss):
    """|f - y|"""

    task = "regression"

    def pieces(self) -> Pieces:
        return Pieces(-1, 1)


class QuantileLoss(PiecewiseLoss):
    """max(tau·(y - f), (1 - tau)·(f - y)), which puts a share ``tau`` of the targets below f."""

    task = "regression"

    def __init__(self, tau: float = 0.5) -> None:
        self.tau = tau

    def pieces(self) -> Pieces:
        tau = checks.number("tau", self.tau, above=0, below=1)
        return Pieces(-tau, 1 - tau)


class EpsilonInsensitiveLoss(PiecewiseLoss):
    """max(0, |f - y| - epsilon)"""

    task = "regression"

    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = epsilon

    def pieces(self) -> Pieces:
        return Pieces(-1, 1, epsilon=checks.number("epsilon", self.epsilon, at_least=0))


class HuberLoss(PiecewiseLoss):
    """½(f - y)² within ``delta`` of y, and delta·(|f - y| - delta/2) beyond."""

    task = "regression"

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = delta

    def pieces(self) -> Pieces:
        delta = checks.number("delta", self.delta, above=0)
        return Pieces(-delta, delta, softness=1)


class LogisticLoss(NativeLoss):
    """log(1 + exp(-y·f))"""

    task = "binary"

    def form(self, columns: int) -> Form:
        return Form("LOGISTIC")

    def conjugate(self, slopes: Array, y: Array) -> Array:
        wrong = np.clip(-y * slopes, 0, 1)
        return np.asarray(_x_log_x(wrong) + _x_log_x(1 - wrong))

    def curvature(self, slopes: Array, y: Array, smoothing: float) -> Array:
        wrong = np.abs(slopes)
        return np.asarray(wrong * (1 - wrong))

    def log_probabilities(self, f: Array) -> Array:
        """The logarithms of the probabilities of -1 and of 1."""
        return np.asarray(log_expit(np.stack([-f, f], axis=-1)))


class ExponentialLoss(NativeLoss):
    """exp(-y·f)"""

    task = "binary"

    def form(self, columns: int) -> Form:
        return Form("EXPONENTIAL")

    def conjugate(self, slopes: Array, y: Array) -> Array:
        return _exp_conjugate(np.abs(slopes))

    def curvature(self, slopes: Array, y: Array, smoothing: float) -> Array:
        return np.asarray(np.abs(slopes))


class PoissonLoss(NativeLoss):
    """exp(f) - y·f, for counts y with the mean exp(f)."""

    task = "regression"

    def form(self, columns: int) -> Form:
        return Form("POISSON")

    def conjugate(self, slopes: Array, y: Array) -> Array:
        return _exp_conjugate(np.maximum(slopes + y, 0))

    def curvature(self, slopes: Array, y: Array, smoothing: float) -> Array:
        return np.asarray(np.maximum(slopes + y, 0))

    def targets(self, y: object, shape: tuple[int, ...]) -> Array:
        targets = super().targets(y, shape)
        require_targets(targets, targets >= 0, "counts of at least 0")
        return targets

    def constant(self, mean_target: Array) -> Array:
        return np.log(np.where(mean_target > 0, mean_target, 1))

    def floor(self, y: Array) -> Array:
        return -_exp_conjugate(y)

    def response(self, f: Array) -> Array:
        return np.asarray(np.exp(np.minimum(f, LARGEST_EXPONENT)))


def _exp_conjugate(slopes: Array) -> Array:
    return np.asarray(_x_log_x(slopes) - slopes)


def _x_log_x(x: Array) -> Array:
    """For x ≥ 0. NumPy's logarithm is several times as fast as SciPy's ``entr``."""
    return np.asarray(x * np.log(np.maximum(x, 1e-300)))
