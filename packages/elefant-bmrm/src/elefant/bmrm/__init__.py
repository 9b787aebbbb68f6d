"""Linear models, and bundle methods for regularised risk minimisation."""

from elefant.bmrm.bundle_method import BMRM
from elefant.bmrm.dual_descent import DualCoordinateDescent
from elefant.bmrm.models import LinearClassifier, LinearNoveltyDetector, LinearRegressor
from elefant.bmrm.quasi_newton import QuasiNewton
from elefant.bmrm.scalar_losses import (
    AbsoluteLoss,
    EpsilonInsensitiveLoss,
    ExponentialLoss,
    HingeLoss,
    HuberLoss,
    LogisticLoss,
    NoveltyLoss,
    PoissonLoss,
    QuantileLoss,
    SquaredHingeLoss,
    SquaredLoss,
)
from elefant.bmrm.structured import StructuredPredictor
from elefant.bmrm.vector_losses import (
    MultivariateSquaredLoss,
    ScaledSoftMarginLoss,
    SoftmaxLoss,
    WinnerTakesAllLoss,
)

__all__ = [
    "BMRM",
    "AbsoluteLoss",
    "DualCoordinateDescent",
    "EpsilonInsensitiveLoss",
    "ExponentialLoss",
    "HingeLoss",
    "HuberLoss",
    "LinearClassifier",
    "LinearNoveltyDetector",
    "LinearRegressor",
    "LogisticLoss",
    "MultivariateSquaredLoss",
    "NoveltyLoss",
    "PoissonLoss",
    "QuantileLoss",
    "QuasiNewton",
    "ScaledSoftMarginLoss",
    "SoftmaxLoss",
    "SquaredHingeLoss",
    "SquaredLoss",
    "StructuredPredictor",
    "WinnerTakesAllLoss",
]
