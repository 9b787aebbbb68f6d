"""The cutting planes, and the inner problem of a bundle method.

That is to minimise the highest plane, plus the penalty, plus ½Σⱼ pullⱼ·(xⱼ - centreⱼ)². Its dual
is over the simplex of mixtures of planes: a quadratic, or with L1 a piecewise one, in which case
Newton's method solves one quadratic after another.
"""

import numpy as np
from scipy.optimize import nnls

from elefant.bmrm.certificate import ROUNDING, penalised, plane_bound, shrink
from elefant.bmrm.native import native
from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.core.problems import RegularisedRisk

# A plane that has had no weight for this many iterations gives way to the next.
LONGEST_IDLE = 50
MOST_NEWTON_STEPS = 20


class Bundle:
    """At most ``capacity`` planes offset + slope·x below the risk, and their current mixture."""

    def __init__(self, problem: RegularisedRisk, capacity: int) -> None:
        size = len(problem.start)
        self.problem = problem
        self.count, self.capacity = 0, capacity
        self._slopes = allocate((capacity, size), np.float64, "the bundle", "lower max_planes")
        self._gram = allocate((capacity, capacity), np.float64, "the bundle", "lower max_planes")
        self._offsets, self._mixture, self._idle = np.zeros((3, capacity))
        self._l1, self._l2 = np.zeros((2, size))
        penalised(problem, self._l1)[:], penalised(problem, self._l2)[:] = problem.l1, problem.l2
        # The Gram matrix of the slopes is kept up to date for these weights on their entries.
        self._metric = np.zeros(size)

    def add(self, offset: float, slope: Array) -> None:
        """Add a plane, in the place of an idle one if there is no room."""
        slot = self._free_slot()
        self._place(slot, offset, slope)
        self._mixture[slot], self._idle[slot] = float(self.count == 1), 0

    def height(self, x: Array) -> float:
        """The highest plane at ``x``."""
        return float((self._offsets[: self.count] + self._slopes[: self.count] @ x).max())

    def minimise(self, centre: Array, pull: Array, tolerance: float) -> Array:
        """The inner problem's solution, starting from the last mixture."""
        count = self.count
        slopes, offsets, mixture = (
            self._slopes[:count],
            self._offsets[:count],
            self._mixture[:count],
        )
        softness = 1 / (self._l2 + pull)
        force = pull * centre - mixture @ slopes
        for _ in range(MOST_NEWTON_STEPS):
            x = softness * shrink(force, self._l1)
            heights = offsets + slopes @ x
            if not heights.max() - mixture @ heights > tolerance:
                break
            self._use_metric(softness * (np.abs(force) >= self._l1))
            change = self._solve_quadratic(-heights, tolerance / 2) - mixture
            if self.problem.l1:
                change *= self._best_step(force, change @ slopes, float(change @ offsets), softness)
            mixture += change
            mixture /= np.maximum(mixture, 0, out=mixture).sum()
            force = pull * centre - mixture @ slopes
        self._idle[:count] = np.where(mixture > 0, 0, self._idle[:count] + 1)
        return softness * shrink(force, self._l1)

    def lower_bound(self, x: Array, steepness: float) -> float:
        """The bound from the mixture, once other planes have cancelled its tilt along intercepts.

        ``steepness`` is the size of the slopes, beside which a tilt is only rounding.
        """
        slopes, mixture = self._slopes[: self.count], self._mixture[: self.count]
        free = slice(len(x) - self.problem.unpenalised, None)
        tilt = mixture @ slopes[:, free]
        if np.abs(tilt).max(initial=0) > ROUNDING * steepness:
            size = np.abs(tilt).max()
            try:
                mixture = mixture + size * nnls(slopes[:, free].T, -tilt / size)[0]
            except (RuntimeError, np.linalg.LinAlgError):
                return -np.inf
            mixture /= mixture.sum()
        slope = mixture @ slopes
        if not np.abs(slope[free]).max(initial=0) <= ROUNDING * steepness:
            return -np.inf
        offset = mixture @ self._offsets[: self.count] + slope[free] @ x[free]
        return plane_bound(self.problem, float(offset), penalised(self.problem, slope))

    def _free_slot(self) -> int:
        idlest = int(self._idle[: max(self.count, 1)].argmax())
        if self._idle[idlest] < LONGEST_IDLE and self.count < self.capacity:
            self.count += 1
            return self.count - 1
        if self._mixture[idlest] == 0:
            return idlest
        # Every plane is in use. The two lightest become one, which leaves the mixture as it is.
        pair = np.argsort(self._mixture)[:2]
        weight = self._mixture[pair].sum()
        shares = self._mixture[pair] / weight
        self._place(pair[1], shares @ self._offsets[pair], shares @ self._slopes[pair])
        self._mixture[pair[1]] = weight
        return int(pair[0])

    def _place(self, slot: int, offset: float, slope: Array) -> None:
        self._offsets[slot], self._slopes[slot] = offset, slope
        products = self._slopes[: self.count] @ (self._metric * slope)
        self._gram[slot, : self.count] = self._gram[: self.count, slot] = products

    def _use_metric(self, metric: Array) -> None:
        if not np.array_equal(metric, self._metric):
            self._metric = metric
            used = np.flatnonzero(metric)
            scaled = self._slopes[: self.count].take(used, axis=1)
            scaled *= np.sqrt(metric[used])
            self._gram[: self.count, : self.count] = scaled @ scaled.T

    def _solve_quadratic(self, gradient: Array, tolerance: float) -> Array:
        count = self.count
        mixture = self._mixture[:count].copy()
        workspace = (np.empty(count, np.int64), np.empty(count * (count + 3)))
        problem = (self._gram, len(self._gram), count, mixture, gradient)
        native.call("simplex_qp", *problem, tolerance, 20 + count, *workspace)
        # Planes that nearly coincide can let rounding throw a step off the simplex.
        return mixture if mixture.sum() > 0 else self._mixture[:count]

    def _best_step(self, force: Array, tilt: Array, rise: float, softness: Array) -> float:
        """The step in [0, 1] at which the dual stops rising, by false position."""

        def derivative(step: float) -> float:
            return rise + float(tilt @ (softness * shrink(force - step * tilt, self._l1)))

        low, high, at_low, at_high = 0.0, 1.0, derivative(0), derivative(1)
        first = at_low
        while at_high < 0 < at_low and at_low > 0.1 * first and high - low > 1e-12:
            middle = low + (high - low) * min(max(at_low / (at_low - at_high), 0.1), 0.99)
            if (at_middle := derivative(middle)) >= 0:
                low, at_low = middle, at_middle
            else:
                high, at_high = middle, at_middle
        return high if at_high >= -1e-9 * first else low
