"""What inference raises and warns of."""

import warnings
from typing import Any

from elefant.core import Status


class ImpossibleEvidenceError(ValueError):
    """Every assignment that agrees with the evidence has the semiring's zero."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "the evidence is impossible: the potentials give probability zero to every "
            "assignment that agrees with it"
        )


class ConvergenceWarning(UserWarning):
    """An iteration reached its limit before its tolerance."""


def record_stop(model: Any, converged: bool, advice: str, stacklevel: int = 3) -> None:
    """Set ``converged_`` and ``status_``. Warn if it fell short, unless its ``tol`` is 0."""
    model.converged_ = converged
    model.status_ = str(Status.OPTIMAL if converged else Status.ITERATION_LIMIT)
    if model.tol and not converged:
        warnings.warn(
            f"{type(model).__name__} did not converge in {model.n_iter_} iterations; {advice}",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )
