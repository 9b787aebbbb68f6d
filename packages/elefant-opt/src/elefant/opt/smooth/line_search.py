"""Line searches, which all back off from a step that leaves the function's domain.

SciPy's give up at such a step, and cannot follow a ray that bends at bounds.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from elefant.opt.smooth.objective import Ray, Trial

DECREASE = 1e-4
CURVATURE = 0.9
MAX_TRIALS = 50

LineSearch = Callable[[Ray, float], Trial]


class _Knot(NamedTuple):
    step: float
    value: float
    slope: float


def backtrack(least_slope: float, most_slope: float, ray: Ray, step: float) -> Trial:
    """Find enough decrease, at a slope between the given multiples of the first one's size."""
    best, low, high = ray.origin, 0.0, math.inf
    steepness = -ray.origin.slope
    for _ in range(MAX_TRIALS):
        trial = ray.at(step)
        if not _decreases(ray, trial):
            high = step
        else:
            best = trial if trial.change < best.change else best
            if trial.slope < least_slope * steepness:
                low = step
            elif trial.slope > most_slope * steepness:
                high = step
            else:
                return trial
        if high == math.inf:
            step *= 4
        elif low > 0:
            step = (low + high) / 2
        else:
            # The minimum of the parabola through what is known, within safe limits.
            step *= min(max(steepness * step / (2 * (trial.change + steepness * step)), 0.1), 0.5)
    return best


def more_thuente(ray: Ray, step: float) -> Trial:
    """Moré and Thuente, "Line search algorithms with guaranteed sufficient decrease" (1994)."""
    best = ray.origin
    other: Trial | None = None
    ceiling = earlier_width = width = math.inf
    # Until a step has enough decrease and a rising slope, the search works on the function less
    # the line of sufficient decrease.
    tilt = DECREASE * ray.origin.slope
    for _ in range(MAX_TRIALS):
        trial = ray.at(step)
        if trial.change == math.inf:
            ceiling = step
            step = best.step + (0.5 if best.step else 0.2) * (step - best.step)
            continue
        if _decreases(ray, trial):
            if abs(trial.slope) <= -CURVATURE * ray.origin.slope:
                return trial
            tilt = 0.0 if trial.slope > 0 else tilt
        low, new = _tilted(best, tilt), _tilted(trial, tilt)
        step = _interpolate(low, new, None if other is None else _tilted(other, tilt))
        if new.value > low.value:
            other = trial
        else:
            best, other = trial, best if new.slope * low.slope < 0 else other
        if other is not None:
            span = abs(other.step - best.step)
            if span <= 1e-10 * best.step:
                break
            inside = (step - best.step) * (other.step - step) > 0
            if not inside or span >= 0.66 * earlier_width:
                step = (best.step + other.step) / 2
            earlier_width, width = width, span
        if step >= ceiling:
            if ceiling - best.step <= 1e-2 * ceiling:
                break
            step = (best.step + ceiling) / 2
    return best


def _decreases(ray: Ray, trial: Trial) -> bool:
    return trial.change <= DECREASE * trial.step * ray.origin.slope


def _tilted(trial: Trial, tilt: float) -> _Knot:
    return _Knot(trial.step, trial.change - tilt * trial.step, trial.slope - tilt)


def _interpolate(best: _Knot, new: _Knot, other: _Knot | None) -> float:
    """The next trial step, by the four cases of section 4 of the paper."""
    span = new.step - best.step
    cubic = _cubic_minimum(best, new)
    if new.value > best.value:
        bend = new.value - best.value - best.slope * span
        quadratic = best.step - best.slope * span * span / (2 * bend) if bend > 0 else math.nan
        nearer = abs(cubic - best.step) < abs(quadratic - best.step)
        share = ((cubic if nearer else (cubic + quadratic) / 2) - best.step) / span if span else 0
        # A huge value would otherwise ask for a step too small to change anything.
        return best.step + span * (share if share > 1e-3 else 1e-3)
    far = new.step + 4 * span if other is None else other.step
    if abs(new.slope) >= abs(best.slope) and new.slope * best.slope >= 0:
        return far if other is None else _cubic_minimum(new, other)
    secant = new.step + span * new.slope / (best.slope - new.slope)
    if new.slope * best.slope < 0:
        return cubic if abs(cubic - new.step) > abs(secant - new.step) else secant
    if not (cubic - new.step) * span > 0:
        cubic = far
    nearer_step, farther_step = sorted([cubic, secant], key=lambda step: abs(step - new.step))
    if other is None:
        return min(max(farther_step, new.step + 1.1 * span), far)
    limit = new.step + 0.66 * (far - new.step)
    return min(nearer_step, limit) if span > 0 else max(nearer_step, limit)


def _cubic_minimum(a: _Knot, b: _Knot) -> float:
    """The local minimum of the cubic through two values and slopes; NaN if it has none."""
    span = b.step - a.step
    try:
        mixed = a.slope + b.slope - 3 * (b.value - a.value) / span
        root = math.copysign(math.sqrt(mixed * mixed - a.slope * b.slope), span)
        return b.step - span * (b.slope + root - mixed) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        return math.nan


LINE_SEARCHES: dict[str, LineSearch] = {
    "more-thuente": more_thuente,
    "armijo": partial(backtrack, -math.inf, math.inf),
    "wolfe": partial(backtrack, -CURVATURE, math.inf),
    "strong-wolfe": partial(backtrack, -CURVATURE, CURVATURE),
}
