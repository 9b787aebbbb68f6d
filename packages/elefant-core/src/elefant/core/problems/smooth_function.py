"""Minimisation of a differentiable function, within bounds if there are any."""

from collections.abc import Callable
from dataclasses import dataclass

from elefant.core.checks import Array


@dataclass(frozen=True)
class SmoothFunction:
    """Minimise a function of an array of any shape; ``evaluate(x)`` is its value and gradient.

    Outside its domain the function may return infinity or NaN, with any gradient or None.

    The result's ``gap`` is the gradient's largest magnitude, leaving out the entries that push
    against a bound. The tolerance is met when that is at most ``tol``.

    Attributes
    ----------
    hessian_product
        ``hessian_product(x, v)`` is the Hessian at x times v, if that is known.
    lower, upper
        Bounds that broadcast to the shape of ``start``. The function is never called beyond them.
    relative_decrease
        The tolerance is also met when an iteration lowers the value by no more than this times
        max(1, |value|). 0 turns that off.
    report
        Called after each iteration with 1, ``objective=`` and ``gap=``.
    """

    evaluate: Callable[[Array], tuple[float, Array]]
    start: Array
    hessian_product: Callable[[Array, Array], Array] | None = None
    tol: float = 1e-6
    max_iter: int | None = None
    lower: Array | float | None = None
    upper: Array | float | None = None
    relative_decrease: float = 0.0
    report: Callable[..., None] | None = None
