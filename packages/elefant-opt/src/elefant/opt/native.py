"""This package's compiled library, and how its structures get their memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.core.native import Native

CACHE_LINE = 64

native = Native("elefant.opt")


def attach(struct: Any, **arrays: Array) -> dict[str, Array]:
    """Point a C structure's fields at arrays. The caller keeps the returned arrays alive."""
    pointer = native.pointer
    for name, array in arrays.items():
        setattr(struct, name, pointer(array))
    return arrays


def carve(struct: Any, dtype: type, length: int, names: Sequence[str]) -> Array:
    """Point a C structure's fields at the rows of one new table of zeros, and return that."""
    raw: Array = np.zeros(len(names) * length + CACHE_LINE, dtype)
    # Vectors that straddle two cache lines take twice as long to load.
    skip = -int(native.ffi.cast("uintptr_t", native.pointer(raw))) % CACHE_LINE // raw.itemsize
    table = raw[skip : skip + len(names) * length].reshape(len(names), length)
    start = native.pointer(table)
    for row, name in enumerate(names):
        if name:
            setattr(struct, name, start + row * length)
    return table
