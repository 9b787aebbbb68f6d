"""What the interior-point method needs to know about a Hessian."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array

Solve = Callable[[Array], Array]


class Hessian(ABC):
    """A symmetric matrix H that can be multiplied by, and solved with once a diagonal is added.

    Subclass this to give ``solve_qp`` a new structure. Each row of A costs one solve an iteration.

    Attributes
    ----------
    convex
        Whether H is positive semidefinite by construction. If not, one ``factor`` checks that.
    effort
        The cost of ``factor`` over that of a solve. More effort earns more correctors.
    solves_many
        Whether its solves also take a matrix, with a right-hand side in each row.
    """

    convex: bool = False
    effort: float = 1.0
    solves_many: bool = False

    @abstractmethod
    def diagonal(self) -> Array:
        """The diagonal of H, whose length is the number of variables."""

    @abstractmethod
    def product(self, x: Array) -> Array:
        """H @ x."""

    @abstractmethod
    def factor(self, shift: Array) -> Solve:
        """The function b ↦ (H + diag(shift))⁻¹ b.

        The shift is positive, and spans many orders of magnitude. Raise
        ``numpy.linalg.LinAlgError`` if the sum is not positive definite.
        """

    def factor_roughly(self, shift: Array) -> Solve | None:
        """A cheaper, inexact ``factor``, if there is one. It serves until refinement fails."""
        return None


def added_diagonal(name: str, given: Any, size: int) -> Array:
    """A number or ``size`` of them, none negative, as a vector. None stands for 0."""
    given = 0.0 if given is None else given
    diagonal = checks.vector(name, np.full(size, given) if np.ndim(given) == 0 else given, size)
    if diagonal.min() < 0:
        raise ValueError(f"{name} is negative at position {diagonal.argmin()}: {diagonal.min()}")
    return diagonal.copy()
