"""Solves the one-against-one problems of small classes many at a time.

Stating a problem and calling a solver takes longer than the pair steps for a few hundred rows do.
So neighbouring classes form bands, the kernel values between two bands are computed once, and one
call of C solves every pair that lies across them.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.threads import parallel_map
from elefant.svm.hessian import worth_caching
from elefant.svm.native import native
from elefant.svm.starts import Earlier, clipped
from elefant.svm.training import Training

# Classes join a band until it has this many rows.
BAND_ROWS = 400
# The largest small class. Decomposition takes over sooner where it saves most kernel values.
MOST_ROWS = 1300
MOST_COSTLY_ROWS = 700
# Pair steps for each variable, after which a pair is left to the full solver.
PATIENCE = 60


class PairDuals(NamedTuple):
    """The duals of all pairs, with rows in the order of their classes.

    In a pair, a variable of the first class lies in [0, limit] and has the linear term -reward;
    one of the second has both with the opposite sign.

    Attributes
    ----------
    table
        A feasible point, laid out like ``dual_coef_``. The solutions are written here.
    grouped
        Whether each class keeps its own sum, instead of the pair as a whole.
    """

    limits: Array
    reward: float
    table: Array
    grouped: bool


class Outcomes(NamedTuple):
    """For each pair, what a ``Result`` would hold. ``gap`` is NaN if the pair was not tried."""

    iterations: Array
    gap: Array
    objective: Array
    first_multiplier: Array
    second_multiplier: Array


class _Band(NamedTuple):
    kernel: BoundKernel
    values: Array
    structure: Any


def small_bands(training: Training, sizes: list[int]) -> list[slice]:
    """Runs of small classes, as many as the cache holds; none if the fit's settings forbid it."""
    kernel = training.bound
    if len(sizes) == 2 or not training.is_guided:
        return []
    most = MOST_COSTLY_ROWS if worth_caching(kernel) or kernel.linear_expansion else MOST_ROWS
    bands: list[slice] = []
    rows, room = BAND_ROWS, training.cache_bytes // 8
    for number, size in enumerate(sizes):
        room -= size * max(size, BAND_ROWS) * (size <= most)
        if size > most or room < 0:
            rows = BAND_ROWS
        elif rows + size > BAND_ROWS:
            bands.append(slice(number, number + 1))
            rows = size
        else:
            bands[-1] = slice(bands[-1].start, number + 1)
            rows += size
    return bands


def solve_small_pairs(
    training: Training, members: list[Array], bands: list[slice], duals: PairDuals
) -> Outcomes:
    """Take pair steps on every pair of classes in these bands."""
    sizes, width = tuple(len(rows) for rows in members), float(duals.limits.sum())
    if training.solutions is None:
        return _solve(training, members, bands, duals)
    if sizes in training.solutions:
        _start_near(training.solutions[sizes].scaled(width, duals.table), sizes, duals)
    outcomes = _solve(training, members, bands, duals)
    linear = -duals.reward * abs(duals.table).sum()
    training.solutions[sizes] = Earlier(duals.table, width, np.nansum(outcomes.objective), linear)
    return outcomes


def _start_near(near: Array, sizes: tuple[int, ...], duals: PairDuals) -> None:
    """Start from ``near``, unless its sums are not the problems' own."""
    near = np.sign(near) * clipped(abs(near), np.zeros(1), duals.limits)
    excess = np.add.reduceat(near - duals.table, np.cumsum([0, *sizes[:-1]]), axis=1)
    if not duals.grouped:
        first, second = np.triu_indices(len(sizes), 1)
        excess = excess[second - 1, first] + excess[first, second]
    if abs(excess).max() <= 1e-11 * abs(near).max():
        duals.table[:] = near


def _solve(
    training: Training, members: list[Array], bands: list[slice], duals: PairDuals
) -> Outcomes:
    kernel, sizes = training.bound, [len(rows) for rows in members]
    outcomes = np.full((len(sizes) * (len(sizes) - 1) // 2, native.lib.OUTCOMES), np.nan)
    arrays = {
        "starts": np.array([0, *itertools.accumulate(sizes)], np.int64),
        "limits": duals.limits.reshape(sum(sizes)),
        "table": duals.table.reshape(len(sizes) - 1, sum(sizes)),
        "outcomes": outcomes,
    }
    fields = {name: native.pointer(array) for name, array in arrays.items()}
    settings = (len(sizes), sum(sizes), duals.reward, duals.grouped, training.tol, PATIENCE)
    names = ("classes", "rows", "reward", "grouped", "tolerance", "patience")
    structure = native.ffi.new("PairDuals *", fields | dict(zip(names, settings, strict=True)))

    def prepare(classes: slice) -> _Band:
        rows = kernel.take(np.concatenate(members[classes]))
        values = np.empty((sum(sizes[classes]),) * 2)
        rows.against(rows, values)
        extent = (classes.start, classes.stop, len(values), native.pointer(values))
        return _Band(rows, values, native.ffi.new("Band *", extent))

    def solve(both: tuple[_Band, _Band]) -> None:
        first, second = both
        cross = first.values
        if second is not first:
            cross = np.empty((len(first.values), len(second.values)))
            first.kernel.against(second.kernel, cross)
        most = sum(max(sizes[band.structure.begin : band.structure.end]) for band in both)
        scratch = np.empty(most, np.int64), np.empty(most * (most + native.lib.ROW_SLACK + 7))
        native.call(
            "solve_small_pairs", structure, first.structure, second.structure, cross, *scratch
        )

    prepared = parallel_map(prepare, bands)
    parallel_map(solve, list(itertools.combinations_with_replacement(prepared, 2)))
    training.report(int(np.nansum(outcomes[:, 0])))
    return Outcomes(*outcomes.T)
