import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elefant.kernels import GaussKernel, Kernel, LinearKernel, TanhKernel, pivoted_cholesky


@pytest.mark.parametrize("random_state", [None, 0])
@pytest.mark.parametrize("tol", [1e-3, 1e-9, 1e-13])
def test_the_tolerance_bounds_every_entry_of_the_error(tol, random_state, rng):
    X = np.repeat(rng.normal(size=(400, 2)), 2, axis=0)
    gram = GaussKernel(0.3).gram(X)
    found = pivoted_cholesky(GaussKernel(0.3).bind(X), tol=tol, random_state=random_state)
    error = gram - found.factor @ found.factor.T
    assert found.converged
    assert abs(error).max() <= tol + 1e-13
    assert_allclose(found.residual, error.diagonal(), atol=1e-13)
    assert_array_equal(np.triu(found.factor[found.pivots], 1), 0)
    assert len(found.pivots) <= 1.5 * (np.linalg.eigvalsh(gram) > tol).sum()


def test_it_stops_at_the_true_rank_or_at_the_limit(rng):
    bound = LinearKernel().bind(rng.normal(size=(300, 7)))
    assert pivoted_cholesky(bound).factor.shape == (300, 7)
    limited = pivoted_cholesky(bound, 4)
    assert (limited.factor.shape, limited.converged) == ((300, 4), False)
    assert pivoted_cholesky(LinearKernel().bind(np.zeros((5, 2)))).factor.shape == (5, 0)


def test_it_extends_to_new_points_as_the_nystrom_formula_does(rng):
    X, X_new, kernel = rng.normal(size=(300, 4)), rng.normal(size=(9, 4)), GaussKernel(0.2)
    bound = kernel.bind(X)
    found = pivoted_cholesky(bound, 30)
    landmarks, rows = X[found.pivots], found.extend(bound.bind(X_new))
    expected = kernel(X_new, landmarks) @ np.linalg.solve(kernel(landmarks), kernel(landmarks, X))
    assert_allclose(rows @ found.factor.T, expected, atol=1e-10)
    weights = rng.normal(size=30)
    assert_allclose(kernel.expand(X_new, landmarks, found.coefficients(weights)), rows @ weights)


def test_it_computes_little_beyond_the_columns_that_it_picks(rng):
    sizes = []

    class Counting(Kernel):
        def block(self, X1, X2):
            sizes.append(len(X1) * len(X2))
            return GaussKernel(0.2).block(X1, X2)

    pivoted_cholesky(Counting().bind(rng.normal(size=(5000, 4))), 100)
    assert sum(sizes) < 5000 * 160


def test_an_indefinite_kernel_is_named(rng):
    with pytest.raises(ValueError, match=r"TanhKernel.* is not positive semi-definite"):
        pivoted_cholesky(TanhKernel().bind(rng.normal(size=(50, 3))))
