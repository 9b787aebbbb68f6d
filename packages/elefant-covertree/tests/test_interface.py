"""The models, saving, and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors
from sklearn.utils.estimator_checks import check_estimator

from elefant.core import load, registry, save
from elefant.core.testing import check_model
from elefant.core.testing.copies import copies
from elefant.covertree import (
    CoverTree,
    KernelMetric,
    KNeighborsClassifier,
    KNeighborsRegressor,
    Metric,
    NearestNeighbors,
    measure_speedup,
)

WORDS = ["cat", "cart", "bat", "dog", "dig", "dug"]


class Jaccard(Metric):
    def distance(self, a, b):
        return 1 - len(a & b) / len(a | b)


@pytest.mark.parametrize("model", [NearestNeighbors, KNeighborsClassifier, KNeighborsRegressor])
def test_conformance(rng, model):
    check_estimator(model(), on_skip=None)
    check_model(model(), rng.random((80, 3)), rng.integers(3, size=80))
    check_model(model(2, "levenshtein"), WORDS, [0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
def test_predictions_equal_scikit_learn(rng, weights):
    X, Y = rng.random((200, 4)), rng.random((200, 2))
    Q, labels = np.vstack([rng.random((30, 4)), X[:5]]), rng.choice(list("abc"), 200)
    ours, theirs = (
        m(weights=weights).fit(X, labels)
        for m in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    assert_allclose(ours.predict_proba(Q), theirs.predict_proba(Q))
    assert_array_equal(ours.predict(Q), theirs.predict(Q))
    ours, theirs = (
        m(weights=weights).fit(X, Y) for m in (KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    assert_allclose(ours.predict(Q), theirs.predict(Q))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("graph", ["kneighbors_graph", "radius_neighbors_graph"])
def test_graphs_equal_scikit_learn(rng, graph, mode):
    X = rng.random((150, 3))
    models = [m(radius=0.2).fit(X) for m in (NearestNeighbors, neighbors.NearestNeighbors)]
    for Q in (None, X[:20] + 0.01):
        assert_allclose(*(getattr(model, graph)(Q, mode=mode).toarray() for model in models))


@pytest.mark.parametrize("metric", sorted({*registry.names("metric")} - {"levenshtein"}))
def test_a_grown_tree_survives_saving(rng, metric):
    if metric == "kernel":
        pytest.importorskip("elefant.kernels")
    X = rng.random((200, 2))
    tree = CoverTree(X[:190], metric).insert(X[190:])
    distances, indices = tree.query(X[:30], 3)
    assert not distances[:, 0].any()
    twins = copies(tree)
    assert "save and load" in twins
    for twin in twins.values():
        assert_allclose(twin.query(X[:30], 3)[0], distances, atol=1e-9)
        assert_array_equal(twin.query(X[:30], 3)[1], indices)


def test_a_registered_metric_is_saved_and_a_function_is_refused(tmp_path):
    registry.register("metric", "test-jaccard", Jaccard)
    save(CoverTree([{1, 2}, {2, 3}, {7}], "test-jaccard"), tmp_path / "sets")
    assert load(tmp_path / "sets").query([{3}])[1].tolist() == [[1]]
    with pytest.raises(TypeError, match="register"):
        save(CoverTree([1, 2], lambda a, b: abs(a - b)), tmp_path / "function")


@pytest.mark.parametrize("points", [np.array([[np.nan]]), np.zeros(3), np.array([["a"]]), None])
def test_damaged_points_are_refused(tmp_path, monkeypatch, points):
    tree = CoverTree([[0.0]])
    monkeypatch.setattr(CoverTree, "__getstate__", lambda t: {"metric": t.metric, "points": points})
    save(tree, tmp_path / "tree")
    with pytest.raises(ValueError, match="tree"):
        load(tmp_path / "tree")


def test_a_file_cannot_change_what_c_measures(tmp_path):
    tree = CoverTree([[0.0], [5.0]])
    tree.metric.kind = "LEVENSHTEIN"
    save(tree, tmp_path / "tree")
    assert load(tmp_path / "tree").query([[3.0]])[0] == 2


def test_the_linear_kernel_is_euclidean_far_from_the_origin(rng):
    kernel = pytest.importorskip("elefant.kernels").LinearKernel()
    X = rng.random((300, 3)) + 1e8
    found, expected = (CoverTree(X, metric).query(X[:40], 4) for metric in (kernel, "euclidean"))
    assert_allclose(found, expected, atol=1e-7)


def test_a_string_kernel_gives_its_distance():
    kernel = pytest.importorskip("elefant.kernels").StringKernel()
    gram = kernel.gram(WORDS)
    distances = CoverTree(WORDS, KernelMetric(kernel)).query(WORDS, 6)[0]
    assert_allclose(distances, np.sort(np.sqrt(np.abs(2 - 2 * gram))), atol=1e-7)


@pytest.mark.parametrize("features", [3, 12, 70])
def test_every_layout_gives_one_answer_and_the_data_are_copied(rng, features):
    X = rng.integers(9, size=(400, features))
    expected = CoverTree(X.astype(float)).query(X[:9], 4)
    forms = [np.float32, np.asfortranarray, np.ndarray.tolist, pd.DataFrame, sparse.csr_array]
    for form in [*forms, lambda A: np.repeat(A / 1, 2, axis=1)[:, ::2]]:
        assert_array_equal(CoverTree(form(X)).query(form(X[:9]), 4), expected)
    data = X.astype(float)
    tree = CoverTree(data)
    data[:] = 0
    assert_array_equal(tree.query(X[:9], 4), expected)


@pytest.mark.parametrize(
    ("features", "dtype"),
    [(1, "f8"), (9, "f8"), (2, "f4"), (9, "f4"), (70, "f4"), (8, "u1"), (64, "u1"), (65, "u1")],
)
def test_the_index_takes_at_most_twice_the_data(rng, features, dtype):
    X = (rng.random((20_000, 2)) @ rng.uniform(0, 127, (2, features))).astype(dtype)
    assert X.nbytes < CoverTree(X).nbytes <= 2 * X.nbytes


def test_a_failure_while_a_tree_is_refined_leaves_it_whole():
    broken = []
    tree = CoverTree(range(2000), lambda a, b: 1 / 0 if broken else abs(a - b))
    broken.append(True)
    with pytest.raises(ZeroDivisionError):
        tree.refine()
    broken.clear()
    assert tree.query(np.arange(2000) + 0.1)[1].ravel().tolist() == list(range(2000))


def test_a_tree_can_start_empty():
    tree = CoverTree(np.empty((0, 2)))
    assert np.isinf(tree.query([[0, 0]])[0]).all()
    assert tree.insert([[3, 4]]).query([[0, 0]])[0] == 5
    assert tree.query(np.empty((0, 2)), 3)[1].shape == (0, 3)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_in_the_metric_reaches_the_caller(error):
    def distance(a, b):
        if -1 in (a, b):
            raise error
        return abs(a - b)

    tree = CoverTree(range(200), distance)
    for action in (tree.query, tree.insert):
        with pytest.raises(error):
            action([-1] * 100)
    assert len(tree) == 200
    assert tree.query([7.2])[1] == 7


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: CoverTree(np.array([[0, np.nan]])), ValueError, "NaN at row 0, column 1"),
        (lambda: CoverTree(np.full((1, 9), np.inf, "f4")), ValueError, "infinity"),
        (lambda: CoverTree([[1e200]]), ValueError, "overflow"),
        (lambda: CoverTree([[0, 1]]).query([[0]]), ValueError, "1 features"),
        (lambda: CoverTree([[0]]).query([[0]], 0), ValueError, "k=0"),
        (lambda: CoverTree([[0]]).query([[0]], 10**13), MemoryError, "neighbours"),
        (lambda: CoverTree([[0]]).query_radius([[0]], -1), ValueError, "radius"),
        (lambda: CoverTree([[1]]).query(CoverTree([[1]], "angular")), ValueError, "metric"),
        (lambda: CoverTree([[0]], "euclidian"), LookupError, "euclidean"),
        (lambda: CoverTree([[0, 0]], "angular"), ValueError, "zero"),
        (lambda: CoverTree([[52, 13]], "haversine"), ValueError, "radians"),
        (lambda: CoverTree(["a", None], "levenshtein"), TypeError, "position 1"),
        (lambda: CoverTree(WORDS, "levenshtein").query("cat"), TypeError, "sequence"),
        (lambda: CoverTree(range(99), lambda a, b: np.nan), ValueError, "NaN"),
        (lambda: CoverTree(range(99), lambda a, b: a - b), ValueError, "negative"),
        (lambda: NearestNeighbors(3).fit([[0], [1]]).kneighbors([[0]]), ValueError, "at most 2"),
    ],
)
def test_bad_input_is_named(action, error, words):
    with pytest.raises(error, match=words):
        action()


def test_a_numba_function_is_a_metric(rng):
    numba = pytest.importorskip("numba")
    doubles = numba.types.CPointer(numba.float64)
    gap = numba.cfunc(numba.float64(doubles, doubles, numba.int64))(
        lambda a, b, n: abs(a[0] - b[0])
    )
    X = rng.random((3000, 1))
    assert_array_equal(
        CoverTree(X, gap).query(X + 0.1, 2), CoverTree(X, "manhattan").query(X + 0.1, 2)
    )
    with pytest.raises(TypeError, match="compiled metric"):
        CoverTree(X, numba.cfunc("float64(float64)")(lambda a: a))


def test_the_speedup_report_notices_a_false_metric(rng):
    X = rng.random((300, 2))
    assert measure_speedup(X, k=3).agrees
    false = measure_speedup(X, X[:20] + 0.05, 9, lambda a, b: np.abs(a - b).sum() ** 4)
    assert "DIFFER" in str(false)
