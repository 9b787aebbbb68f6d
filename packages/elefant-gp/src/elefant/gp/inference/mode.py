"""The mode of a posterior: maximise ℓ(g) - ½ gᵀK⁻¹g by Newton's method.

Points are carried as the pair a and g = K·a, so K is never inverted. A step is solved by conjugate
gradients with K as the preconditioner, one product with K an iteration, or if those run out by a
factorisation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.gp import blas
from elefant.gp.inference.base import Limits
from elefant.gp.priors.base import Conditioned, Prior, Sites, Solution
from elefant.gp.triangles import NotPositiveDefiniteError

ROUNDING = 1e-13
MOST_HALVINGS = 40
LOOK_BACK = 4


class Local(NamedTuple):
    """ℓ at a point, its gradient, and the product with minus its Hessian."""

    value: float
    gradient: Array
    curvature: Callable[[Array], Array]


class Mode(NamedTuple):
    """Where the iteration stopped. ``history`` is the objective after each step."""

    weights: Array
    offsets: Array
    status: str
    history: Array


def by_kernel(multiply: Callable[[Array], Array]) -> Callable[[Array], Solution]:
    """The preconditioner K, from the product with it."""
    return lambda residual: Solution(residual, multiply(residual))


@dataclass
class Newton:
    """Newton's method on ``local``.

    Attributes
    ----------
    precondition
        From r, a pair a and g = K·a with g near (K⁻¹ + W)⁻¹r.
    direct
        ``direct(g, r)`` solves for a step once ``budget`` iterations have not.
    """

    precondition: Callable[[Array], Solution]
    local: Callable[[Array], Local]
    budget: int
    direct: Callable[[Array, Array], Solution] | None = None
    report: Callable[..., None] | None = None

    def find(self, prior: Prior, limits: Limits, start: Mode | None = None) -> Mode:
        """Iterate from 0, or from the mode for a nearby K if that is better."""
        zeros = np.zeros((len(prior.problem), *np.shape(prior.problem.mean)))
        starts = [(zeros, zeros), *([] if start is None else [self._carry_over(prior, start)])]
        return self.resume(*max(starts, key=lambda pair: self._objective(*pair)[0]), limits)

    def resume(self, weights: Array, offsets: Array, limits: Limits) -> Mode:
        """Iterate from a and g = K·a."""
        value, local = self._objective(weights, offsets)
        history, status, decrement = [], Status.ITERATION_LIMIT, math.inf
        for _ in range(limits.max_iter):
            residual = local.gradient - weights
            accuracy = min(0.1, max(math.sqrt(decrement) / 10, 1e-3))
            step = self.solve(offsets, local, residual, accuracy)
            decrement = abs(blas.dot(residual, step.offsets))
            for length in 0.5 ** np.arange(MOST_HALVINGS):
                trial = weights + length * step.weights, offsets + length * step.offsets
                there = self._objective(*trial)
                if there[0] - value >= 1e-4 * length * decrement - ROUNDING * abs(value):
                    (weights, offsets), (value, local) = trial, there
                    break
            history.append(value)
            if self.report:
                self.report(1, objective=-value)
            # The step after a small one would be far smaller still.
            if decrement <= limits.tol / 100 or length < 1e-9:
                status = Status.OPTIMAL if decrement <= max(limits.tol, 1e-6) else Status.STALLED
                break
        return Mode(weights, offsets, status, np.array(history))

    def solve(self, offsets: Array, local: Local, residual: Array, accuracy: float) -> Solution:
        """The a and g = K·a with a + W·g = residual."""
        if self.budget:
            step, solved = self._conjugate_gradients(local.curvature, residual, accuracy)
            if solved or self.direct is None:
                return step
            self.budget = 0
        assert self.direct is not None
        return self.direct(offsets, residual)

    def _objective(self, weights: Array, offsets: Array) -> tuple[float, Local]:
        local = self.local(offsets)
        return local.value - blas.dot(weights, offsets) / 2, local

    def _carry_over(self, prior: Prior, old: Mode) -> tuple[Array, Array]:
        """A Newton step under this K, with ℓ expanded at the old mode."""
        local, offsets = self.local(old.offsets), prior.multiply(old.weights)
        residual = local.gradient - local.curvature(offsets - old.offsets) - old.weights
        step = self.solve(old.offsets, local, residual, 1e-2)
        return old.weights + step.weights, offsets + step.offsets

    def _conjugate_gradients(
        self, curvature: Callable[[Array], Array], residual: Array, accuracy: float
    ) -> tuple[Solution, bool]:
        weights, offsets = np.zeros_like(residual), np.zeros_like(residual)
        search, image, _ = self.precondition(residual)
        square, gains = blas.dot(residual, image), list[float]()
        for count in range(self.budget):
            # Each estimates what is left to gain: the first often far too high, the second as
            # Hestenes and Stiefel did.
            left = min(square, sum(gains[-LOOK_BACK:]) if count > LOOK_BACK else square)
            if left <= accuracy**2 * sum(gains):
                return Solution(weights, offsets), True
            pushed = search + curvature(image)
            bend = blas.dot(image, pushed)
            if not bend > 0:
                return Solution(weights, offsets) if count else Solution(search, image), False
            length = square / bend
            gains.append(length * square)
            weights += length * search
            offsets += length * image
            residual = residual - length * pushed
            rough, smoothed, _ = self.precondition(residual)
            previous, square = square, blas.dot(residual, smoothed)
            search = rough + square / previous * search
            image = smoothed + square / previous * image
        return Solution(weights, offsets), False


def single_mode(prior: Prior, limits: Limits, start: Mode | None = None) -> Mode:
    """The mode for a likelihood of one latent value a row."""
    problem = prior.problem

    def local(offsets: Array) -> Local:
        value, slope, bend, _ = problem.likelihood.derivatives(problem.y, problem.mean + offsets)
        return Local(value.sum(), slope, lambda direction: -bend * direction)

    def direct(offsets: Array, residual: Array) -> Solution:
        return condition_at(prior, offsets, lambda precision: Sites(precision, residual)).solution

    newton = Newton(by_kernel(prior.multiply), local, prior.products_per_factorisation, direct)
    return newton.find(prior, limits, start)


def condition_at(
    prior: Prior, offsets: Array, sites: Callable[[Array], Sites], *, variances: bool = False
) -> Conditioned:
    """Condition on the likelihood's curvature, or on its safe stand-in if that is improper."""
    problem, latent = prior.problem, prior.problem.mean + offsets
    try:
        precision = -problem.likelihood.derivatives(problem.y, latent)[2]
        return prior.condition(sites(precision), variances=variances)
    except NotPositiveDefiniteError:
        if problem.likelihood.log_concave:
            raise
        precision = problem.likelihood.safe_curvature(problem.y, latent)
        return prior.condition(sites(precision), variances=variances)


def starting_sites(prior: Prior) -> Sites:
    """Sites of no negative precision that touch the likelihood near the mode."""
    problem = prior.problem
    offsets = single_mode(prior, Limits(1.0, 30)).offsets
    latent = problem.mean + offsets
    slope = problem.likelihood.derivatives(problem.y, latent)[1]
    return Sites.touching(offsets, slope, problem.likelihood.safe_curvature(problem.y, latent))
