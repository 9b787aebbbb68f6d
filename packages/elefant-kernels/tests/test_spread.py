import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from elefant.core import Named, registry
from elefant.core.kernel import kernel_for
from elefant.kernels import GaussKernel, RadialKernel


class Bump(RadialKernel):
    def profile(self, b):
        return 1 / (1 + b)


registry.register("kernel", "test-bump", Bump)


@pytest.fixture
def X(rng):
    return rng.normal(size=(200, 4))


@pytest.mark.parametrize(
    "name", ["gauss", "laplace", "inverse-distance", "polynomial", "test-bump"]
)
def test_units_shifts_and_constant_columns_have_no_effect(name, X):
    raw = np.column_stack([X * [1, 1e5, 1e-3, 1] + [0, 0, 0, 1e6], np.full(200, 2024)])
    assert_allclose(kernel_for(name, raw).gram(raw), kernel_for(name, X).gram(X), atol=1e-7)


def test_a_rare_feature_is_not_inflated(X):
    X[:, 0], X[:, 1] = np.arange(200) == 7, np.arange(200) % 2
    scale = kernel_for("gauss", X).scale
    assert scale[0] == pytest.approx(scale[1])


def test_one_wild_value_does_not_squash_its_feature(X):
    expected = kernel_for("gauss", X).scale
    X[5, 2] = -99999
    assert_allclose(kernel_for("gauss", X).scale, expected, rtol=0.1)


def test_weights_count_as_repeats_and_sparse_as_dense(X, rng):
    X[X < 0.3], X[3, 1] = 0, 500
    counts = rng.integers(0, 4, 200)
    expected = kernel_for("gauss", X.repeat(counts, axis=0)).scale
    assert_allclose(kernel_for("gauss", X, counts).scale, expected)
    assert_allclose(kernel_for("gauss", scipy.sparse.csr_array(X), counts).scale, expected)


def test_a_value_that_the_user_gave_is_kept(X):
    assert kernel_for(GaussKernel(0.3), X).scale == 0.3
    assert kernel_for(Named("kernel", "gauss", scale=0.3), X).scale == 0.3


def test_rare_words_are_not_inflated_and_a_count_beside_them_keeps_its_own_unit(rng):
    words = scipy.sparse.random_array((200, 3000), density=0.005, rng=rng)
    X = scipy.sparse.hstack([words, 1e5 * rng.random((200, 1))], format="csr")
    scale = kernel_for("gauss", X).scale
    used = scale[:-1][scale[:-1] > 0]
    assert used.max() < 1.05 * used.min()
    assert scale[-1] == pytest.approx(used.max() / 1e10, rel=0.1)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_range_beyond_float64_is_named(unit, X):
    with pytest.raises(ValueError, match="column 2 has the range"):
        kernel_for("gauss", X * [1, 1, unit, 1])
