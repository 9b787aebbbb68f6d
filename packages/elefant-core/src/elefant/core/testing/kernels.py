"""The conformance check for kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from elefant.core import Kernel
from elefant.core.checks import Array
from elefant.core.data import Data, is_sparse
from elefant.core.testing.copies import copies

STEP = 1e-6


def check_kernel(kernel: Kernel, X: object = None, *, input_gradients: bool = True) -> None:
    """Check that a kernel's methods agree with each other, and its gradients with differences.

    Parameters
    ----------
    X
        Ten or more examples that the kernel takes. The default is rows of 3 positive numbers.
    input_gradients
        False for a kernel on vectors that is not differentiable in them.
    """
    rng = np.random.default_rng(0)
    data = kernel.check(rng.uniform(0.1, 1.5, (23, 3)) if X is None else X)
    _check_values(kernel, data, rng)
    _check_subsets(kernel, data)
    _check_copies(kernel, data)
    dense = data.ndim == 2 and not is_sparse(data)
    _check_gradients(kernel, data, rng, inputs=input_gradients and dense)


def _close(actual: Any, expected: Any, what: str, tolerance: float = 1e-9) -> None:
    scale = np.abs(expected).max(initial=0)
    assert np.shape(actual) == np.shape(expected), f"{what}: the shape is {np.shape(actual)}"
    assert_allclose(actual, expected, 0, tolerance * scale + 1e-300, equal_nan=False, err_msg=what)


def _check_values(kernel: Kernel, data: Data, rng: np.random.Generator) -> None:
    gram, cross = kernel.gram(data), kernel.gram(data[:4], data[4:])
    _close(gram, gram.T, "gram must be symmetric")
    _close(cross, gram[:4, 4:], "gram of two sets must agree with gram of one")
    _close(kernel.block(data[:4], data[4:]), cross, "block must agree with gram")
    _close(kernel.diag(data), gram.diagonal(), "diag must agree with gram")
    *firsts, other = (data[[i]] if is_sparse(data) else data[i] for i in (0, 1, 2, 3, 5))
    _close([kernel.value(first, other) for first in firsts], cross[:, 1], "value must agree")
    for shape in [(cross.shape[1],), (cross.shape[1], 3)]:
        alpha = rng.uniform(-0.5, 1, shape)
        _close(kernel.expand(data[:4], data[4:], alpha), cross @ alpha, "expand must agree")
    alpha = rng.uniform(-0.5, 1, len(gram))
    _close(kernel.expand(data, None, alpha), gram @ alpha, "expand within a set must agree")
    if kernel.positive_definite:
        spectrum = np.linalg.eigvalsh(gram)
        assert spectrum[0] >= -1e-9 * spectrum[-1], f"gram has the eigenvalue {spectrum[0]}"


def _check_subsets(kernel: Kernel, data: Data) -> None:
    bound, gram = kernel.bind(data), kernel.gram(data)
    rows, columns = np.array([5, 0, 5, 2]), np.array([2, 7, 5])
    _close(bound.block(rows, columns), gram[np.ix_(rows, columns)], "blocks by index must agree")
    _close(bound.take(slice(3, 9)).diag(), gram.diagonal()[3:9], "a subset's diag must agree")
    alpha = np.array([1.0, -0.5, 2.0])
    expected = kernel.gram(data[rows], data[columns]) @ alpha
    predict = bound.take(columns).expansion(alpha)
    _close(predict(bound.bind(data[rows])), expected, "an expansion must agree on new data")


def _check_copies(kernel: Kernel, data: Data) -> None:
    rebuilt = type(kernel)(**kernel.get_params(deep=False))
    for how, twin in (copies(kernel) | {"get_params": rebuilt}).items():
        assert_array_equal(twin.gram(data), kernel.gram(data), err_msg=f"after {how}")
    _close(kernel.with_theta(kernel.theta).gram(data), kernel.gram(data), "with_theta(theta)")
    assert len(kernel.theta_names) == kernel.theta.size, "theta_names must match theta"


def _check_gradients(kernel: Kernel, data: Data, rng: np.random.Generator, *, inputs: bool) -> None:
    left, right = data[:4], data[4:]
    weights = rng.normal(size=(4, right.shape[0]))
    bound = kernel.bind(right)
    found = bound.bind(left).gradients(bound, weights, inputs=inputs)
    cross = kernel.gram(left, right)
    _close(found.value + abs(cross).sum(), (weights * cross + abs(cross)).sum(), "the contraction")
    _check_theta(kernel, found.theta, lambda k: weights * k.gram(left, right), "two sets")

    square = rng.normal(size=(len(bound), len(bound)))
    square += square.T
    within = bound.gradients(bound, square, symmetric=True)
    _check_theta(kernel, within.theta, lambda k: square * k.gram(right), "one set")
    diagonal = bound.diag_gradients(square[0], inputs=inputs)
    _check_theta(kernel, diagonal.theta, lambda k: square[0] * k.diag(right), "the diagonal")
    if inputs:
        _check_slopes(found.inputs, left, lambda X: weights * kernel.gram(X, right), "by inputs")
        _check_slopes(
            diagonal.inputs, right, lambda X: square[0] * kernel.diag(X), "diag by inputs"
        )


def _check_theta(kernel: Kernel, found: Array, terms: Callable[[Kernel], Array], of: str) -> None:
    _check_slopes(found, kernel.theta, lambda theta: terms(kernel.with_theta(theta)), f"of {of}")


def _check_slopes(found: Any, at: Array, terms: Callable[[Array], Array], what: str) -> None:
    steps = STEP * np.eye(at.size).reshape(at.size, *at.shape)
    slopes = [(terms(at + step) - terms(at - step)).sum() / (2 * STEP) for step in steps]
    expected, noise = np.reshape(slopes, at.shape), 1e-7 * abs(terms(at)).sum()
    assert np.shape(found) == at.shape, f"the gradient {what} has the shape {np.shape(found)}"
    assert_allclose(found, expected, 1e-5, noise, equal_nan=False, err_msg=f"the gradient {what}")
