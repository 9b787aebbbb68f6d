"""Minimises the objective along a line, without reading the data.

Predictions are linear in the point, so those at its two ends give all the others.
"""

import math
from dataclasses import dataclass

import numpy as np

from elefant.bmrm.certificate import penalised, penalty
from elefant.bmrm.risk import SHARP, Evaluation, LinearProblem, Smoothing
from elefant.core.checks import Array

MOST_PROBES = 40
LONGEST_STEP = 100


@dataclass(frozen=True)
class Probe:
    """A point on the line, with the smoothed objective and its derivative along the line."""

    step: float
    x: Array
    evaluation: Evaluation
    value: float
    slope: float


class Line:
    """From ``x`` (step 0) to ``x + direction`` (step 1), whose predictions are given."""

    def __init__(
        self,
        problem: LinearProblem,
        x: Array,
        direction: Array,
        predictions: tuple[Array, Array],
        smoothing: Smoothing = SHARP,
    ) -> None:
        self._problem, self._x, self._direction, self._smoothing = problem, x, direction, smoothing
        self._start = predictions[0]
        self._change = predictions[1] - predictions[0]
        shares = problem.risk.shares
        self._weighted = self._change * (shares if self._change.ndim == 1 else shares[:, None])

    def probe(self, step: float, known: Evaluation | None = None) -> Probe:
        """The objective at one step."""
        problem, risk = self._problem, self._problem.risk
        if known is None:
            predictions = step * self._change
            predictions += self._start
            known = risk.evaluate(predictions, self._smoothing)
        x = self._x + step * self._direction
        slope = risk.rows.total(np.atleast_1d(np.vdot(known.slopes, self._weighted)))[0]
        slope += penalty_slope(problem, x, self._direction, leaving=step == 0)
        value = known.smoothed + penalty(problem, x)
        if not math.isfinite(value + slope):
            value = slope = math.inf
        return Probe(step, x, known, value, float(slope))

    def minimise(self, low: Probe, trial: Probe, flat: float, negligible: float = 0.0) -> Probe:
        """A point past ``low`` whose slope is within ``flat`` times that at ``low``.

        The search also ends once less than ``negligible`` can be gained.
        """
        first, high = low, None
        for _ in range(MOST_PROBES):
            if abs(trial.slope) <= -flat * first.slope and is_no_worse(trial.value, first.value):
                return trial
            low, high = (trial, high) if trial.slope < 0 else (low, trial)
            if high is None:
                # Under L1, a longer step would undo the zeros that the end has.
                if self._problem.l1 or trial.step >= LONGEST_STEP:
                    break
                trial = self.probe(trial.step * _extension(first, trial))
                continue
            width = high.step - low.step
            if width <= 0.1 * low.step or -low.slope * width <= negligible:
                break
            trial = self.probe(low.step + width * _fraction(low, high))
        return high if high is not None and high.value < low.value else low


def penalty_slope(problem: LinearProblem, x: Array, direction: Array, *, leaving: bool) -> float:
    """The penalty's derivative along ``direction``, on leaving ``x`` or on arriving there."""
    w, along = penalised(problem, x), penalised(problem, direction)
    slope = problem.l2 * (w @ along)
    if problem.l1:
        at_zero = np.abs(along) @ (w == 0)
        slope += problem.l1 * (np.sign(w) @ along + (at_zero if leaving else -at_zero))
    return float(slope)


def is_no_worse(value: float, before: float) -> bool:
    """Whether ``value`` is below ``before``, as far as rounding lets one tell."""
    return value <= before + 1e-13 * abs(before)


def _extension(first: Probe, last: Probe) -> float:
    gained = last.slope - first.slope
    return min(max(-first.slope / gained, 1.5), 10.0) if gained > 0 else 10.0


def _fraction(low: Probe, high: Probe) -> float:
    """Where in a bracket to look next: the minimum of the cubic that fits its ends."""
    width = high.step - low.step
    bend = low.slope + high.slope - 3 * (high.value - low.value) / width
    root = math.sqrt(max(bend * bend - low.slope * high.slope, 0))
    fraction = 1 - (high.slope + root - bend) / (high.slope - low.slope + 2 * root)
    return min(max(fraction, 0.05), 0.9) if math.isfinite(fraction) else 0.05
