"""A start close to the solution of a kernel QP whose kernel is ZZᵀ with few columns.

Pair steps crawl on such problems, which are flat in most directions. Instead, each stage solves
the QP with the term ‖x - x₀‖²/(2σ) added, by Newton's method on its dual in the weights w = Zᵀx
and the multipliers b. There x = clip(x₀ - σ·(Zw + linear + b)), and only the variables that this
leaves unclipped enter the Hessian. Then x₀ moves to x, and σ grows. This is the semismooth Newton
augmented Lagrangian method of Li, Sun and Toh.
"""

import numpy as np

from elefant.core.checks import Array
from elefant.core.problems import KernelQP
from elefant.core.threads import checkpoint, single_threaded_blas
from elefant.svm.features import BoundFeatures
from elefant.svm.native import native
from elefant.svm.starts import repaired

GROWTH = 5.0
MOST_STAGES = 24
MOST_STEPS = 60
# An early stage need not be solved well: this share of its own movement is close enough.
STAGE_ACCURACY = 0.05
# Beyond this many unclipped variables for each feature, a sample of them gives the Hessian.
SAMPLED = 60


def newton_start(problem: KernelQP, features: BoundFeatures) -> Array:
    """A feasible point that usually meets the problem's tolerance already."""
    dual = _Dual(problem, features if problem.rows is None else features.take(problem.rows))
    with single_threaded_blas():
        for _ in range(MOST_STAGES):
            if dual.solve_stage() <= problem.tol / 4:
                break
            dual.next_stage()
    return repaired(problem, dual.x) if np.isfinite(dual.x).all() else problem.start


class _Dual:
    """``point`` is w followed by b, and ``slopes`` is Zw + linear + b."""

    def __init__(self, problem: KernelQP, features: BoundFeatures) -> None:
        self.problem, self.features = problem, features
        self.groups = np.zeros(len(features), int) if problem.groups is None else problem.groups
        self.sums = np.bincount(self.groups, problem.start)
        self.point = np.zeros(features.rank + len(self.sums))
        self.slopes = problem.linear.astype(np.float64)
        self.bounds = np.array([problem.lower, problem.upper], np.float64).reshape(2, len(features))
        self.centre = self.unclipped = self.x = np.clip(0.0, *self.bounds)
        self.combined = features.combine(self.x)
        sample = features.take(slice(None, None, len(features) // 1000 + 1))
        diagonal = float(sample.diag().mean()) or 1.0
        width = float(np.mean(problem.upper - problem.lower))
        self.sigma = 0.5 * width / (float(np.mean(abs(problem.linear))) or width * diagonal)

    def solve_stage(self) -> float:
        """Newton steps at this σ. Returns how far x then is from the optimality conditions."""
        for _ in range(MOST_STEPS):
            checkpoint()
            gradient = self._move_x()
            direction = -_solved(self._hessian(), gradient)
            rank = self.features.rank
            changes = self.features.times(direction[:rank]) + direction[rank:][self.groups]
            step = self._line_search(direction, changes)
            self.point += step * direction
            self.slopes += step * changes
            violation = float(abs(self.x - self.centre).max()) / self.sigma
            movement = max(step, 1.0) * float(abs(changes).max())
            last = violation <= self.problem.tol / 4
            if step == 0 or movement <= (
                1e-9 * self.problem.tol if last else STAGE_ACCURACY * violation
            ):
                break
        self._move_x()
        return float(abs(self.x - self.centre).max()) / self.sigma

    def next_stage(self) -> None:
        self.centre = self.x
        self.sigma *= GROWTH

    def _move_x(self) -> Array:
        """Bring x up to date with the slopes, and return the dual's gradient."""
        self.unclipped = self.centre - self.sigma * self.slopes
        x = np.minimum(np.maximum(self.unclipped, self.bounds[0]), self.bounds[1])
        moved = np.flatnonzero(x != self.x)
        self.combined += self.features.take(moved).combine(x[moved] - self.x[moved])
        self.x = x
        weights = self.point[: self.features.rank]
        return np.concatenate([weights - self.combined, self.sums - np.bincount(self.groups, x)])

    def _hessian(self) -> Array:
        rank = self.features.rank
        free = np.flatnonzero((self.x > self.problem.lower) & (self.x < self.problem.upper))
        stride = len(free) // (SAMPLED * rank + 4000) + 1
        rows, groups = self.features.take(free[::stride]), self.groups[free[::stride]]
        hessian = np.zeros((len(self.point), len(self.point)))
        hessian[:rank, :rank] = rows.gram()
        for group in range(len(self.sums)):
            hessian[rank + group, :rank] = hessian[:rank, rank + group] = rows.combine(
                groups == group
            )
            # A group with no free variable still needs a finite step.
            hessian[rank + group, rank + group] = np.count_nonzero(groups == group) + 1e-6
        hessian *= stride * self.sigma
        diagonal = np.einsum("ii->i", hessian)
        diagonal *= 1 + 1e-13
        diagonal[:rank] += 1
        return hessian

    def _line_search(self, direction: Array, changes: Array) -> float:
        """The exact minimum along a direction, where the dual is piecewise quadratic."""
        rank = self.features.rank
        slope = self.point[:rank] @ direction[:rank] + self.sums @ direction[rank:]
        slope -= np.einsum("i,i", self.x, changes)
        if not slope < 0:
            return 0.0
        arrays = [native.pointer(a) for a in (changes, self.unclipped, self.x, *self.bounds)]
        line = (len(changes), self.sigma, slope, direction[:rank] @ direction[:rank], *arrays)
        return float(native.lib.line_minimum([line]))


def _solved(hessian: Array, gradient: Array) -> Array:
    """By Cholesky's method, unless rounding has left the Hessian indefinite."""
    from scipy.linalg.lapack import dposv

    _, solution, failed = dposv(hessian.T, gradient, lower=True)
    return np.asarray(np.linalg.solve(hessian, gradient) if failed else solution)
