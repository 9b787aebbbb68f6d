"""A whole problem as one object, as a file states it."""

from dataclasses import dataclass, field
from typing import Any

from elefant.core.checks import Array
from elefant.opt.qp import solve_qp
from elefant.opt.result import QPResult


@dataclass(eq=False)
class QuadraticProgram:
    """½ xᵀHx + cᵀx + constant, to minimise or maximise within the bounds. H is None in an LP."""

    H: Any = field(repr=False)
    c: Array = field(repr=False)
    A: Any = field(repr=False)
    row_lower: Array = field(repr=False)
    row_upper: Array = field(repr=False)
    lower: Array = field(repr=False)
    upper: Array = field(repr=False)
    constant: float = 0.0
    maximize: bool = False
    name: str = ""
    row_names: list[str] = field(default_factory=list, repr=False)
    column_names: list[str] = field(default_factory=list, repr=False)

    def solve(self, **settings: Any) -> QPResult:
        """Solve with the settings of ``QPSolver.solve``.

        The objective and the multipliers are those of the problem as stated, so when maximising,
        Hx + c + Aᵀy + z = 0 still holds and a multiplier is negative at an upper bound.
        """
        sign = -1.0 if self.maximize else 1.0
        result = solve_qp(
            -self.H if self.maximize and self.H is not None else self.H,
            sign * self.c,
            A=self.A,
            row_lower=self.row_lower,
            row_upper=self.row_upper,
            lower=self.lower,
            upper=self.upper,
            constant=sign * self.constant,
            **settings,
        )
        result.objective *= sign
        signed: list[Any] = [result.y, result.z, result.details["history"]["objective"]]
        for values in signed:
            values *= sign
        return result
