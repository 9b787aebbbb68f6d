"""Learns to predict structures, such as sequences or trees, from a loss that knows them."""

import copy
import math
from typing import Any, Self

import numpy as np

from elefant.bmrm.minimiser import RiskMinimiser
from elefant.core.checks import Array
from elefant.core.component import resolve
from elefant.core.loss import StructuredLoss
from elefant.core.problems import RegularisedRisk
from elefant.core.solver import resolve_solver


class StructuredPredictor(RiskMinimiser):
    """Minimises alpha·penalty(w) + the risk of a ``StructuredLoss``.

    X and y go to the loss as they are. ``RiskMinimiser`` describes the parameters.

    Attributes
    ----------
    coef_
        The weights, in the shape that the loss asks for.
    """

    def __init__(
        self,
        loss: Any,
        alpha: float = 1e-4,
        *,
        penalty: str = "l2",
        l1_ratio: float = 0.5,
        solver: Any = "bmrm",
        tol: float = 1e-3,
        max_iter: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        loss = copy.deepcopy(resolve("loss", self.loss, StructuredLoss))  # type: ignore[type-abstract]
        shape = tuple(loss.weight_shape(X, y))

        def risk(w: Array) -> tuple[float, Array]:
            value, subgradient = loss.risk(w.reshape(shape).copy(), X, y)
            if np.shape(subgradient) != shape:
                raise ValueError(
                    f"{type(loss).__name__}.risk must return a subgradient of shape {shape}, "
                    f"not {np.shape(subgradient)}"
                )
            return float(value), np.ravel(subgradient)

        problem = RegularisedRisk(risk, np.zeros(math.prod(shape)), **self._settings())
        result = resolve_solver(self.solver, RegularisedRisk).solve(problem)
        self._record([result])
        self.loss_, self.solver_, self.coef_ = loss, self.solver, result.x.reshape(shape)
        return self

    def predict(self, X: Any) -> Any:
        """The loss's best output for each example."""
        self._require_fitted()
        return self.loss_.predict(self.coef_, X)
