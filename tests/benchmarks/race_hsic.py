"""Permutation tests and feature selection."""

from functools import partial

import numpy as np
from harness import Peer, Race
from sweeps import SIZES, curve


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


def our_selection(name, workload):
    from elefant import hsic
    from elefant.kernels import GaussKernel

    model = getattr(hsic, name)(3, GaussKernel(0.01), kernel_y=GaussKernel(0.3))
    return lambda: np.argsort(model.fit(*workload).ranking_)


def numpy_selection(select, workload):
    from scipy.spatial.distance import cdist

    X, y, m = 0.1 * workload[0], workload[1], len(workload[1])

    def run():
        L = np.exp(-0.3 * np.subtract.outer(y, y) ** 2) - np.eye(m)
        sums = L.sum(axis=1)
        W = L - np.add.outer(sums, sums) / (m - 2) + sums.sum() / ((m - 1) * (m - 2))
        np.fill_diagonal(W, 0)

        def by_score(current, candidates, sign):
            D = cdist(X[:, current], X[:, current], "sqeuclidean")
            gaps = (np.subtract.outer(x, x) ** 2 for x in X.T[candidates])
            return candidates[np.argsort([np.vdot(W, np.exp(-sign * g - D)) for g in gaps])]

        return select(by_score, np.arange(X.shape[1]))

    return run


def backwards(by_score, left):
    removed = []
    while len(left) > 1:
        left, kept = by_score(left, left, -1), len(left) - max(len(left) // 10, 1)
        left, removed = left[:kept], [*left[kept:], *removed]
    return np.array([*left, *removed])


def forwards(by_score, left):
    chosen = left[:0]
    while len(left):
        left, count = by_score(chosen, left, 1)[::-1], max(len(chosen) // 10, 1)
        chosen, left = np.append(chosen, left[:count]), left[count:]
    return chosen


def selection(race, name, select, workload):
    peers = [Peer("NumPy", partial(numpy_selection, select))]
    ours = partial(our_selection, name)
    return Race(race, workload, ours, peers, first_three, "found", 0, higher_is_better=True)


def first_three(_, order):
    return (order[:3] < 3).sum()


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
    selection("hsic-bahsic", "BAHSIC", backwards, three_of_many),
    *(
        selection(f"sweep-{name.lower()}-dense-fit-{n}", name, select, lambda n=n: curve(n)[:2])
        for name, select in [("BAHSIC", backwards), ("FOHSIC", forwards)]
        for n in SIZES[:2]
    ),
]
