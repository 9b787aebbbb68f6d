"""Feasible starting points for kernel QPs."""

from typing import NamedTuple

import numpy as np

from elefant.core.checks import Array
from elefant.core.problems import KernelQP

GOLDEN = 0.6180339887498949


class Earlier(NamedTuple):
    """A solution, its bounds' total width, and the multiple of it that is best without bounds."""

    x: Array
    width: float
    best_multiple: float


def filled(limits: Array, total: float) -> Array:
    """Values from 0 to their limits that add up to ``total``, with at most one in between.

    The full ones are spread evenly, as data are often sorted.
    """
    order = np.argsort(np.arange(len(limits)) * GOLDEN % 1)
    before = np.cumsum(limits[order]) - limits[order]
    x = np.empty(len(limits))
    x[order] = np.clip(total - before, 0, limits[order])
    return x


def remember(problem: KernelQP, x: Array, objective: float) -> Earlier:
    """What ``warm`` needs of a solution."""
    linear = float(np.einsum("i,i", problem.linear, x))
    quadratic = 2 * (objective - linear)
    multiple = -linear / quadratic if quadratic > 0 else np.inf
    return Earlier(x, float((problem.upper - problem.lower).sum()), multiple)


def warm(problem: KernelQP, earlier: Earlier) -> Array:
    """A start from the solution of a like problem, such as one with another C."""
    growth = (problem.upper - problem.lower).sum() / earlier.width
    if not problem.start.any():
        growth = min(growth, max(earlier.best_multiple, 1))
    return repaired(problem, growth * earlier.x)


def repaired(problem: KernelQP, near: Array) -> Array:
    """A feasible point close to ``near``, which leaves bounds only if it must."""
    lower, upper = problem.lower, problem.upper
    x = np.clip(near, lower, upper)
    # A variable within rounding of a bound would count as free.
    hair = 1e-13 * (upper - lower)
    x = np.where(x <= lower + hair, lower, np.where(x >= upper - hair, upper, x))
    groups = np.zeros(len(x), int) if problem.groups is None else problem.groups
    for group in range(int(groups.max()) + 1):
        members = np.flatnonzero(groups == group)
        free = members[(x[members] > lower[members]) & (x[members] < upper[members])]
        for movable in (free, members):
            lacking = (problem.start[members] - x[members]).sum()
            if abs(lacking) <= 1e-15 * abs(x[members]).sum():
                break
            room = upper[movable] - x[movable] if lacking > 0 else x[movable] - lower[movable]
            plenty = movable is free and room.sum() > abs(lacking)
            moves = room * (abs(lacking) / room.sum()) if plenty else filled(room, abs(lacking))
            x[movable] = np.clip(
                x[movable] + np.sign(lacking) * moves, lower[movable], upper[movable]
            )
    return np.asarray(x)
