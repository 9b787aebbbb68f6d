"""The problem behind linear models."""

from collections.abc import Callable
from dataclasses import dataclass

from elefant.core.checks import Array


@dataclass(frozen=True)
class RegularisedRisk:
    """Minimise l2/2·‖w‖² + l1·‖w‖₁ + R(w), where ``risk(w)`` is R's value and a subgradient.

    The result's ``gap`` bounds how far its objective is above the minimum.
    """

    risk: Callable[[Array], tuple[float, Array]]
    start: Array
    l2: float
    l1: float = 0.0
    tol: float = 1e-3
    max_iter: int | None = None
