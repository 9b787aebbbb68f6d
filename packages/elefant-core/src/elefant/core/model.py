"""The model protocol."""

from abc import ABC, abstractmethod
from typing import Any, Self

from elefant.core.component import Component


class Model(Component, ABC):
    """Something that learns from data, and keeps what it learnt in attributes that end in ``_``.

    Models of rows derive from ``elefant.core.estimator.Estimator``, which adds scikit-learn's
    contract.
    """

    @abstractmethod
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the data, forgetting any earlier fit."""
