"""The problem behind linear models."""

from collections.abc import Callable
from dataclasses import dataclass

from elefant.core.checks import Array


@dataclass(frozen=True)
class RegularisedRisk:
    """Minimise J(w) = l2/2·‖w‖² + l1·‖w‖₁ + R(w) over a vector w, for a convex R.

    The result's ``gap`` is a proven bound on how far its objective is above the minimum. A solver
    stops once that is at most ``tol``·max(|J|, |``reference``|/1000).

    Attributes
    ----------
    risk
        ``risk(w)`` is R's value and a subgradient.
    unpenalised
        How many of w's last entries the penalty leaves out.
    floor
        A value that R never falls below. The gap relies on it only where ``l2`` is 0.
    reference
        J at the origin. None stands for J at ``start``.
    """

    risk: Callable[[Array], tuple[float, Array]]
    start: Array
    l2: float
    l1: float = 0.0
    unpenalised: int = 0
    floor: float = 0.0
    reference: float | None = None
    tol: float = 1e-3
    max_iter: int | None = None
    verbose: bool = False
