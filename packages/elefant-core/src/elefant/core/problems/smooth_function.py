"""Unconstrained minimisation."""

from collections.abc import Callable
from dataclasses import dataclass

from elefant.core.checks import Array


@dataclass(frozen=True)
class SmoothFunction:
    """Minimise a function of an array of any shape; ``evaluate(x)`` is its value and gradient.

    The result's ``gap`` is the gradient's largest magnitude.

    Attributes
    ----------
    hessian_product
        ``hessian_product(x, v)`` is the Hessian at x times v, if that is known.
    """

    evaluate: Callable[[Array], tuple[float, Array]]
    start: Array
    hessian_product: Callable[[Array, Array], Array] | None = None
    tol: float = 1e-6
    max_iter: int | None = None
