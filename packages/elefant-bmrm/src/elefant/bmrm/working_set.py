"""Under L1 most weights are zero, so a wide problem is solved as a series of narrow ones.

Each has the features now in use, and those whose gradient most exceeds the penalty. Its slopes are
feasible for the whole problem, and give that one's lower bound.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from elefant.bmrm.certificate import Bounds, dual_bound, penalty
from elefant.bmrm.risk import LinearProblem
from elefant.core import Result, Status
from elefant.core.checks import Array

LEAST_FEATURES = 150
# A narrow problem is solved to this part of the whole one's gap.
PRECISION = 0.01
MOST_IDLE_ROUNDS = 3


def is_wide(problem: LinearProblem) -> bool:
    """Whether narrow problems are likely to be quicker."""
    return problem.l1 > 0 and problem.risk.rows.width > 3 * LEAST_FEATURES


def solve_in_parts(
    problem: LinearProblem, bounds: Bounds, solve: Callable[[LinearProblem], Result]
) -> Result:
    """Solve ``problem`` by calling ``solve`` on some of its features at a time."""
    risk, x, slopes = problem.risk, problem.start, problem.slopes
    here, gradient = risk.sweep(x)
    bounds.offer(x, here.value)
    bounds.record(0)
    size, idle_rounds, status = LEAST_FEATURES, 0, None
    while status is None:
        features = _choose(problem, x, gradient, size)
        table = np.append(features, np.arange(risk.intercept) + risk.rows.width)
        narrow = dataclasses.replace(
            problem,
            risk=risk.take_features(features),
            start=x.reshape(-1, risk.columns)[table].ravel(),
            slopes=slopes,
            tol=problem.tol * max(PRECISION * bounds.gap / (bounds.allowed or 1), 0.5),
            max_iter=bounds.remaining(),
            verbose=False,
        )
        result = solve(narrow)
        risk.passes += narrow.risk.passes * narrow.risk.rows.size[1] / max(risk.rows.size[1], 1)
        x, slopes, gap = np.zeros(risk.size), result.y, bounds.gap
        assert slopes is not None
        x.reshape(-1, risk.columns)[table] = result.x.reshape(-1, risk.columns)
        bounds.offer(x, result.objective - penalty(narrow, result.x))
        lower, gradient = dual_bound(problem, slopes, x)
        bounds.raise_lower(lower)
        status = bounds.record(result.iterations)
        if bounds.gap > 0.9 * gap:
            size = 2 * len(features)
        idle_rounds = idle_rounds + 1 if bounds.gap >= gap and not result.converged else 0
        status = status or (Status.STALLED if idle_rounds >= MOST_IDLE_ROUNDS else None)
    return bounds.result(status, slopes)


def _choose(problem: LinearProblem, x: Array, gradient: Array, size: int) -> Array:
    risk = problem.risk
    used = risk.split(x)[0].any(axis=1)
    need = np.where(used, np.inf, np.abs(risk.split(gradient)[0]).max(axis=1))
    size = min(max(size, int(1.5 * used.sum())), len(need))
    # Features well short of the penalty would only make the problem wider.
    size = min(size, max(int((need > 0.8 * problem.l1).sum()), LEAST_FEATURES))
    return np.sort(np.argpartition(-need, size - 1)[:size])
