"""The loss protocol."""

from abc import ABC, abstractmethod
from typing import ClassVar

from elefant.core.checks import Array
from elefant.core.component import Component


class Loss(Component, ABC):
    """A convex penalty on a prediction f for a target y.

    Attributes
    ----------
    task
        What f and y are: ``"binary"`` (y is -1 or 1), ``"regression"``, ``"novelty"`` (y is
        ignored), ``"multiclass"`` (f has a column for each class, y is a class number) or
        ``"multivariate"`` (f and y have the same columns).
    """

    task: ClassVar[str] = "binary"

    @abstractmethod
    def evaluate(self, f: Array, y: Array) -> tuple[Array, Array]:
        """The loss of each row, and a subgradient with respect to ``f``, shaped like ``f``."""
