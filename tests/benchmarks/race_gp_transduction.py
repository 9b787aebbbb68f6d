"""The inverse form of transduction on 100,000 vertices. No peer offers the method."""

from functools import partial

import numpy as np
from harness import Race

VERTICES, LABELLED = 100_000, 300


def neighbour_graph():
    from sklearn.datasets import make_blobs
    from sklearn.neighbors import kneighbors_graph

    X, y = make_blobs(VERTICES, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    links = kneighbors_graph(X, 6)
    return links.maximum(links.T), y, 1e-4


def community_graph():
    """Four communities; four links in five are drawn within one."""
    from scipy.sparse import csr_array

    rng = np.random.default_rng(0)
    first, second = rng.integers(VERTICES, size=(2, 8 * VERTICES))
    second = np.where(rng.random(len(first)) < 0.8, second // 4 * 4 + first % 4, second)
    links = csr_array((np.ones(len(first)), (first, second)), (VERTICES, VERTICES))
    return links + links.T, np.arange(VERTICES) % 4, 1e-2


def elefant(tolerance, graph):
    from scipy.sparse import eye_array
    from scipy.sparse.csgraph import laplacian

    from elefant.gp import TransductiveGPClassifier

    links, y, ridge = graph
    precision = laplacian(links) + ridge * eye_array(VERTICES)
    model = TransductiveGPClassifier(tolerance=tolerance)
    return lambda: model.fit(np.arange(LABELLED), y[:LABELLED], precision=precision)


def accuracy(graph, model):
    return np.mean(model.transduction_ == graph[1][LABELLED:])


RACES = [
    Race(f"gp-graph-{name}", graph, partial(elefant, tolerance), [], accuracy, "accuracy", 0)
    for name, graph, tolerance in [
        ("communities", community_graph, 0),
        ("neighbours", neighbour_graph, "auto"),
        ("neighbours-extreme", neighbour_graph, 0),
    ]
]
