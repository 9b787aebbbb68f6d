"""The conformance check for semirings."""

import contextlib
import itertools
import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from elefant.core.semiring import Semiring


def check_semiring(semiring: Semiring, values: Iterable[Any] | None = None) -> None:
    """Check the laws of a commutative semiring, and ``inverse`` and ``difference`` if defined.

    Parameters
    ----------
    values
        Some of its elements. The default is a few numbers between 0 and 1, or False and True if
        ``one`` is a bool.
    """
    add, multiply, zero, one = semiring.add, semiring.multiply, semiring.zero, semiring.one
    if values is None:
        values = (False, True) if isinstance(one, bool | np.bool_) else (0.125, 0.3, 0.5, 0.9)
    values = list(values)
    for a in values:
        _require("zero is the identity of add", add(zero, a), a, a)
        _require("one is the identity of multiply", multiply(one, a), a, a)
        _require("zero times anything is zero", multiply(zero, a), zero, a)
        with contextlib.suppress(NotImplementedError):
            if not _same(a, zero):
                _require("inverse undoes multiply", multiply(a, semiring.inverse(a)), one, a)
    for a, b in itertools.product(values, repeat=2):
        _require("add commutes", add(a, b), add(b, a), a, b)
        _require("multiply commutes", multiply(a, b), multiply(b, a), a, b)
        with contextlib.suppress(NotImplementedError):
            apart = semiring.difference(a, b) != 0
            _require("difference is 0 only for equal values", bool(apart), not _same(a, b), a, b)
    for a, b, c in itertools.product(values, repeat=3):
        for name, join in (("add", add), ("multiply", multiply)):
            _require(f"{name} is associative", join(join(a, b), c), join(a, join(b, c)), a, b, c)
        spread = add(multiply(a, b), multiply(a, c))
        _require("multiply distributes over add", multiply(a, add(b, c)), spread, a, b, c)


def _require(law: str, found: Any, expected: Any, *values: Any) -> None:
    assert _same(found, expected), f"not true that {law}: {values} give {found}, not {expected}"


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, numbers.Real) and isinstance(b, numbers.Real):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12)
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(map(_same, a, b))
    return bool(np.all(a == b))
