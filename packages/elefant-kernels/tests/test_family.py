"""Every kernel against its formula or a peer, and through the conformance check."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise

from elefant import kernels as k
from elefant.core import registry
from elefant.core.kernel import kernel_for
from elefant.core.testing import check_kernel

RING = np.roll(np.eye(12), 1, axis=0) * np.arange(1, 13)
RING += RING.T
LAPLACIAN = np.diag(RING.sum(axis=1)) - RING
PROJECTION = np.array([[1.0, -0.5, 0.2], [0.0, 0.7, 1.1]])
VERTICES = [3, 1, 4, 1, 5, 9, 2, 6, 11, 0, 7]
NEEDS = {
    "diffusion": ({"adjacency": RING, "beta": 0.1}, VERTICES),
    "regularized-laplacian": ({"adjacency": RING, "normalized": True}, VERTICES),
    "precomputed": ({"matrix": LAPLACIAN}, VERTICES),
    "string": ({}, ["", "a", "abab", "baba", "abcab", "é\0\n", "aaaa", "cabab", "b", "abab"]),
    "columns": ({"kernel": k.MaternKernel(), "columns": [2, 0]}, None),
    "projected": ({"kernel": k.GaussKernel(0.5), "projection": PROJECTION}, None),
    "normalized": ({"kernel": k.PolynomialKernel(np.array([0.5, 1, 2]))}, None),
}
OURS = [
    n
    for n in registry.names("kernel")
    if registry.entry("kernel", n).distribution == "elefant-kernels"
]
LENGTHS = np.array([0.5, 1.0, 2.0])


@pytest.mark.parametrize("name", OURS)
def test_every_registered_kernel_conforms(name):
    parameters, X = NEEDS.get(name, ({}, None))
    check_kernel(registry.create("kernel", name, **parameters), X)


@pytest.mark.parametrize(
    "kernel",
    [
        *(k.MaternKernel(LENGTHS, nu) for nu in (0.5, 0.8, 1.5, 3.2, np.inf)),
        k.RationalQuadraticKernel(LENGTHS, 0.3),
        k.PeriodicKernel(LENGTHS, 1.3),
        k.PeriodicKernel(0.8, LENGTHS),
        k.ChiSquaredKernel(LENGTHS),
        k.ManhattanKernel(LENGTHS),
        k.ArcCosineKernel(0),
        k.ArcCosineKernel(2),
        k.ColumnsKernel(k.PeriodicKernel(), [0]) * k.ColumnsKernel(k.GaussKernel(), slice(1, 3)),
        2.0 * k.MaternKernel() + k.ConstantKernel(0.5) * k.LinearKernel() + k.WhiteKernel(0.1),
    ],
    ids=repr,
)
def test_variants_conform_across_several_tiles(kernel, monkeypatch):
    monkeypatch.setattr(k.Kernel, "block_size", 7)
    check_kernel(kernel)


def arc_cosine(X, Y):
    lengths = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Y, axis=1))
    angle = np.arccos(np.clip(X @ Y.T / lengths, -1, 1))
    return lengths * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / np.pi


PEERS = [
    *(
        (k.MaternKernel(LENGTHS, nu), gp.Matern(LENGTHS, nu=nu))
        for nu in (0.5, 1.5, 2.5, 4, np.inf)
    ),
    (k.Matern32Kernel(0.7), gp.Matern(0.7, nu=1.5)),
    (k.RationalQuadraticKernel(0.7, 2.5), gp.RationalQuadratic(0.7, 2.5)),
    (
        k.ColumnsKernel(k.PeriodicKernel(0.7, 0.4), [1]),
        lambda X, Y: gp.ExpSineSquared(0.7, 0.4)(X[:, [1]], Y[:, [1]]),
    ),
    (k.CosineKernel(), pairwise.cosine_similarity),
    (k.NormalizedKernel(), pairwise.cosine_similarity),
    (k.ChiSquaredKernel(), pairwise.chi2_kernel),
    (
        k.AdditiveChiSquaredKernel(),
        lambda X, Y: (pairwise.additive_chi2_kernel(X, Y) + X.sum(1)[:, None] + Y.sum(1)) / 2,
    ),
    (k.ManhattanKernel(1 / 3), pairwise.laplacian_kernel),
    (k.HistogramIntersectionKernel(), lambda X, Y: np.minimum(X[:, None], Y).sum(axis=2)),
    (k.ArcCosineKernel(), arc_cosine),
    (
        k.ProjectedKernel(k.GaussKernel(0.5), PROJECTION),
        lambda X, Y: gp.RBF()(X @ PROJECTION.T, Y @ PROJECTION.T),
    ),
    (k.ConstantKernel(2) + k.WhiteKernel(3), gp.ConstantKernel(2) + gp.WhiteKernel(3)),
]


@pytest.mark.parametrize(("kernel", "peer"), PEERS, ids=[repr(kernel) for kernel, _ in PEERS])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_values_match_a_peer(kernel, peer, convert, rng, instruction_set):
    X = rng.uniform(0.1, 2, (90, 3))
    X[::3, 0] = 0
    assert_allclose(kernel.gram(convert(X[:20]), convert(X)), peer(X[:20], X), atol=1e-10)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_arc_cosine_is_the_covariance_of_a_wide_layer(order, rng):
    X = np.vstack([rng.normal(size=(5, 3)) / 2, np.zeros(3)])
    drive = X @ rng.normal(size=(3, 400_000))
    units = (drive > 0) * drive**order
    assert_allclose(k.ArcCosineKernel(order).gram(X), 2 * units @ units.T / 400_000, 0.03, 0.01)


def test_white_noise_applies_only_within_one_set():
    X = np.zeros((3, 1))
    assert_array_equal(k.WhiteKernel(2).gram(X), 2 * np.eye(3))
    assert_array_equal(k.WhiteKernel(2).gram(X, X), np.zeros((3, 3)))


def test_graph_kernels_are_functions_of_the_laplacian():
    chosen, sparse = np.ix_(VERTICES, VERTICES), scipy.sparse.csr_array(RING)
    assert_allclose(
        k.DiffusionKernel(sparse, 0.3).gram(VERTICES),
        scipy.linalg.expm(-0.3 * LAPLACIAN)[chosen],
        atol=1e-13,
    )
    assert_allclose(
        k.RegularizedLaplacianKernel(RING, 0.3).gram(VERTICES),
        np.linalg.inv(np.eye(12) + 0.3 * LAPLACIAN)[chosen],
        atol=1e-13,
    )


@pytest.mark.parametrize(
    "kernel", [k.LaplaceKernel(LENGTHS), k.Matern12Kernel(), k.MaternKernel(nu=0.7)], ids=repr
)
def test_repeated_inputs_give_finite_gradients_that_nearby_ones_approach(kernel, rng):
    X, weights = np.tile(rng.normal(size=(6, 3)), (2, 1)), rng.normal(size=(12, 12))
    found = []
    for jitter in (0, 1e-15):
        bound = kernel.bind(X + jitter * rng.normal(size=X.shape))
        found.append(bound.gradients(bound, weights, inputs=True))
    assert np.isfinite(found[0].inputs).all()
    assert_allclose(found[0].theta, found[1].theta, atol=1e-8)


@pytest.mark.parametrize(
    "name", ["matern", "rational-quadratic", "manhattan", "chi-squared", "columns"]
)
def test_distance_kernels_by_name_ignore_units_and_constant_columns(name, rng):
    X = rng.uniform(size=(50, 3))
    raw = np.column_stack([X * [1, 1e5, 1e-4], np.full(50, 2024)])
    gram = kernel_for(name, raw).gram(raw)
    assert_allclose(gram, kernel_for(name, X).gram(X), atol=1e-9)
    assert 0.1 < gram.mean() < 0.7


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (k.ChiSquaredKernel(), [[1, -2]], "at least 0, but X1 has -2.0 at row 0, column 1"),
        (k.MaternKernel(nu=0), [[1]], "nu=0 must be above 0"),
        (k.PeriodicKernel(period=0), [[1]], "period=0 must be positive"),
        (k.ColumnsKernel(columns=[3]), [[1]], "columns holds 3, but there are 1 columns"),
        (k.ProjectedKernel(projection=PROJECTION), [[1]], "a column for each of the 1 features"),
        (k.DiffusionKernel(RING), [12], "a vertex number is 0 to 11"),
        (k.DiffusionKernel(np.triu(RING)), [0], "symmetric"),
        (k.DiffusionKernel(), [0], "needs adjacency"),
        (k.PrecomputedKernel(), np.ones((2, 3)), "must be square"),
    ],
)
def test_bad_input_is_named(kernel, X, message):
    with pytest.raises(ValueError, match=message):
        kernel.gram(X)
