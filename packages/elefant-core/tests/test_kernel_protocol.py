import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from elefant.core import Kernel
from elefant.core.testing import check_kernel


class Cauchy(Kernel):
    def __init__(self, width=1.5):
        self.width = width

    def block(self, X1, X2):
        return 1 / (1 + ((X1[:, None] - X2) ** 2).sum(axis=2) / self.width)


class SharedLetters(Kernel):
    def block(self, X1, X2):
        return np.array([[len(set(a) & set(b)) for b in X2] for a in X1])


@pytest.fixture
def sets(rng):
    return rng.normal(size=(11, 3)), rng.normal(size=(14, 3))


@pytest.mark.parametrize(
    "kernel",
    [Cauchy(), 2.5 * Cauchy(), Cauchy() + Cauchy(0.2), Cauchy() * (3 * Cauchy(4.0) + Cauchy())],
    ids=repr,
)
@pytest.mark.parametrize("block_size", [4, 256])
def test_block_alone_gives_a_whole_kernel(kernel, block_size, monkeypatch):
    monkeypatch.setattr(Kernel, "block_size", block_size)
    monkeypatch.setattr("elefant.core.testing.copies.registry.find", lambda cls: None)
    check_kernel(kernel)


def test_a_kernel_on_strings_gets_them_as_they_are():
    words = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    check_kernel(SharedLetters(), words)
    assert SharedLetters().value("one", "ten") == 2


def test_algebra_combines_values(sets):
    a, b = Cauchy().block(*sets), Cauchy(3.0).block(*sets)
    assert_allclose((np.float64(2) * Cauchy() + Cauchy() * Cauchy(3.0)).gram(*sets), 2 * a + a * b)
    assert_allclose(sum([Cauchy(), Cauchy(3.0)])(*sets), a + b)
    with pytest.raises(ValueError, match="at least 0"):
        -1 * Cauchy()


@pytest.mark.parametrize(
    "index", [[1, 4, 7], (1, 4, 7), np.array([1, 4, 7]), slice(1, 8, 3), range(1, 8, 3)]
)
def test_index_sets_subset_rows_labels_and_alpha(sets, rng, index):
    X1, X2 = sets
    y1, y2, alpha = rng.normal(size=11), rng.normal(size=(14, 1)), rng.normal(size=(14, 2))
    chosen = [1, 4, 7]
    expected = (Cauchy().block(X1, X2) * y1[:, None] * y2.T)[np.ix_(chosen, chosen)]
    options = {"y1": y1, "y2": y2, "index1": index, "index2": index}
    assert_allclose(Cauchy().gram(X1, X2, **options), expected)
    assert_allclose(Cauchy().expand(X1, X2, alpha, **options), expected @ alpha[chosen])


def test_empty_sets_give_empty_results(sets):
    assert Cauchy().gram(*sets, index1=[]).shape == (0, 14)
    assert_allclose(Cauchy().expand(*sets, np.ones(14), index2=[]), np.zeros(11))


@pytest.mark.parametrize(
    "out", [np.empty((11, 14)), np.empty((14, 11)).T, np.empty((11, 28), "f4")[:, ::2]]
)
def test_out_is_filled_and_returned(sets, out):
    assert Cauchy().gram(*sets, out=out) is out
    assert_allclose(out, Cauchy().block(*sets), rtol=1e-6)


def test_a_numpy_kernel_takes_sparse_rows(sets):
    assert_allclose(Cauchy().gram(scipy.sparse.coo_matrix(sets[0]), sets[1]), Cauchy().block(*sets))


def test_remembering_saves_preparation_but_is_never_stale(sets, monkeypatch):
    (X1, X2), kernel, prepared = sets, Cauchy(), []
    monkeypatch.setattr(
        Cauchy, "prepare", lambda k, data: prepared.append(1) or Kernel.prepare(k, data)
    )
    kernel.remember(X1, X2)
    assert_allclose(kernel.gram(X1, X2), kernel.block(X1, X2))
    assert len(prepared) == 1
    X2[3] += 1
    assert_allclose(kernel.gram(X1, X2), kernel.block(X1, X2))
    kernel.set_params(width=9.0)
    assert_allclose(kernel.gram(X1, X2), kernel.block(X1, X2))
    kernel.remember(X1)
    kernel.forget(X1)
    prepared.clear()
    kernel.gram(X1)
    assert len(prepared) == 1


def test_a_bound_set_ignores_later_changes(sets):
    kernel, expected = Cauchy(), Cauchy().gram(sets[0])
    bound = kernel.bind(sets[0])
    sets[0][:] = 0
    kernel.set_params(width=7.0)
    assert_allclose(bound.block(), expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"X2": [[0, 0, 0], [0, np.nan, 0]]}, ValueError, "X2 contains NaN at row 1, column 1"),
        (
            {"X2": scipy.sparse.csr_array([[0, 0, 0], [0, 0, np.inf]])},
            ValueError,
            "row 1, column 2",
        ),
        ({"X2": np.zeros((2, 4))}, ValueError, "3 features, the other 4"),
        ({"X2": np.zeros(3)}, ValueError, "X2 must be 2-d"),
        ({"y1": [1, 2]}, ValueError, "y1 has shape .* needs 11 values"),
        ({"index1": [11]}, ValueError, "index1 holds 11, but there are 11 rows"),
        ({"index2": [0.5]}, TypeError, "index2 must be"),
        ({"out": np.empty((2, 2))}, ValueError, r"the result has shape \(11, 11\)"),
        ({"out": np.empty((11, 11), int)}, TypeError, "out must be a float array"),
    ],
)
def test_bad_arguments_are_named(sets, options, error, message):
    with pytest.raises(error, match=message):
        Cauchy().gram(sets[0], **options)


def test_a_matrix_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"needs 32 TB.*use expand"):
        Cauchy().gram(np.zeros((2_000_000, 1)))
