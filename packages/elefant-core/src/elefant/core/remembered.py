"""The data sets that a user has asked a kernel to keep prepared."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from elefant.core.bound import BoundKernel
from elefant.core.component import Component
from elefant.core.data import Data, same_data

if TYPE_CHECKING:
    from elefant.core.kernel import Kernel


class _Kept(NamedTuple):
    source: object  # Holding it keeps its id from being used again.
    contents: Data
    settings: "Kernel"
    bound: BoundKernel


class Remembered:
    """Bound forms by the identity of their source. One is dropped if it would be stale."""

    def __init__(self) -> None:
        self._kept: dict[int, _Kept] = {}

    def add(self, kernel: "Kernel", X: object, bound: BoundKernel) -> None:
        self._kept[id(X)] = _Kept(X, kernel.check(X).copy(), copy.deepcopy(kernel), bound)

    def find(self, kernel: "Kernel", X: object) -> BoundKernel | None:
        kept = self._kept.get(id(X))
        if kept is None:
            return None
        if _same_value(kernel, kept.settings) and same_data(kernel.check(X), kept.contents):
            return kept.bound
        self.drop(X)
        return None

    def drop(self, X: object) -> None:
        self._kept.pop(id(X), None)


def _same_value(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if isinstance(first, Component):
        return _same_value(first.__getstate__(), second.__getstate__())
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(
            _same_value(first[k], second[k]) for k in first
        )
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_same_value, first, second))
    return same_data(first, second) if hasattr(first, "shape") else bool(np.all(first == second))
