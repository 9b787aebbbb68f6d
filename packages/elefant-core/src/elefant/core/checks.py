"""Checks on arguments, whose errors name the argument, its value and what would work."""

import math
import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]
# The largest temporary array of booleans that a check may make.
MOST_FLAGS = 1 << 22


def number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    """``value`` as a finite float within the given limits."""
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name}={value!r} must be a number")
    result = float(value)
    if not math.isfinite(result):
        raise ValueError(f"{name}={value} must be finite")
    for words, limit, holds in (
        ("above", above, operator.gt),
        ("at least", at_least, operator.ge),
        ("below", below, operator.lt),
        ("at most", at_most, operator.le),
    ):
        if limit is not None and not holds(result, limit):
            raise ValueError(f"{name}={value} must be {words} {limit:g}")
    return result


def integer(name: str, value: object, *, at_least: int, at_most: int | None = None) -> int:
    """``value`` as an int within the given limits. A float passes if it is whole."""
    result = number(name, value, at_least=at_least, at_most=at_most)
    if not result.is_integer():
        raise ValueError(f"{name}={value} must be a whole number")
    return int(result)


def choice(name: str, value: T, options: Collection[object]) -> T:
    """``value``, if it is one of ``options``."""
    if value not in list(options):
        raise ValueError(f"{name}={value!r} must be one of {', '.join(map(repr, options))}")
    return value


def floats(name: str, values: object, *, keep_float32: bool = False) -> Array:
    """``values`` as a float array, which is the caller's own if it needed no conversion."""
    try:
        array = np.asarray(values)
        if array.dtype == object and hasattr(values, "isna"):
            array = np.where(values.isna(), np.nan, array)  # pandas has its own missing value.
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if keep_float32 and array.dtype == np.float32:
            return array
        return array.astype(np.float64, copy=False)
    except ValueError as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from error
    except TypeError as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from error


def all_finite(values: Array) -> bool:
    """Whether no value is NaN or infinite."""
    if values.size <= MOST_FLAGS:
        return bool(np.count_nonzero(np.isfinite(values)) == values.size)
    # The extremes are finite only if everything is, and finding them allocates nothing.
    return math.isfinite(values.min()) and math.isfinite(values.max())


def finite(name: str, values: Array) -> Array:
    """``values``, if none is NaN or infinite."""
    if not all_finite(values):
        position = np.unravel_index(np.argmin(np.isfinite(values)), values.shape)
        raise not_finite(name, values[position], position)
    return values


def not_finite(name: str, value: float, position: tuple[Any, ...]) -> ValueError:
    """The error for a NaN or infinity at one position of an argument."""
    found = "NaN" if math.isnan(value) else "infinity"
    if len(position) == 2:
        return ValueError(f"{name} contains {found} at row {position[0]}, column {position[1]}")
    return ValueError(f"{name} contains {found} at position {', '.join(map(str, position)) or 0}")


def vector(name: str, values: object, length: int) -> Array:
    """``values`` as ``length`` finite floats. A single row or column passes too."""
    array = floats(name, values)
    if array.shape not in {(length,), (length, 1), (1, length)}:
        raise ValueError(f"{name} has shape {array.shape}, but needs {length} values")
    return finite(name, array.reshape(length))


def sample_weights(values: object, length: int) -> Array:
    """One weight of at least 0 for each row, not all 0. None stands for ones."""
    if values is None:
        return np.ones(length)
    weights = vector(
        "sample_weight", np.full(length, values) if np.isscalar(values) else values, length
    )
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"sample_weight is negative at position {row}: {weights[row]}")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero")
    return weights


def indices(name: str, index: object, length: int, unit: str = "rows") -> Array:
    """A list, tuple, range, slice, integer array or mask as positions in ``0..length``."""
    if isinstance(index, slice):
        return np.arange(*index.indices(length))
    array = np.atleast_1d(np.asarray(index))
    if array.dtype == bool and array.shape == (length,):
        return np.flatnonzero(array)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a slice, a sequence of integers or {length} booleans")
    outside = (array < -length) | (array >= length)
    if outside.any():
        raise IndexOutOfRangeError(
            f"{name} holds {array[outside][0]}, but there are {length} {unit}"
        )
    positions = array.astype(np.int64)
    return np.where(positions < 0, positions + length, positions)


def brief_list(items: Sequence[object], most: int = 8) -> str:
    """For a message: the first few items, and how many more there are."""
    shown = ", ".join(map(repr, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


class IndexOutOfRangeError(ValueError, IndexError):
    """An index set points past the data."""


def random_generator(random_state: Any) -> "np.random.Generator":
    """A generator for None, a seed, a ``Generator`` or a ``RandomState``."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)
