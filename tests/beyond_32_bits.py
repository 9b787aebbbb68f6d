"""Checks results that depend on elements past the 2³¹-th of an array. It needs 20 GB of memory."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from elefant.beliefprop import HMM, FactorGraph, JunctionTree
from elefant.bmrm import LinearRegressor
from elefant.covertree import CoverTree
from elefant.gp import blas, triangles
from elefant.kernels import GaussKernel
from elefant.svm.features import BoundFeatures

SIDE = 46_400
rng = np.random.default_rng(0)


def a_kernel_matrix():
    X = rng.normal(size=(SIDE, 2)).astype("f4")
    expected = np.exp(-((X[-2:, None] - X) ** 2).sum(axis=2))
    assert_allclose(GaussKernel().gram(X)[-2:], expected, atol=1e-5)


def reduced_rank_features():
    matrix = np.zeros((SIDE, SIDE), "f4")
    matrix[-2:] = rng.normal(size=(2, SIDE))
    last, weights = BoundFeatures(GaussKernel(), matrix).take(slice(-2, None)), rng.random(SIDE)
    assert_allclose(last.times(weights), matrix[-2:] @ weights)
    assert_allclose(last.combine(weights[:2]), weights[:2] @ matrix[-2:], atol=1e-12)


def a_linear_models_rows():
    model = LinearRegressor().fit(rng.normal(size=(3, SIDE)), [0, 1, 2])
    X = np.zeros((SIDE, SIDE), "f4")
    X[-2:] = rng.normal(size=(2, SIDE))
    assert_allclose(model.predict(X)[-2:], X[-2:] @ model.coef_ + model.intercept_)


def a_cover_trees_points():
    for shape, metric in [((SIDE, SIDE), "euclidean"), ((SIDE**2 // 64, 64), "manhattan")]:
        X = np.zeros(shape, "u1")
        X[-3:] = rng.integers(256, size=(3, shape[1]))
        tree = CoverTree(X, metric)
        for method in ("tree", "scan"):
            distances, indices = tree.query(X[-3:], method=method)
            assert not distances.any() and list(indices[:, 0] - len(X)) == [-3, -2, -1]


def a_gaussian_processes_matrices():
    matrix, vector = np.zeros((SIDE, SIDE)), rng.random(SIDE)  # Unwritten pages take no memory.
    last = matrix[-1, :-1] = rng.normal(size=SIDE - 1)
    assert_allclose(triangles.squares_below_diagonal(matrix)[1][:-1], last**2)
    for product in (blas.product, blas.symmetric_product, blas.multiply):
        for other in (vector.copy(), np.c_[vector, vector]):
            assert_allclose(product(matrix, other)[-1], last @ vector[:-1])
    small = GaussKernel().gram(rng.normal(size=(1000, 9)))
    apart = matrix.reshape(1000, -1)[:, :1000]
    apart[:] = small
    inverse = triangles.mirror(triangles.square(triangles.invert(triangles.factorise(apart))))
    assert_allclose(inverse, np.linalg.inv(small), atol=1e-9)


def a_junction_trees_messages():
    nodes, copies = 20, 520  # A clique of 20 binary nodes keeps 4.2 million message entries.
    unary, pair = rng.random((nodes, 2)) + 0.5, rng.random((2, 2)) + 0.5
    edges = np.column_stack(np.triu_indices(nodes, 1))
    cliques = np.arange(copies * nodes).reshape(copies, nodes)
    many = FactorGraph.pairwise(np.tile(unary, (copies, 1)), np.vstack(cliques[:, edges]), pair)
    marginals = JunctionTree(many, cliques=cliques.tolist()).marginals()
    one = JunctionTree(FactorGraph.pairwise(unary, edges, pair)).marginals()
    assert_allclose(list(marginals.values()), np.tile(list(one.values()), (copies, 1)))


def a_viterbi_path():
    states = 64
    even = np.full((states, states), 1 / states)
    model = HMM.from_parameters(even[0], even, 0.9 * np.eye(states) + 0.1 * even)
    symbols = rng.integers(states, size=SIDE**2 // states)
    assert_array_equal(model.predict(symbols), symbols)


if __name__ == "__main__":
    for check in (
        a_kernel_matrix,
        reduced_rank_features,
        a_linear_models_rows,
        a_cover_trees_points,
        a_gaussian_processes_matrices,
        a_junction_trees_messages,
        a_viterbi_path,
    ):
        check()
        print(check.__name__, "passes")
