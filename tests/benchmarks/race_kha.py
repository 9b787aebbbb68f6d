"""Kernel principal components: 16 of them, from 10,000 rows."""

from functools import partial

import numpy as np
import workloads
from harness import Peer, Race


def letter():
    return workloads.letter().X[:10_000], 1.0


def fashion():
    return workloads.fashion_mnist().X[:10_000], 0.01


def ours(workload):
    from elefant.kernels import GaussKernel
    from elefant.kha import KernelPCA

    return partial(KernelPCA(16, GaussKernel(workload[1])).fit, workload[0])


def scikit_learn(solver, workload):
    from sklearn.decomposition import KernelPCA

    settings = {"eigen_solver": solver, "tol": 1e-4, "iterated_power": 4, "random_state": 0}
    return partial(KernelPCA(16, kernel="rbf", gamma=workload[1], **settings).fit, workload[0])


PEERS = [Peer(f"scikit-learn, {s}", partial(scikit_learn, s)) for s in ("arpack", "randomized")]
# Iterative estimates approach the eigenvalues from below.
RACES = [
    Race(
        f"kernel-pca-{workload.__name__}",
        workload,
        ours,
        PEERS,
        lambda _, model: np.log(model.eigenvalues_[-1]),
        "log λ₁₆",
        1e-4,
        higher_is_better=True,
    )
    for workload in (letter, fashion)
]
