"""One run of L-BFGS up the log marginal likelihood, with each inference started from the last."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.core.problems import SmoothFunction
from elefant.gp import blas
from elefant.gp.inference.base import Inference
from elefant.gp.problem import Problem, Slopes
from elefant.gp.selection.hyperprior import Hyperprior
from elefant.gp.selection.space import Space
from elefant.gp.triangles import NotPositiveDefiniteError
from elefant.opt import LBFGS

# The search also ends when an iteration gains less than tol times this, in nats a row.
GAIN = 2e-6
# Inducing points go on gaining a little for thousands of iterations.
INDUCING_GAIN = 2e-3
# It ends too when so many iterations gain less than tol times this times the squared number of
# hyperparameters. The widths of useless features would creep towards 0 for a hundred more.
CRAWL, CRAWL_GAIN = 5, 0.025
# All further iterations are not expected to gain more than this multiple of what those did.
OUTLOOK = 5.0
# A line search that comes this close to the best point is lost in rounding or jitter.
SHORTEST_STEP = 1e-6


@dataclass
class Summit:
    """The best point of a search.

    ``history`` is the value after each iteration, and ``tied`` marks what moved as one.
    """

    problem: Problem
    value: float
    state: Any = None
    status: str = Status.OPTIMAL
    history: list[float] = field(default_factory=list)
    tied: Array | None = None

    @property
    def converged(self) -> bool:
        """A search stalls where rounding or jitter hides any further gain, which is no failure."""
        return self.status != Status.ITERATION_LIMIT


class Coordinates:
    """What L-BFGS sees: the free entries, from their start, in units of similar curvature.

    The entries that ``tied`` marks move as one.
    """

    def __init__(
        self, space: Space, problem: Problem, tied: Array | None, *, by_curvature: bool = True
    ) -> None:
        self.space, self.problem = space, problem
        self.start = space.pack(problem)
        self.entries = np.flatnonzero(space.free)
        labels = self.entries if tied is None else np.where(tied[self.entries], -1, self.entries)
        distinct, self.groups = np.unique(labels, return_inverse=True)
        self.count = len(distinct)
        units = np.ones(len(self.start))
        if by_curvature:
            units[space.named("likelihood__noise")] = min(np.sqrt(50 / problem.count), 1)
        variance = problem.kernel.diag(problem.sample(slice(200))).mean()
        units[space.named("mean")] = np.sqrt(variance) or 1
        self.units = units[self.entries]
        self.point_units, self.floor = np.zeros(0), -np.inf
        if problem.moves_inducing:
            sample = problem.sample(slice(0, None, -(-problem.count // 2000)))
            spread = sample.std(axis=0, dtype=np.float64)
            self.point_units = np.tile(spread, len(problem.inducing))
            self.floor = _least_coordinate(problem)
        self.size = self.count + len(self.point_units)

    def limits(self) -> tuple[Array, Array]:
        """The lower and the upper bounds."""
        lower, upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        ends = (np.maximum, lower, self.space.lower), (np.minimum, upper, self.space.upper)
        for tighten, bound, given in ends:
            tighten.at(bound, self.groups, (given - self.start)[self.entries] / self.units)
        if self.floor == 0:
            lower[self.count :] = -self.problem.inducing.ravel() / (self.point_units + 1e-30)
        return np.minimum(lower, 0), np.maximum(upper, 0)

    def vector(self, x: Array) -> Array:
        """The hyperparameters at a point."""
        vector = self.start.copy()
        vector[self.entries] += self.units * x[self.groups]
        return vector

    def at(self, x: Array) -> Problem:
        """The problem at a point."""
        problem = self.space.unpack(self.problem, self.vector(x))
        if not problem.moves_inducing:
            return problem
        moves = (self.point_units * x[self.count :]).reshape(problem.inducing.shape)
        return replace(problem, inducing=np.maximum(problem.inducing + moves, self.floor))

    def gradient(self, slopes: Slopes, pull: Array | float = 0.0) -> Array:
        """The gradient at a point, from that by the hyperparameters and a prior's ``pull``."""
        by_entry = (self.space.pack_slopes(slopes) + pull)[self.entries] * self.units
        by_point = 0.0 if slopes.inducing is None else slopes.inducing.ravel()
        by_group = np.bincount(self.groups, by_entry, self.count)
        return np.concatenate([by_group, self.point_units * by_point])


def _least_coordinate(problem: Problem) -> float:
    """0 for a kernel, such as one on histograms, that refuses negative values."""
    try:
        problem.kernel.bind(-np.ones_like(problem.inducing[:1]))
    except ValueError:
        return 0.0
    return -np.inf


class _Ended(Exception):
    """Ends a search early, with a status."""


@dataclass
class Ascent:
    """The settings of a search. Its values include the logarithm of the ``prior``."""

    inference: Inference
    space: Space
    prior: Hyperprior
    tol: float
    max_iter: int
    line_search: str
    report: Callable[..., None]

    def visit(self, problem: Problem, state: Any = None) -> Summit:
        """The value at one point, or minus infinity where it has none."""
        try:
            with np.errstate(all="ignore"), blas.threads_for(problem.count):
                found = self.inference.infer(problem, state)
        except NotPositiveDefiniteError:
            return Summit(problem, -np.inf)
        value = found.log_marginal_likelihood + self.prior(self.space.pack(problem))[0]
        return Summit(problem, value if np.isfinite(value) else -np.inf, found.state)

    def climb(self, start: Summit, tied: Array | None = None, needed: float = -np.inf) -> Summit:
        """Go on from a point, within what its history leaves of ``max_iter``.

        It gives up once its pace would not take it to the value that is ``needed``.
        """
        coordinates = Coordinates(self.space, start.problem, tied)
        best, best_x = replace(start, value=-np.inf, history=[*start.history], tied=tied), None
        level: float | None = None

        def evaluate(x: Array) -> tuple[float, Array]:
            nonlocal best_x, level
            if best_x is not None and abs(x - best_x).max() < SHORTEST_STEP:
                raise _Ended(Status.STALLED)
            problem = coordinates.at(x)
            belief, pull = self.prior(coordinates.vector(x))
            try:
                with np.errstate(all="ignore"), blas.threads_for(problem.count):
                    found = self.inference.infer(problem, best.state)
                    gradient = coordinates.gradient(found.gradients(), pull)
            except NotPositiveDefiniteError:
                if level is None:
                    raise
                return np.inf, x
            value = found.log_marginal_likelihood + belief
            if value > best.value and np.isfinite(gradient).all():
                best.problem, best.value, best.state, best_x = problem, value, found.state, x
            # Measured from here, the value's size is the number of rows, whatever y's units are.
            level = value - problem.count if level is None else level
            return level - value, -gradient

        def record(steps: int, **figures: float) -> None:
            best.history.append(best.value)
            self.report(steps, log_marginal_likelihood=best.value)
            own = best.history[len(start.history) :]
            pace = own[-1] - own[-1 - CRAWL] if len(own) > CRAWL else np.inf
            crawls = pace < self.tol * coordinates.count**2 * CRAWL_GAIN
            if crawls or best.value + OUTLOOK * pace < needed:
                raise _Ended(Status.OPTIMAL)

        gain = INDUCING_GAIN if start.problem.moves_inducing else GAIN
        lower, upper = coordinates.limits()
        function = SmoothFunction(
            evaluate,
            np.zeros(coordinates.size),
            tol=self.tol,
            max_iter=max(self.max_iter - len(start.history), 0),
            lower=lower,
            upper=upper,
            relative_decrease=self.tol * gain,
            report=record,
        )
        try:
            best.status = LBFGS(self.line_search, memory=30).solve(function).status
        except _Ended as ending:
            best.status = ending.args[0]
        return best
