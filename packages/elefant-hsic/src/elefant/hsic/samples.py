"""Binds a kernel to one side of a paired sample: vectors, numbers, labels or objects."""

from typing import Any

import numpy as np

from elefant.core import BoundKernel, Kernel, Named, checks
from elefant.core.checks import Array
from elefant.core.data import Data, as_objects, holds_objects, is_sparse
from elefant.core.kernel import kernel_for, resolve_kernel
from elefant.kernels import LinearKernel

# Whole numbers with at most this many values are class labels.
MOST_CLASSES = 30


def prepare(values: Any, given: object, name: str) -> tuple[Kernel, Data]:
    """The kernel and the data for one side.

    Labels count only as equal or not, unless the kernel is an object that can take them.
    """
    kernel = resolve_kernel(given)
    by_name = isinstance(given, str | Named)
    takes_objects = kernel.takes == "objects" or (kernel.takes == "any" and holds_objects(values))
    if takes_objects:
        data = kernel.check(values, name)
    elif holds_objects(values) or (by_name and _are_classes(values)):
        return (LinearKernel() if by_name else kernel), _indicators(as_objects(values, name), name)
    else:
        flat = not is_sparse(values) and np.ndim(values) == 1
        data = kernel.check(checks.floats(name, values)[:, None] if flat else values, name)
    if data.shape[0] == 0:
        raise ValueError(f"{name} has no rows")
    return kernel_for(given, data), data


def bind(values: Any, given: object, name: str) -> BoundKernel:
    """``prepare``, bound. HSIC ignores a shift in feature space, so the kernel may be centred."""
    kernel, data = prepare(values, given, name)
    return kernel.centred(data).bind(data)


def require_pairs(first: int, second: int, least: int) -> None:
    """Raise unless the two sides have one length, of at least ``least``."""
    if first != second:
        raise ValueError(f"X has {first} rows, but Y has {second}")
    if first < least:
        raise ValueError(f"this needs at least {least} rows, but got n_samples = {first}")


def _are_classes(values: Any) -> bool:
    if is_sparse(values) or np.shape(values)[1:] not in {(), (1,)}:
        return False
    distinct = np.unique(np.asarray(values, float))
    few = len(distinct) <= min(MOST_CLASSES, len(values) / 2)
    return bool(few and np.isfinite(distinct).all() and not (distinct % 1).any())


def _indicators(labels: Array, name: str) -> Data:
    from scipy.sparse import csr_array

    numbers: dict[object, int] = {}
    for position, label in enumerate(labels):
        if label is None or label != label:
            raise ValueError(f"{name} is missing ({label}) at position {position}")
        numbers.setdefault(label, len(numbers))
    columns = [numbers[label] for label in labels]
    return csr_array((np.ones(len(labels)), columns, np.arange(len(labels) + 1)))
