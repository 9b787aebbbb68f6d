"""Every search against brute force, and the tree's invariants."""

import ctypes
import functools
from types import SimpleNamespace

import cffi
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from elefant.core import Kernel
from elefant.covertree import CoverTree, EuclideanMetric


class Quadratic(Kernel):
    def block(self, X1, X2):
        return (X1 @ X2.T + 1) ** 2


def quadratic_distances(A, B):
    a, b = ((X**2).sum(axis=1) + 1 for X in (A, B))
    return np.sqrt(a[:, None] ** 2 + b**2 - 2 * (A @ B.T + 1) ** 2)


def angles(A, B):
    A, B = (X / np.linalg.norm(X, axis=1, keepdims=True) for X in (A, B))
    return 2 * np.arctan2(cdist(A, B), cdist(A, -B))


@functools.cache
def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a):
        previous, row = row, [i + 1]
        for j, y in enumerate(b):
            row.append(min(previous[j] + (x != y), previous[j + 1] + 1, row[j] + 1))
    return row[-1]


def taxicab(a, b):
    return sum(abs(x - y) for x, y in zip(a.tolist(), b.tolist(), strict=True))


def bounded_taxicab(a, b, bound):
    distance = taxicab(a, b)
    return np.inf if distance > bound else distance


def c_taxicab(a, b, features):
    return sum(abs(a[i] - b[i]) for i in range(features))


DOUBLES = ctypes.POINTER(ctypes.c_double)
CTYPES = ctypes.CFUNCTYPE(ctypes.c_double, DOUBLES, DOUBLES, ctypes.c_int64)(c_taxicab)
CFFI = cffi.FFI().callback("double(const double *, const double *, int64_t)", c_taxicab)
cityblock = functools.partial(cdist, metric="cityblock")
BUILT_IN = {
    "euclidean": cdist,
    "manhattan": cityblock,
    "chebyshev": functools.partial(cdist, metric="chebyshev"),
    "hamming": functools.partial(cdist, metric="hamming"),
}
FOREIGN = {
    "python": (taxicab, cityblock),
    "bounded": (bounded_taxicab, cityblock),
    "ctypes": (CTYPES, cityblock),
    "cffi": (CFFI, cityblock),
    "kernel": (Quadratic(), quadratic_distances),
}
seeds = st.integers(0, 2**32)


@pytest.fixture(autouse=True)
def large_paths_for_small_data(monkeypatch):
    """Small examples then fall on both sides of the short cuts for small calls."""
    monkeypatch.setattr("elefant.covertree.building.ONE_LEAF", 40)
    monkeypatch.setattr("elefant.covertree.building.NARROW_LEAVES", (32, 96))
    monkeypatch.setattr("elefant.covertree.spaces.PARALLEL_WORK", 1e4)
    monkeypatch.setattr("elefant.covertree.pivots.MOST_QUERIES", 350)


def assert_exact(tree, queries, matrix, k):
    """Integer data make ties real, so that the indices must match one for one."""
    order = matrix.argsort(axis=1, kind="stable")
    ranked = np.take_along_axis(matrix, order, axis=1)
    radius = np.median(ranked[:, min(k, len(tree)) - 1].clip(max=1e300))
    for method in ("auto", "tree", "scan"):
        distances, indices = tree.query(queries, k, method=method)
        real = np.isfinite(ranked[:, :k])
        assert_array_equal(distances[:, : len(tree)], ranked[:, :k])
        assert_array_equal(indices[:, : len(tree)][real], order[:, :k][real])
        assert np.isinf(distances[:, len(tree) :]).all()
        assert (indices[np.isinf(distances)] == len(tree)).all()
        found = tree.query_radius(queries, radius, method=method)[1]
        expected = [row[near <= radius].tolist() for row, near in zip(order, ranked, strict=True)]
        assert [row.tolist() for row in found] == expected


def assert_invariants(tree, oracle):
    for index in tree._indexes:
        nodes = SimpleNamespace(**index.tree.arrays)
        points, order = index.points(), nodes.order
        assert sorted(order) == list(range(len(points)))
        for node, centre in enumerate(nodes.centre[: index.tree.struct.nodes]):
            members = order[nodes.begin[node] : nodes.end[node]]
            assert centre in members
            assert_allclose(oracle(points[[centre]], points[members]).max(), nodes.radius[node])
            children = nodes.first_child[node] + np.arange(nodes.children[node])
            if not len(children):
                assert (np.diff(members) > 0).all()
                continue
            assert nodes.centre[children[0]] == centre, "nesting"
            assert [*nodes.begin[children], nodes.end[node]] == [
                nodes.begin[node],
                *nodes.end[children],
            ]
            centres = points[nodes.centre[children]]
            gaps = oracle(centres, centres)
            assert_allclose(nodes.gaps.reshape(-1, 16)[children, : len(children)], gaps)
            added_at = [gaps[child, :child].min() for child in range(1, len(children))]
            assert added_at == sorted(added_at, reverse=True), "separation"
            assert added_at[-1] > 0
            if nodes.voronoi[node]:
                to_centres = oracle(points[members], centres)
                owner = np.repeat(np.arange(len(children)), (nodes.end - nodes.begin)[children])
                assert_allclose(to_centres[np.arange(len(owner)), owner], to_centres.min(axis=1))


def grown(rng, data, metric):
    """A tree that got a random part of its data by insertions."""
    cuts = sorted(rng.integers(1, len(data) + 1, rng.integers(4)))
    tree = CoverTree(data[: min(cuts, default=len(data))], metric)
    for begin, end in zip(cuts, [*cuts[1:], len(data)], strict=False):
        tree.insert(data[begin:end])
    return tree


def check_on_a_grid(metric, oracle, seed, largest, features):
    rng = np.random.default_rng(seed)
    count, values = rng.choice([1, 7, 70, largest]), rng.choice([2, 5, 1000])
    X, Q = (rng.integers(values, size=(n, features)).astype(float) for n in (count, 20))
    tree = grown(rng, X, metric)
    assert_exact(tree, Q, oracle(Q, X), rng.choice([1, 4, 11, 20, 41, 130, 300]))
    return tree


@pytest.mark.parametrize("metric", BUILT_IN)
@settings(max_examples=12)
@given(seed=seeds, features=st.sampled_from([1, 3, 8, 9, 37, 64, 70]))
def test_vector_metrics_equal_brute_force(instruction_set, metric, seed, features):
    tree = check_on_a_grid(metric, BUILT_IN[metric], seed, 900, features)
    scale = features if metric == "hamming" else 1
    assert_invariants(tree, lambda A, B: (BUILT_IN[metric](A, B) * scale).round(9))


@pytest.mark.parametrize("name", FOREIGN)
@settings(max_examples=8)
@given(seed=seeds, features=st.integers(1, 3))
def test_foreign_metrics_equal_brute_force(name, seed, features):
    tree = check_on_a_grid(*FOREIGN[name], seed, 300, features)
    assert_invariants(tree, FOREIGN[name][1])


@pytest.mark.parametrize(
    ("metric", "oracle"), [("angular", angles), ("haversine", haversine_distances)]
)
@settings(max_examples=10)
@given(seed=seeds)
def test_angles_equal_brute_force(metric, oracle, seed):
    rng = np.random.default_rng(seed)
    features = 2 if metric == "haversine" else rng.choice([2, 5, 20])
    X, Q = (rng.uniform(-1.5, 1.5, (n, features)) for n in (600, 30))
    tree, matrix = grown(rng, X, metric), oracle(Q, X)
    distances, indices = tree.query(Q, 6)
    assert_array_equal(indices, matrix.argsort(axis=1)[:, :6])
    assert_allclose(distances, np.sort(matrix, axis=1)[:, :6], atol=1e-12)
    for radius in (0.4, 4):
        assert list(map(len, tree.query_radius(Q, radius)[1])) == list((matrix <= radius).sum(1))
    assert not tree.query(X)[0].any()


@settings(max_examples=8)
@given(seed=st.integers(0, 7))
def test_edit_distance_equals_brute_force(instruction_set, seed):
    rng = np.random.default_rng(seed)
    count, longest = [(300, 9), (60, 30), (12, 62), (6, 150)][seed % 4]
    X, Q = (
        ["".join(rng.choice(list(letters), rng.integers(longest + 1))) for _ in range(n)]
        for n, letters in ((count, "abé"), (min(count, 35), "abé😀"))
    )

    def oracle(A, B):
        return np.array([[edit_distance(a, b) for b in B] for a in A], float)

    tree = grown(rng, X, "levenshtein")
    assert_exact(tree, Q, oracle(Q, X), 8)
    assert_invariants(tree, oracle)


@pytest.mark.parametrize("features", [2, 12, 70])
def test_own_points_and_other_trees_as_queries(rng, features):
    X = rng.integers(3, size=(400, features)).astype(float)
    tree, matrix = CoverTree(X), cdist(X, X)
    assert_exact(tree, CoverTree(X[:50]), matrix[:50], 3)
    np.fill_diagonal(matrix, np.inf)
    assert_exact(tree, None, matrix, 3)


@pytest.mark.parametrize("features", [3, 20, 70])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_large_batches_on_threads(instruction_set, rng, features, dtype):
    X, Q = (rng.integers(50, size=(n, features)).astype(dtype) for n in (3000, 2100))
    expected = cdist(Q[::7], X).argsort(axis=1, kind="stable")[:, :5]
    for method in ("auto", "tree", "scan"):
        assert_array_equal(CoverTree(X).query(Q, 5, method=method)[1][::7], expected)


@pytest.mark.parametrize("metric", [*BUILT_IN, "angular"])
@pytest.mark.parametrize("features", [2, 70])
def test_100000_duplicates(rng, metric, features):
    X = np.ones((100_500, features))
    X[100_000:] += rng.normal(size=(500, features))
    distances, indices = CoverTree(X, metric).query(None, 2)
    assert not distances[:100_000].any()
    assert indices[:3].tolist() == [[1, 2], [0, 2], [0, 1]]
    assert (indices[3:100_000] == [0, 1]).all()


def test_100000_duplicate_strings():
    tree = CoverTree(["same"] * 100_000 + ["sane"], "levenshtein")
    assert tree.query(["sane", "sam"], 2)[1].tolist() == [[100_000, 0], [0, 1]]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@settings(max_examples=6)
@given(seed=seeds, features=st.sampled_from([1, 3, 12, 70]))
def test_distances_from_tiny_to_huge(metric, seed, features):
    rng = np.random.default_rng(seed)
    X, Q = (
        rng.normal(size=(n, features)) * 10 ** rng.uniform(-150, 150, (n, 1)) for n in (1500, 60)
    )
    tree, expected = grown(rng, X, metric), np.sort(BUILT_IN[metric](Q, X), axis=1)[:, :4]
    for method in ("tree", "scan"):
        assert_allclose(tree.query(Q, 4, method=method)[0], expected, rtol=1e-13)


@pytest.mark.parametrize(("shift", "scale"), [(1e8, 1), (0, 1e-150), (0, 1e150)])
def test_shifted_and_scaled_data(instruction_set, rng, shift, scale):
    X = rng.normal(size=(2500, 16)) * scale + shift
    for method in ("tree", "scan"):
        distances, indices = CoverTree(X).query(X[:40], 5, method=method)
        assert_array_equal(indices, cdist(X[:40], X).argsort(axis=1)[:, :5])
        assert not distances[:, 0].any()


def test_equidistant_points_take_few_calls():
    calls = []
    tree = CoverTree(range(1500), lambda a, b: calls.append(a) or float(a != b)).refine()
    assert len(calls) < 50 * 1500
    assert tree.query([700], 3)[1].tolist() == [[700, 0, 1]]


@pytest.mark.parametrize(("features", "queries"), [(3, 400), (3, 300), (2, 50)])
def test_a_python_metric_needs_half_the_calls_of_a_ball_tree(rng, features, queries):
    from sklearn.neighbors import BallTree

    X, Q = rng.random((3000, features)), rng.random((queries, features))
    counts = []
    for make in (CoverTree, BallTree):
        calls = []
        make(X, metric=lambda a, b, calls=calls: calls.append(0) or taxicab(a, b)).query(Q, 5)
        counts.append(len(calls))
    assert 2 * counts[0] <= counts[1]


def test_only_data_that_can_be_pruned_get_a_tree(rng):
    flat = rng.random((7000, 2)) @ rng.normal(size=(2, 40))
    assert CoverTree(flat)._indexes[0].tree is not None
    assert CoverTree(rng.random((7000, 40)))._indexes[0].tree is None


@pytest.mark.parametrize("features", [3, 20, 70])
def test_a_subclass_may_embed_as_any_type(rng, features):
    class Rounded(EuclideanMetric):
        def embed(self, points, name):
            return np.asfortranarray(points.round().astype(np.int8))

    X, queries = rng.integers(-50, 50, (2, 500, features))
    assert_exact(CoverTree(X, Rounded()), queries[:30], cdist(queries[:30], X), 3)


@pytest.mark.parametrize("features", [3, 20, 70])
def test_queries_that_a_subclass_turns_to_nan_find_only_valid_indices(rng, features):
    class Logarithmic(EuclideanMetric):
        def embed(self, points, name):
            return np.where(points > 0, np.log(abs(points)), np.nan)

    tree = CoverTree(rng.random((7000, features)), Logarithmic())
    indices = tree.query(-rng.random((2100, features)), 2, method="tree")[1]
    assert ((indices >= 0) & (indices <= len(tree))).all()


@pytest.mark.parametrize("metric", BUILT_IN)
@pytest.mark.parametrize("features", [5, 50, 133])
def test_bytes_meet_bytes_and_other_types(instruction_set, rng, metric, features):
    X, Q = (rng.choice(np.uint8([0, 1, 127, 128, 255]), (n, features)) for n in (400, 20))
    tree = CoverTree(X, metric)
    for queries in (Q, Q - 0.5):
        assert_exact(tree, queries, BUILT_IN[metric](queries, X), 3)
    more = -np.ones((200, features))
    assert_exact(tree.insert(more), Q, BUILT_IN[metric](Q, np.vstack([X, more])), 3)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("features", [3, 8, 20, 64, 70])
def test_every_route_rounds_a_distance_alike(instruction_set, rng, metric, features):
    X, Q = rng.random((1000, features)), rng.random((40, features))
    tree = CoverTree(X, metric).insert(X[:30])
    expected = tree.query(Q, 4, method="tree")
    for count in (1, 5, 40):
        found = tree.query(Q[:count], 4, method="scan")
        assert_array_equal(found, [part[:count] for part in expected])


def test_a_python_metric_builds_only_what_its_queries_repay(rng):
    X, Q = rng.integers(1000, size=(3000, 2)), rng.integers(1000, size=(400, 2))
    calls = []

    def counted(action):
        calls.clear()
        action()
        return len(calls)

    def make():
        return CoverTree(X, lambda a, b: calls.append(0) or taxicab(a, b))

    assert counted(lambda: make().query(Q[:10])) < 0.5 * counted(lambda: make().refine())
    tree, matrix = make(), cityblock(Q, X)
    first = counted(lambda: tree.query(Q[:10]))
    assert_array_equal([tree.query([q])[1].item() for q in Q], matrix.argmin(axis=1))
    assert counted(lambda: tree.query(Q[:10])) < first / 2
    assert_invariants(tree, cityblock)
    assert_exact(make(), Q[:3], matrix[:3], 4)


@pytest.mark.parametrize("metric", [taxicab, bounded_taxicab])
@pytest.mark.parametrize(("values", "k"), [(1, 3), (4, 1), (1000, 5), (1000, 400)])
def test_pivots_equal_brute_force(rng, metric, values, k):
    X, Q = (rng.integers(values, size=(n, 3)) for n in (300, 20))
    tree, matrix = CoverTree(X, metric), cityblock(Q, X)
    assert_array_equal(tree.query(Q, k)[1][:, :300], matrix.argsort(axis=1, kind="stable")[:, :k])
    within = [set(row) for row in tree.query_radius(Q, values // 3)[1]]
    assert within == [set(np.flatnonzero(row <= values // 3)) for row in matrix]
    assert tree._indexes[0].tree is None


def test_long_lists_within_a_radius_are_sorted_with_their_ties(rng, instruction_set):
    X = rng.integers(0, 12, (1500, 2))
    assert_exact(CoverTree(X[:1300]).insert(X[1300:]), X[:20], cdist(X[:20], X), 300)
