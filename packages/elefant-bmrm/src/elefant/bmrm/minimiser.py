"""What every model here shares: a penalty, a solver, and the record of its certificate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from elefant.core import Result, checks
from elefant.core.ranks import Ranks
from elefant.core.shards import ShardedEstimator

L1_SHARES = {"l2": 0.0, "l1": 1.0, "elastic-net": None, "elasticnet": None}


@dataclass(eq=False, repr=False, kw_only=True)
class RiskMinimiser(ShardedEstimator):
    """Minimises J = alpha·penalty(w) + mean loss.

    Parameters
    ----------
    loss
        A name, or a loss object.
    penalty
        ``"l2"`` is ½‖w‖², ``"l1"`` is ‖w‖₁, and ``"elastic-net"`` has ``l1_ratio`` of the second
        and the rest of the first.
    tol
        The fit stops at a certified gap of at most tol·max(|J|, |J(0)|/1000).
    max_iter
        None leaves a finite limit to the solver.
    comm
        An mpi4py communicator, which ``fit`` also takes. Each rank then fits its own rows, and all
        get the model of all.

    Attributes
    ----------
    objective_, gap_
        J, and a proven bound on how far that is above its minimum.
    history_
        The ``"upper"`` and ``"lower"`` bounds on the minimum, after each iteration.
    converged_, status_, n_iter_
        Whether the gap was reached, why the solver stopped, and when.
    """

    penalty: str = "l2"
    l1_ratio: float = 0.5
    solver: Any = "auto"
    tol: float = 1e-3
    max_iter: int | None = None
    verbose: bool = False
    comm: Any = None

    def _settings(self: Any, ranks: Ranks) -> dict[str, Any]:
        """The fields of a ``RegularisedRisk`` that the parameters decide."""
        alpha = checks.number("alpha", self.alpha, above=0)
        share = L1_SHARES[checks.choice("penalty", self.penalty, L1_SHARES)]
        if share is None:
            share = checks.number("l1_ratio", self.l1_ratio, at_least=0, at_most=1)
        limit = self.max_iter
        return {
            "l2": alpha * (1 - share),
            "l1": alpha * share,
            "tol": checks.number("tol", self.tol, above=0),
            "max_iter": None if limit is None else checks.integer("max_iter", limit, at_least=1),
            "verbose": self.verbose and ranks.rank == 0,
        }

    def _record(self, results: Sequence[Result]) -> None:
        """Keep the figures of independent problems, whose objectives add up to J."""
        worst = next((result for result in results if not result.converged), results[0])
        self.objective_ = float(sum(result.objective for result in results))
        self.gap_ = float(sum(np.inf if r.gap is None else r.gap for r in results))
        self.n_iter_ = max(result.iterations for result in results)
        histories = [result.details.get("history", {}) for result in results]
        steps = np.arange(self.n_iter_)
        self.history_ = {
            name: sum(history[name].take(steps, mode="clip") for history in histories)
            for name in histories[0]
        }
        advice = "scale the columns, or raise alpha, tol or max_iter"
        self._record_stop(worst.status, worst.iterations, advice, gap=worst.gap)
