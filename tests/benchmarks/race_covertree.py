"""Exact nearest neighbours: construction and queries together."""

from functools import partial

import numpy as np
import workloads
from harness import Peer, Race, data_path


def manifold():
    """A smooth 4-dimensional surface in 64 dimensions."""
    rng = np.random.default_rng(0)
    X = np.sin(rng.random((110_000, 4)) @ rng.normal(size=(4, 64)) * 2 + rng.random(64) * 6)
    return X[:100_000], X[100_000:]


def cube(count):
    return np.random.default_rng(0).random((2, count, 3))


def public(load):
    split = load()
    return split.X, split.X_test


def words():
    """Made-up words of two to five syllables, and misspellings of them."""
    rng = np.random.default_rng(0)
    syllables = [c + v for c in "bcdfghklmnprstvw" for v in "aeiou"]
    X = ["".join(rng.choice(syllables, rng.integers(2, 6))) for _ in range(50_000)]
    return X, [
        w[:at] + "x" + w[at + 1 :] for w, at in zip(X, rng.integers(4, size=1000), strict=False)
    ]


def splice():
    import pandas as pd

    sequences = pd.read_csv(data_path("strings/splice.csv"))["sequence"].tolist()
    return sequences[:2200], sequences[2200:]


def elefant(metric, k, data):
    from elefant.covertree import CoverTree

    return lambda: CoverTree(data[0], metric).query(data[1], k)[1]


def scipy_tree(k, data):
    from scipy.spatial import KDTree

    return lambda: KDTree(data[0], balanced_tree=False).query(data[1], k, workers=-1)[1]


def pykdtree(k, data):
    from pykdtree.kdtree import KDTree

    return lambda: KDTree(data[0]).query(data[1], k)[1]


def scikit_learn(k, data):
    from sklearn.neighbors import NearestNeighbors

    return lambda: NearestNeighbors(n_neighbors=k, n_jobs=-1).fit(data[0]).kneighbors(data[1])[1]


def faiss_flat(k, data):
    import faiss

    X, queries = (part.astype(np.float32) for part in data)

    def search():
        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X)
        return index.search(queries, k)[1]

    return search


def mlpack_cover_tree(k, data):
    from mlpack import knn

    X, queries = data
    return lambda: knn(reference=X.copy(), query=queries.copy(), k=k, tree_type="cover")[
        "neighbors"
    ]


def rapidfuzz(k, data):
    from rapidfuzz.distance.Levenshtein import distance
    from rapidfuzz.process import cdist

    def search():
        matrix = cdist(data[1], data[0], scorer=distance, dtype=np.int32, workers=-1)
        return matrix.argmin(axis=1) if k == 1 else matrix.argpartition(k, axis=1)[:, :k]

    return search


def mean_distance(data, indices):
    X, queries = data
    found = X[indices.reshape(len(queries), -1)[:2000]]
    return np.linalg.norm(found - queries[:2000, None], axis=2).mean()


def mean_edits(data, indices):
    from elefant.covertree import CoverTree

    rows = zip(data[1][:200], indices.reshape(len(data[1]), -1), strict=False)
    return np.mean(
        [CoverTree([q], "levenshtein").query([data[0][i] for i in row])[0] for q, row in rows]
    )


PEERS = {
    "SciPy": (scipy_tree, ()),
    "pykdtree": (pykdtree, ("pykdtree",)),
    "scikit-learn": (scikit_learn, ()),
    "faiss flat": (faiss_flat, ("faiss-cpu",)),
    "mlpack cover tree": (mlpack_cover_tree, ("mlpack",)),
    "rapidfuzz": (rapidfuzz, ("rapidfuzz",)),
}


def race(name, workload, k, names, metric="euclidean"):
    peers = [Peer(peer, partial(PEERS[peer][0], k), PEERS[peer][1]) for peer in names]
    quality = mean_edits if metric == "levenshtein" else mean_distance
    ours = partial(elefant, metric, k)
    return Race(f"knn-{name}", workload, ours, peers, quality, "mean distance", 1e-6)


TREES, SCANS = ["SciPy", "pykdtree"], ["scikit-learn", "faiss flat"]
letter = partial(public, workloads.letter)
RACES = [
    race("manifold", manifold, 10, [*TREES, "faiss flat"]),
    race("letter", letter, 5, TREES + SCANS),
    race("3d-k1", partial(cube, 200_000), 1, TREES),
    race("3d-k10", partial(cube, 200_000), 10, TREES),
    race("fashion", partial(public, workloads.fashion_mnist), 5, SCANS),
    race("words", words, 1, ["rapidfuzz"], "levenshtein"),
    race("splice", splice, 5, ["rapidfuzz"], "levenshtein"),
    race("mlpack-letter", letter, 5, ["mlpack cover tree"]),
]
