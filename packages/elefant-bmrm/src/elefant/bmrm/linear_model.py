"""States a linear model's problems, chooses their solver, and predicts."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from elefant.bmrm.automatic import FEW_ENTRIES, choose_solver, descend_or_switch
from elefant.bmrm.minimiser import RiskMinimiser
from elefant.bmrm.risk import LinearProblem, LinearRisk
from elefant.bmrm.rows import Rows
from elefant.core import Loss, Result, checks, registry
from elefant.core.checks import Array
from elefant.core.component import cached, name_of, resolve
from elefant.core.data import Data
from elefant.core.memory import require_memory
from elefant.core.ranks import Ranks
from elefant.core.solver import resolve_solver
from elefant.core.threads import parallel_map, single_threaded_blas, thread_count

# Every solver holds at least this many copies of the weights.
WORKING_COPIES = 8


@dataclass
class WarmStart:
    """What the last fit left for the next. It is not saved."""

    coefficients: Array | None = None
    loss: str = ""
    targets: list[Array] = field(default_factory=list)
    slopes: list[Array | None] = field(default_factory=list)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(RiskMinimiser):
    """A ``RiskMinimiser`` whose predictions are f = X·``coef_``ᵀ + ``intercept_``.

    Parameters
    ----------
    solver
        ``"auto"``, ``"quasi-newton"``, ``"dual-cd"``, ``"bmrm"``, or any other solver of a
        regularised risk.
    fit_intercept
        Whether to fit intercepts, which are never penalised.
    warm_start
        Whether to start from the last fit.

    Attributes
    ----------
    loss_, solver_
        The loss that was used, and the solver's name.
    n_passes_
        How often the solver read the data.
    """

    warm_start: bool = False

    wants_scaled_columns = True

    def search_space(self, X: object, y: object = None) -> dict[str, list[float]]:
        """Candidates for tuning on scaled columns, from the most regularised to the least."""
        return {"alpha": [10.0**-power for power in range(-1, 7)]}

    @cached
    def _warm(self) -> WarmStart:
        return WarmStart()

    def _begin(self, X: object, ranks: Ranks) -> Data:
        """Check the rows, and forget the last fit but for what a warm start needs."""
        warm = self._warm if self.warm_start and hasattr(self, "coef_") else WarmStart()
        if self.warm_start and hasattr(self, "coef_"):
            warm.coefficients = np.column_stack([np.atleast_2d(self.coef_), self.intercept_])
        if self.warm_start:
            warm.coefficients = ranks.first(warm.coefficients)
        data = self._begin_shard(X, ranks)
        vars(self._warm).update(vars(warm))
        return data

    def _resolve_loss(self, tasks: Collection[str]) -> Loss:
        loss: Loss = resolve("loss", self.loss, Loss)
        if loss.task is not None and loss.task not in tasks:
            own = [n for n in registry.names("loss") if _task_of(n) in tasks]
            raise ValueError(
                f"loss={self.loss!r} is a {loss.task} loss; {type(self).__name__} takes "
                + ", ".join(own)
            )
        return copy.deepcopy(loss)

    def _minimise(
        self, X: Data, loss: Loss, targets: list[Array], weights: Array, columns: int, ranks: Ranks
    ) -> tuple[Array, Array]:
        """Solve one problem for each of ``targets``. Returns the coefficients and intercepts."""
        intercept = bool(checks.choice("fit_intercept", self.fit_intercept, [True, False]))
        size = 8 * X.shape[1] * columns * (WORKING_COPIES + len(targets))
        require_memory(size, f"a model of {X.shape[1]} features", "hash or select the features")
        with single_threaded_blas():
            rows = Rows.centred(X, ranks) if intercept else Rows(X, None, ranks)
            risks = [LinearRisk(rows, loss, y, weights, columns, intercept) for y in targets]
            settings = self._settings(ranks)
            automatic = isinstance(self.solver, str) and self.solver == "auto"
            name = (
                choose_solver(risks[0], *(settings[key] for key in ("l2", "l1", "tol")))
                if automatic
                else self.solver
            )
            solver, hopeful = resolve_solver(name, LinearProblem), automatic and name == "dual-cd"

            def solve(number: int) -> Result:
                problem = self._problem(risks, number, settings)
                return descend_or_switch(problem) if hopeful else solver.solve(problem)

            # Each problem takes a thread if there are enough to go round, and otherwise all.
            numbers = range(len(risks))
            ample = ranks.size == 1 and rows.entries > FEW_ENTRIES and len(risks) >= thread_count()
            results = parallel_map(solve, numbers, only_if=ample)
            parts = [risk.split(result.x) for risk, result in zip(risks, results, strict=True)]
            coefficients = np.concatenate([part[0].T for part in parts])
            intercepts = np.concatenate([part[1] for part in parts]) - coefficients @ rows.centre
        if not all(np.isfinite(result.objective) for result in results):
            raise ValueError("the objective overflows: X or y is too large, so scale it down")
        self._record(results)
        switched = any(result.details.get("switched") for result in results)
        self.loss_, self.solver_ = loss, "quasi-newton" if switched else name_of(name)
        self.n_passes_ = sum(risk.passes for risk in risks)
        if self.warm_start:
            warm = self._warm
            warm.loss, warm.targets = _identity(loss), [risk.y.copy() for risk in risks]
            warm.slopes = [result.y for result in results]
        return coefficients, intercepts

    def _problem(self, risks: list[LinearRisk], number: int, settings: Any) -> LinearProblem:
        risk, warm = risks[number], self._warm
        start, slopes = np.zeros(risk.size), None
        weights, intercepts = risk.split(start)
        reference = risk.value(start)
        if (constant := risk.constant()).any():
            # Targets far from zero would otherwise loosen the stopping rule.
            intercepts[:] = constant
            reference = min(reference, risk.value(start), key=abs)
        shape = (len(risks) * risk.columns, risk.rows.width + 1)
        if warm.coefficients is not None and warm.coefficients.shape == shape:
            own = warm.coefficients[number * risk.columns :][: risk.columns]
            weights[:] = own[:, :-1].T
            intercepts[:] = own[:, -1] + own[:, :-1] @ risk.rows.centre
            same = warm.loss == _identity(risk.loss) and len(warm.targets) == len(risks)
            same = same and np.array_equal(warm.targets[number], risk.y)
            if not risk.rows.total(float(not same)):
                slopes = warm.slopes[number]
        return LinearProblem(
            risk,
            start,
            unpenalised=risk.columns * risk.intercept,
            floor=risk.mean(risk.loss.floor(risk.y)),
            reference=reference,
            slopes=slopes,
            **settings,
        )

    def _decide(self, X: object) -> Array:
        """f, with one column for each row of ``coef_``."""
        rows = Rows(self._check_rows(X, keep_float32=True))
        return rows.predict(np.atleast_2d(self.coef_).T, np.ravel(self.intercept_))


def drop_weightless(weights: Array, *arrays: Data) -> tuple[Data, ...]:
    """The weights and the arrays, without the rows whose weight is zero."""
    if weights.all():
        return weights, *arrays
    kept = np.flatnonzero(weights)
    return weights[kept], *(array[kept] for array in arrays)


def _task_of(name: str) -> str | None:
    try:
        return getattr(registry.get("loss", name), "task", None)
    except LookupError:
        return None


def _identity(loss: Loss) -> str:
    """Equal only for losses that are the same, and so have the same feasible slopes."""
    return repr([type(loss), *(np.asarray(v).tolist() for v in loss.get_params().values())])
