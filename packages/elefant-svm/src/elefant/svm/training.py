"""One fit's kernel and solver, and the choice of where each of its problems starts."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from elefant.core import BoundKernel, Kernel, Result, Solver, Status
from elefant.core.checks import Array
from elefant.core.kernel import overflow
from elefant.core.problems import KernelQP
from elefant.kernels import LowRankFactor, pivoted_cholesky
from elefant.svm import starts
from elefant.svm.features import BoundFeatures, explicit_features
from elefant.svm.proximal_newton import newton_start
from elefant.svm.smo import SMO

# Landmarks are drawn from this many rows for each, which serve as well as all.
ROWS_PER_LANDMARK = 40
# The most features for which a Newton start pays.
MOST_NEWTON_FEATURES = 1500
# It is taken at once from this many variables, and this many for each feature.
NEWTON_SIZE = 1500
NEWTON_SIZE_PER_FEATURE = 25
# What a Newton start costs besides the cube of the rank, where a pair step costs 1 a variable.
NEWTON_WORK = 10**7
# Pair steps for each variable after which a problem counts as ill-conditioned.
PATIENCE = 300


@dataclass
class Training:
    """``bound`` is what the problems use: the kernel itself, or its reduced-rank form.

    Attributes
    ----------
    expanded
        The kernel of the fitted expansion; see ``Kernel.centred``.
    solutions
        The last solution of each numbered problem, if fits are to start warm.
    """

    kernel: Kernel
    expanded: Kernel
    bound: BoundKernel
    solver: Solver
    tol: float
    max_iter: int | None
    cache_bytes: int
    report: Callable[..., None]
    solutions: dict[Hashable, starts.Earlier] | None
    reduction: tuple[LowRankFactor, Array] | None = field(default=None, init=False)

    @property
    def is_guided(self) -> bool:
        """Whether the fit may choose how pair steps are taken, and where they start."""
        return type(self.solver) is SMO and self.max_iter is None

    def reduce_rank(self, rank: int, random: np.random.Generator) -> None:
        """Replace the kernel by its projection on ``rank`` landmarks (the Nyström method)."""
        count = len(self.bound)
        sample = np.sort(random.permutation(count)[: ROWS_PER_LANDMARK * rank])
        factor = pivoted_cholesky(self.bound.take(sample), rank, tol=1e-12, random_state=random)
        matrix = factor.extend(self.bound, np.float32 if self.tol >= 1e-5 else np.float64)
        self.reduction = (factor, sample[factor.pivots])
        self.bound = BoundFeatures(self.expanded, matrix)

    def landmark_coefficients(self, rows: Iterable[Array], coefficients: Iterable[Array]) -> Array:
        """Expansions over some rows each, as a row of coefficients over the landmarks for each."""
        assert self.reduction is not None and isinstance(self.bound, BoundFeatures)
        weights = list(map(BoundFeatures.combine, map(self.bound.take, rows), coefficients))
        return np.ascontiguousarray(self.reduction[0].coefficients(np.transpose(weights)).T)

    def solve(self, problem: KernelQP, number: int = 0, share: float = 1.0) -> Result:
        """Solve a dual with these settings, and the given share of the cache.

        The problem's own ``tol`` is a factor on that of the fit.
        """
        problem = replace(
            problem,
            tol=self.tol * problem.tol,
            max_iter=self.max_iter,
            cache_bytes=int(share * self.cache_bytes),
            report=self.report,
        )
        if self.solutions is None:
            return self._solve_from_start(problem)
        earlier, width = self.solutions.get(number), float((problem.upper - problem.lower).sum())
        if earlier is not None and len(earlier.x) == len(problem.start):
            near = earlier.scaled(width, problem.start)
            problem = replace(problem, start=starts.repaired(problem, near))
        result = self._solve_from_start(problem)
        linear = float(np.einsum("i,i", problem.linear, result.x))
        self.solutions[number] = starts.Earlier(result.x, width, result.objective, linear)
        return result

    def _solve_from_start(self, problem: KernelQP) -> Result:
        result = self._solve_guided(problem) if self.is_guided else self.solver.solve(problem)
        if result.status == Status.DIVERGED:
            raise overflow(self.kernel)
        return result

    def _solve_guided(self, problem: KernelQP) -> Result:
        """Pair steps, from a Newton start wherever the kernel's low rank would make them crawl."""
        count, spent = len(problem.start), 0
        features = explicit_features(problem.kernel, MOST_NEWTON_FEATURES)
        if features is None or count < max(NEWTON_SIZE, NEWTON_SIZE_PER_FEATURE * features.rank):
            steps = PATIENCE * count
            if features is not None:
                steps = min(steps, (NEWTON_WORK + features.rank**3) // count)
            result = self.solver.solve(replace(problem, max_iter=steps))
            if result.status in {Status.OPTIMAL, Status.DIVERGED}:
                return result
            problem, spent = replace(problem, start=result.x), result.iterations
            features = features or _factorised(problem.kernel)
        if features is not None:
            problem = replace(problem, start=newton_start(problem, features))
        result = self.solver.solve(problem)
        return replace(result, iterations=spent + result.iterations)


def _factorised(kernel: BoundKernel) -> BoundFeatures | None:
    """Features that give a kernel to within rounding, if few enough do."""
    try:
        factor = pivoted_cholesky(kernel.take(slice(None)), MOST_NEWTON_FEATURES, tol=1e-14)
    except (ValueError, MemoryError):
        return None
    return BoundFeatures(kernel.kernel, factor.factor) if factor.converged else None
