"""Learns to predict structures, such as sequences or trees, from a loss that knows them."""

import copy
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elefant.bmrm.minimiser import RiskMinimiser
from elefant.core.checks import Array
from elefant.core.component import name_of, resolve
from elefant.core.loss import StructuredLoss
from elefant.core.problems import RegularisedRisk
from elefant.core.ranks import Ranks
from elefant.core.solver import resolve_solver


@dataclass(eq=False, repr=False)
class StructuredPredictor(RiskMinimiser):
    """Minimises alpha·penalty(w) + the risk of a ``StructuredLoss``.

    X and y go to the loss as they are. ``RiskMinimiser`` describes the parameters.

    Attributes
    ----------
    coef_
        The weights, in the shape that the loss asks for.
    """

    loss: Any
    alpha: float = 1e-4
    _: KW_ONLY
    solver: Any = "bmrm"

    def fit(self, X: Any, y: Any, *, comm: Any = None) -> Self:
        with self._together(comm) as ranks:
            loss = copy.deepcopy(resolve("loss", self.loss, StructuredLoss))
            share, shape = _share_and_shape(loss, X, y, ranks)

            def risk(w: Array) -> tuple[float, Array]:
                value, subgradient = 0.0, np.zeros(shape)
                if share:
                    value, subgradient = loss.risk(w.reshape(shape).copy(), X, y)
                if np.shape(subgradient) != shape:
                    raise ValueError(
                        f"{type(loss).__name__}.risk must return a subgradient of shape {shape}, "
                        f"not {np.shape(subgradient)}"
                    )
                value, subgradient = ranks.totals([share * value, share * np.ravel(subgradient)])
                return float(value), subgradient

            problem = RegularisedRisk(risk, np.zeros(math.prod(shape)), **self._settings(ranks))
            result = resolve_solver(self.solver, RegularisedRisk).solve(problem)
        self._record([result])
        self.loss_, self.solver_, self.coef_ = loss, name_of(self.solver), result.x.reshape(shape)
        return self

    def predict(self, X: Any) -> Any:
        """The loss's best output for each example."""
        self._require_fitted()
        return self.loss_.predict(self.coef_, X)


def _share_and_shape(
    loss: StructuredLoss, X: Any, y: Any, ranks: Ranks
) -> tuple[float, tuple[int, ...]]:
    """This rank's share of the examples, and the shape of the weights."""
    if ranks.size == 1:
        return 1.0, tuple(loss.weight_shape(X, y))
    count = X.shape[0] if hasattr(X, "shape") else len(X)
    shapes = set(ranks.each(tuple(loss.weight_shape(X, y)) if count else None)) - {None}
    if len(shapes) != 1:
        raise ValueError(
            f"{type(loss).__name__}.weight_shape must give one shape on all ranks that have "
            f"examples, but gives {' and '.join(sorted(map(str, shapes))) or 'none'}"
        )
    return count / ranks.total(count), shapes.pop() or ()
