"""Kernel principal components: 16 from 10,000 rows, and a few passes of each Hebbian solver."""

import warnings
from functools import partial

import numpy as np
import workloads
from harness import Peer, Race
from sweeps import SCALE, SIZES, clusters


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

COMPONENTS = 5


def passes(X):
    return 10 if len(X) < SIZES[-1] else 1


def our_hebbian(solver, split):
    from elefant.kernels import GaussKernel
    from elefant.kha import KernelPCA

    warnings.filterwarnings("ignore", "KernelPCA")
    settings = {"solver": solver, "tol": 1e-9, "max_iter": passes(split.X)}
    return lambda: KernelPCA(COMPONENTS, GaussKernel(SCALE), **settings).fit(split.X).AK_


def centred_matrix(X):
    from sklearn.metrics.pairwise import rbf_kernel

    K = rbf_kernel(X, gamma=SCALE)
    K -= K.mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    return K


def numpy_hebbian(solver, split):
    """The same updates from the same start, on the whole matrix, and without any error checks."""

    def run():
        K, n, rng = centred_matrix(split.X), len(split.X), np.random.default_rng(0)
        A = rng.standard_normal((COMPONENTS, n))
        A *= 0.3 / np.sqrt((A * (A @ K)).sum(axis=1, keepdims=True))
        AK, B, rho, variance = A @ K, 0 * A, np.zeros((COMPONENTS, 1)), K.trace() / n
        seed, below = int(rng.integers(2**62)), np.tri(COMPONENTS)
        orders = [np.random.default_rng([seed, done]).permutation(n) for done in range(passes(K))]
        for t, p in enumerate(np.concatenate(orders)):
            y, gain = AK[:, p, None].copy(), (0.03 if solver == "kha" else 0.15 * n / (t + n))
            if solver != "kha" and t >= 200:
                values = np.sqrt(np.einsum("ij,ij->i", AK, AK) / np.einsum("ij,ij->i", A, A))
                gain *= np.linalg.norm(values) / values[:, None]
            L, gain = below * (y * y.T), gain / variance
            step, step_k = -L @ A, y * K[p] - L @ AK
            step[:, p] += y[:, 0]
            if solver == "kha-smd":
                rho += 0.3 / variance * np.einsum("ij,ij->i", step_k, B)[:, None]
                gain, z = gain * np.exp(rho), 0.99 * (B @ K[p])[:, None]
                change = step - 0.99 * L @ B - below * (z * y.T + y * z.T) @ A
                change[:, p] += z[:, 0]
                B = 0.99 * B + gain * change
            A += gain * step
            AK += gain * step_k
        return AK

    return run


def variance_error(split, AK):
    """The rows of AK′ tend to the eigenvectors, times the roots of their eigenvalues."""
    from elefant.kernels import GaussKernel
    from elefant.kha import KernelPCA

    exact = KernelPCA(COMPONENTS, GaussKernel(SCALE)).fit(split.X)
    return abs(np.square(AK).sum() / exact.eigenvalues_.sum() - 1)


RACES += [
    Race(
        f"sweep-{solver}-dense-fit-{rows}",
        partial(clusters, rows),
        partial(our_hebbian, solver),
        [Peer("NumPy", partial(numpy_hebbian, solver))],
        variance_error,
        "error",
        0.001,
    )
    for solver in ("kha", "kha-et", "kha-smd")
    for rows in SIZES
]
