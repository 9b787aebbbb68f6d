"""The solver protocol, and the result that every solver returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar

from elefant.core.catalogue import PluginError, registry
from elefant.core.checks import Array
from elefant.core.component import Component, resolve


class Status(StrEnum):
    """Why a solver stopped. Each equals its string."""

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    NOT_CONVEX = "not-convex"
    ITERATION_LIMIT = "iteration-limit"
    TIME_LIMIT = "time-limit"
    STALLED = "stalled"
    DIVERGED = "diverged"


@dataclass(repr=False, eq=False)
class Result(Component):
    """Where a solver stopped, and why.

    Attributes
    ----------
    x, objective
        The last point, and its value.
    status
        One of ``Status``. ``"optimal"`` means that the tolerance was met.
    y
        The multipliers of the constraints, if the problem has any.
    gap
        What was compared with the tolerance; each problem says what that is.
    details
        Whatever else the solver reports.
    """

    x: Array
    objective: float
    status: str
    iterations: int
    y: Array | None = None
    gap: float | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.status = str(self.status)

    @property
    def converged(self) -> bool:
        """Whether the tolerance was met."""
        return self.status == Status.OPTIMAL


class Solver(Component, ABC):
    """An algorithm for one kind of problem, which its attribute ``problem`` names.

    The kinds are the classes in ``elefant.core.problems``. A problem carries its own tolerance
    and iteration limit, so that they mean the same whichever solver runs.
    """

    problem: ClassVar[type | tuple[type, ...]]

    @abstractmethod
    def solve(self, problem: Any) -> Result:
        """Solve, or stop in bounded time with a status that says why."""


def resolve_solver(given: object, problem: type) -> Solver:
    """The solver for a name or object, if it takes ``problem``; the error lists those that do."""
    solver: Solver = resolve("solver", given, Solver)
    if not issubclass(problem, solver.problem):
        fitting = ", ".join(name for name in registry.names("solver") if _takes(name, problem))
        raise ValueError(
            f"solver={given!r} does not solve a {problem.__name__}; these do: {fitting or 'none'}"
        )
    return solver


def _takes(name: str, problem: type) -> bool:
    try:
        return issubclass(problem, getattr(registry.get("solver", name), "problem", ()))
    except PluginError:
        return False
