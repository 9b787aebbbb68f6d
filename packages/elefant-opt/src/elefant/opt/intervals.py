"""Pairs of lower and upper bounds."""

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array

# Test sets and modelling systems write "no bound" as a number of this size or more.
INFINITE = 1e20 * (1 - 1e-6)


def interval(
    lower_name: str, lower: object, upper_name: str, upper: object, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """Both bounds as new flat arrays, infinite where there is none, if they leave any room."""
    low, high = _side(lower_name, lower, shape, -np.inf), _side(upper_name, upper, shape, np.inf)
    if not (low <= high).all():
        for name, side in ((lower_name, low), (upper_name, high)):
            if np.isnan(side).any():
                raise checks.not_finite(name, np.nan, (np.isnan(side).argmax(),))
        at = (low > high).argmax()
        raise ValueError(
            f"{lower_name} is above {upper_name} at position {at}: {low[at]} > {high[at]}"
        )
    return low, high


def _side(name: str, given: object, shape: tuple[int, ...], absent: float) -> Array:
    side = np.empty(shape)
    if given is None:
        side.fill(absent)
        return side.ravel()
    values = checks.floats(name, given)
    try:
        side[...] = values.ravel() if len(shape) == 1 and values.shape == (*shape, 1) else values
    except ValueError:
        raise ValueError(f"{name} has shape {values.shape}, but needs {shape}") from None
    side = side.ravel()
    side[side <= -INFINITE if absent < 0 else side >= INFINITE] = absent
    impossible = side == -absent
    if impossible.any():
        raise ValueError(f"{name} is {-absent} at position {impossible.argmax()}")
    return side
