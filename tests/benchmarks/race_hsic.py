"""Permutation tests and backward elimination."""

from functools import partial

import numpy as np
from harness import Peer, Race


def dependent(features):
    X, noise = np.random.default_rng(0).normal(size=(2, 2000, features))
    return X, X**2 + 2 * noise


def our_test(workload):
    from elefant.hsic import hsic_test

    return lambda: hsic_test(*workload, random_state=0).pvalue


def hyppo_test(workload):
    from hyppo.independence import Hsic

    Hsic().test(workload[0][:30], workload[1][:30], reps=2, auto=False)
    # A fiftieth of the permutations that Elefant runs, as all would take minutes.
    return lambda: Hsic().test(*workload, reps=20, auto=False, workers=2).pvalue


def three_of_many():
    X = np.random.default_rng(0).normal(size=(1000, 200))
    return X, X[:, 0] ** 2 + X[:, 1] + np.sin(2 * X[:, 2])


def our_elimination(workload):
    from elefant.hsic import BAHSIC
    from elefant.kernels import GaussKernel

    model = BAHSIC(3, GaussKernel(0.01), kernel_y=GaussKernel(0.3))
    return lambda: np.argsort(model.fit(*workload).ranking_)


def numpy_elimination(workload):
    from scipy.spatial.distance import cdist

    X, y, m = 0.1 * workload[0], workload[1], len(workload[1])

    def eliminate():
        L = np.exp(-0.3 * np.subtract.outer(y, y) ** 2) - np.eye(m)
        sums = L.sum(axis=1)
        W = L - np.add.outer(sums, sums) / (m - 2) + sums.sum() / ((m - 1) * (m - 2))
        np.fill_diagonal(W, 0)
        left, removed = np.arange(X.shape[1]), []
        while len(left) > 1:
            D = cdist(X[:, left], X[:, left], "sqeuclidean")
            scores = [np.vdot(W, np.exp(np.subtract.outer(x, x) ** 2 - D)) for x in X.T[left]]
            left, kept = left[np.argsort(scores)], len(left) - max(len(left) // 10, 1)
            left, removed = left[:kept], [*left[kept:], *removed]
        return np.array([*left, *removed])

    return eliminate


RACES = [
    *(
        Race(
            f"hsic-test-{features}",
            partial(dependent, features),
            our_test,
            [Peer("hyppo", hyppo_test, ("hyppo",))],
            lambda _, pvalue: pvalue,
            "p",
            0.05,
        )
        for features in (1, 10)
    ),
    Race(
        "hsic-bahsic",
        three_of_many,
        our_elimination,
        [Peer("NumPy", numpy_elimination)],
        lambda _, order: (order[:3] < 3).sum(),
        "found",
        0,
        higher_is_better=True,
    ),
]
