"""The inference protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from elefant.core import Component, Result, Status, checks
from elefant.core.checks import Array
from elefant.core.memory import fits_in_memory, require_memory
from elefant.core.problems import SmoothFunction
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.priors.base import Conditioned, Prior
from elefant.gp.priors.low_rank import full_prior, looks_low_rank
from elefant.gp.problem import Approximation, Problem, Slopes
from elefant.gp.triangles import SPARSE_ADVICE
from elefant.opt import LBFGS

# Within a hyperparameter search, an iteration stops at this multiple of its tolerance.
SEARCH_SLACK = 100.0


class Inference(Component, ABC):
    """A method that turns a ``Problem`` into an ``Approximation``.

    Attributes
    ----------
    sparse
        Whether it needs inducing points.
    """

    sparse: ClassVar[bool] = False

    @abstractmethod
    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        """Run the method. ``start`` is None, or the ``state`` of an earlier result."""

    def suits(self, likelihood: Likelihood) -> bool:
        """Whether the method can work with this likelihood."""
        return likelihood.task != "multiclass"

    def prior(self, problem: Problem) -> Prior:
        """The prior that the method conditions."""
        return full_prior(problem)

    def check_memory(self, problem: Problem) -> None:
        """For a dense method, raise ``MemoryError`` now rather than after a search on a sample."""
        size = 8 * self.square_arrays(problem) * len(problem) ** 2
        if fits_in_memory(size):
            return
        if not (self.uses_low_rank(problem) and looks_low_rank(problem.kernel.bind(problem.X))):
            require_memory(size, f"a dense Gaussian process on {len(problem)} rows", SPARSE_ADVICE)

    def square_arrays(self, problem: Problem) -> int:
        """How many n x n arrays the method holds at once."""
        if problem.likelihood.task == "multiclass":
            return len(problem.mean) + 6
        return 2 if problem.likelihood.log_concave else 10

    def uses_low_rank(self, problem: Problem) -> bool:
        """Whether it does without those if the kernel matrix has a low rank."""
        return problem.likelihood.task != "multiclass"

    def stand_in(self, problem: Problem) -> "Inference":
        """The method that searches first, and whose state this one can start from."""
        return self

    def pilot(self, likelihood: Likelihood) -> "Inference":
        """The method that finds starting hyperparameters on a small sample of the rows."""
        return self


class Limits(NamedTuple):
    """When an iteration stops."""

    tol: float
    max_iter: int


class Iterative(Inference, ABC):
    """A method with the arguments ``tol`` and ``max_iter``."""

    tol: float
    max_iter: int

    def limits(self, problem: Problem) -> Limits:
        """Those arguments, checked."""
        tol = checks.number("the inference method's tol", self.tol, above=0)
        limit = checks.integer("the inference method's max_iter", self.max_iter, at_least=1)
        return Limits(tol if problem.final else SEARCH_SLACK * tol, limit)


@dataclass(eq=False, repr=False)
class NewtonOrLBFGS(Iterative, ABC):
    """A method whose ``solver`` is ``"newton"``, or ``"lbfgs"`` with its ``line_search``."""

    solver: str = "newton"
    line_search: str = "more-thuente"
    tol: float = 1e-6
    max_iter: int = 2000

    @property
    def uses_newton(self) -> bool:
        """That choice, checked."""
        return bool(checks.choice("solver", self.solver, ["newton", "lbfgs"]) == "newton")


@dataclass(eq=False, repr=False)
class QuasiNewton(Iterative, ABC):
    """A method that always runs L-BFGS."""

    line_search: str = "more-thuente"
    tol: float = 1e-7
    max_iter: int = 2000


def run_lbfgs(
    evaluate: Callable[[Array], tuple[float, Array]], start: Array, line_search: str, limits: Limits
) -> Result:
    """Minimise. Stalling close to the tolerance is rounding error, and counts as meeting it."""
    function = SmoothFunction(evaluate, start, tol=limits.tol, max_iter=limits.max_iter)
    result = LBFGS(line_search=line_search).solve(function)
    if result.status == Status.STALLED and (result.gap or 0) <= max(1e-4, 10 * limits.tol):
        result.status = Status.OPTIMAL.value
    return result


def at_stationary_sites(
    conditioned: Conditioned, value: float, by_likelihood: Callable[[], Array], **details: Any
) -> Approximation:
    """The result of a method whose estimate is stationary in the sites, as all but Laplace's is.

    ``by_likelihood`` gives the gradient of this holder's rows by the likelihood's theta.
    """
    total = conditioned.prior.problem.total

    def gradients() -> Slopes:
        own, by_mean = total(by_likelihood()), total(np.sum(conditioned.solution.weights, axis=0))
        by_kernel, by_inducing = conditioned.gradients()
        return Slopes(by_kernel, own, by_mean, by_inducing)

    details.setdefault("state", conditioned.sites)
    details.setdefault("jitter", conditioned.prior.jitter)
    return Approximation(float(value), gradients, conditioned.posterior, **details)
