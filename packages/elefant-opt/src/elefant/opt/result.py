"""What ``solve_qp`` and ``solve_lp`` return."""

import math
from dataclasses import dataclass

from elefant.core import Result
from elefant.core.checks import Array


@dataclass(repr=False, eq=False)
class QPResult(Result):
    """A solution, the best point found, or a proof that there is none.

    Attributes
    ----------
    y, z
        The multipliers of the rows and of the bounds on x, with Hx + c + Aᵀy + z = 0. Each is
        positive at an upper bound and negative at a lower one.
    primal_residual, dual_residual, gap
        The relative errors in the constraints, in that equation, and in the objective. The status
        is ``"optimal"`` only if all three are at most ``tol``.
    certificate
        If infeasible, weights w for the rows such that wᵀr, for any r within the row bounds, is
        below wᵀAx for any x within its bounds. If unbounded, a direction d that no bound stops,
        with Hd = 0 and cᵀd < 0. Otherwise None.
    details
        ``"history"`` has the objective and the three errors at each iteration.
    """

    z: Array | None = None
    primal_residual: float = math.inf
    dual_residual: float = math.inf
    certificate: Array | None = None

    @property
    def significant_figures(self) -> float:
        """Minus the decimal logarithm of the largest of the three errors, from 0 to 16."""
        error = max(self.primal_residual, self.dual_residual, self.gap or 0.0, 1e-16)
        return max(0.0, -math.log10(error))
