"""A kernel's tunable parameters as one unconstrained vector, ``theta``."""

import copy
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.component import Component, parameter_names


class _Slot(NamedTuple):
    """One parameter's place in ``theta``."""

    name: str
    value: Any
    theta: Array


class Tunable(Component):
    """Parameters in constructor order: logarithms of positive ones, nested kernels' in place.

    A value that is not positive and finite, such as a scale of 0, stays so and has no entry.

    Attributes
    ----------
    tunable
        The names of the positive parameters to tune. None means all that hold positive floats.
    tunable_signed
        The names of those that are tuned as they are, without a logarithm.
    """

    tunable: ClassVar[tuple[str, ...] | None] = None
    tunable_signed: ClassVar[tuple[str, ...]] = ()

    @property
    def theta(self) -> Array:
        """The vector that gradients refer to."""
        return np.concatenate([np.zeros(0), *(slot.theta for slot in self._slots())])

    @property
    def theta_names(self) -> list[str]:
        """For each entry of ``theta``, its parameter's name as ``set_params`` takes it."""
        names = []
        for name, value, theta in self._slots():
            nested = isinstance(value, Tunable)
            names += [f"{name}__{n}" for n in value.theta_names] if nested else [name] * theta.size
        return names

    def with_theta(self, theta: object) -> Self:
        """A copy with these values."""
        slots = list(self._slots())
        rest = checks.vector("theta", theta, sum(slot.theta.size for slot in slots))
        result = copy.copy(self)
        for name, value, old in slots:
            new, rest = rest[: old.size], rest[old.size :]
            if isinstance(value, Tunable):
                setattr(result, name, value.with_theta(new))
                continue
            array = np.array(value, dtype=float)
            if name in self.tunable_signed:
                array.flat[:] = new
            else:
                array[_adjustable(array)] = np.exp(new)
            setattr(result, name, array if array.ndim else float(array))
        return result

    def nudged(self, entry: int | np.integer, step: float) -> tuple[Self, Self]:
        """Two copies, with one entry of ``theta`` raised and lowered, for finite differences."""
        theta = self.theta
        change = step * (np.arange(theta.size) == entry)
        return self.with_theta(theta + change), self.with_theta(theta - change)

    def _slots(self) -> Iterator[_Slot]:
        for name in parameter_names(type(self)):
            value = getattr(self, name, None)
            if isinstance(value, Tunable):
                yield _Slot(name, value, value.theta)
            elif value is None:
                continue
            elif name in self.tunable_signed:
                yield _Slot(name, value, np.ravel(checks.floats(name, value)))
            elif _holds_positive_floats(value) if self.tunable is None else name in self.tunable:
                array = checks.floats(name, value)
                yield _Slot(name, value, np.log(array[_adjustable(array)]))


def _adjustable(values: Array) -> Array:
    return np.asarray((values > 0) & (values < np.inf))


def _holds_positive_floats(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and value.ndim <= 1 and bool((value > 0).all())
    return isinstance(value, float) and value > 0
