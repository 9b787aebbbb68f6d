"""The loss protocols."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from elefant.core.checks import Array
from elefant.core.component import Component

TASKS = ("binary", "multiclass", "regression", "multivariate", "novelty")


class Loss(Component, ABC):
    """A penalty, convex in a prediction f, for a target y.

    Attributes
    ----------
    task
        What f and y are: ``"binary"`` (y is -1 or 1), ``"regression"``, ``"novelty"`` (y is 1),
        ``"multiclass"`` (f has a column for each class, y is a class number) or
        ``"multivariate"`` (f and y have the same columns). A loss that declares none serves as a
        binary one in a classifier, and as a regression loss in a regressor.

    Notes
    -----
    A classifier has ``predict_proba`` if its loss defines ``log_probabilities(f)``, with one
    column for each class.
    """

    task: ClassVar[str | None] = None

    @abstractmethod
    def evaluate(self, f: Array, y: Array) -> tuple[Array, Array]:
        """The loss of each row, and a subgradient with respect to ``f``, shaped like ``f``."""

    def floor(self, y: Array) -> Array:
        """For each row, a value that its loss never falls below."""
        return np.zeros(len(y))

    def response(self, f: Array) -> Array:
        """What a regressor predicts for ``f``."""
        return f


class StructuredLoss(Component, ABC):
    """A convex, non-negative risk with its own view of the weights, the inputs and the outputs."""

    @abstractmethod
    def weight_shape(self, X: Any, y: Any) -> tuple[int, ...]:
        """The shape in which the other methods receive the weights."""

    @abstractmethod
    def risk(self, weights: Array, X: Any, y: Any) -> tuple[float, Array]:
        """The mean loss over the examples, and a subgradient shaped like ``weights``."""

    @abstractmethod
    def predict(self, weights: Array, X: Any) -> Any:
        """The best output for each example."""
