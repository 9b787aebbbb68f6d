"""Kernel matrices and expansions."""

from functools import partial

import numpy as np
from harness import Peer, Race


def points(features, count=8000):
    rng = np.random.default_rng(0)
    return *rng.normal(size=(2, count, features)), rng.normal(size=count)


def gauss(workload):
    from elefant.kernels import GaussKernel

    return GaussKernel(1 / workload[0].shape[1])


def rbf_kernel(workload):
    from sklearn.metrics.pairwise import rbf_kernel

    return partial(rbf_kernel, *workload[:2])


def rbf_product(workload):
    gram = rbf_kernel(workload)
    return lambda: gram() @ workload[2]


def gauss_error(workload, result):
    X1, X2, alpha = workload
    exact = np.exp(-((X1[:5, None] - X2) ** 2).mean(axis=2))
    return abs(result[:5] - (exact if result.ndim == 2 else exact @ alpha)).max()


RACES = [
    Race(
        f"kernel-{name}-{features}",
        partial(points, features),
        ours,
        [Peer("scikit-learn", peer)],
        gauss_error,
        "error",
        1e-11,
    )
    for name, ours, peer in [
        ("gram", lambda w: partial(gauss(w).gram, *w[:2]), rbf_kernel),
        ("expand", lambda w: partial(gauss(w).expand, *w), rbf_product),
    ]
    for features in (16, 256)
]
