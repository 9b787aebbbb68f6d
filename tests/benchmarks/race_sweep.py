"""Kernels, SVMs, kernel PCA and HSIC through each way in, at three sizes, on generated data.

A name reads ``sweep-WHAT-INPUT-CALL-ROWS``.
"""

from functools import partial

import numpy as np
from harness import Peer, Race
from race_svm import quantile_race
from sweeps import CALLS, SCALE, SIZES, clusters, curve, dna, single, theirs, words

RANK = {"rank": 100}


def numpy_gauss(X1, X2):
    squares = (X1**2).sum(axis=1)[:, None] + (X2**2).sum(axis=1) - 2 * X1 @ X2.T
    return np.exp(-SCALE * squares)


def ours(name, kernel, settings):
    """``kernel`` is a name, or a name and its parameters to make an object of."""
    from elefant.core import registry

    kernel = registry.create("kernel", kernel[0], **kernel[1]) if type(kernel) is tuple else kernel
    return registry.create("model", name, kernel=kernel, **settings)


def counted_words():
    from sklearn.pipeline import make_pipeline

    counts = theirs("feature_extraction.text:CountVectorizer", analyzer="char", ngram_range=(4, 4))
    svc = theirs("svm:SVC", kernel="linear", cache_size=4000)
    return make_pipeline(counts, theirs("preprocessing:Normalizer"), svc)


def nystroem(path, **settings):
    from sklearn.pipeline import make_pipeline

    features = theirs("kernel_approximation:Nystroem", gamma=SCALE, n_components=RANK["rank"])
    return make_pipeline(features.set_params(random_state=0), theirs(path, **settings))


def score(split, model):
    if hasattr(model, "eigenvalues_"):
        return np.log(model.eigenvalues_[-1])
    if hasattr(model, "score"):
        return model.score(split.X_test, split.y_test)
    return np.mean(model.predict(split.X_test) > 0)


GAUSS, RBF = ("gauss", {"scale": SCALE}), {"gamma": SCALE, "cache_size": 4000}
SVC, KPCA = partial(theirs, "svm:SVC"), partial(theirs, "decomposition:KernelPCA", n_components=5)
LINEAR_SVC = partial(nystroem, "svm:LinearSVC", tol=1e-3)
PCA = {"n_components": 5}
# What, the data, our model, and the peer.
MODELS = [
    ("svc-dense", clusters, ("svc", GAUSS, {}), partial(SVC, **RBF)),
    ("svc-named", clusters, ("svc", "gauss", {}), partial(SVC, cache_size=4000)),
    ("svc-float32", single, ("svc", GAUSS, {}), partial(SVC, **RBF)),
    ("svc-sparse", words, ("svc", GAUSS, {}), partial(SVC, **RBF)),
    ("svc-ten-classes", partial(clusters, classes=10), ("svc", GAUSS, {}), partial(SVC, **RBF)),
    ("svc-numpy", clusters, ("svc", numpy_gauss, {}), partial(SVC, kernel=numpy_gauss)),
    ("svc-linear", clusters, ("svc", "linear", {}), partial(SVC, kernel="linear")),
    (
        "svc-polynomial",
        clusters,
        ("svc", ("polynomial", {"scale": SCALE, "degree": 3}), {}),
        partial(SVC, kernel="poly", coef0=1, **RBF),
    ),
    (
        "svc-strings",
        dna,
        ("svc", ("string", {"weighting": "spectrum", "parameter": 4}), {}),
        counted_words,
    ),
    ("nu-svc-dense", clusters, ("nu-svc", GAUSS, {}), partial(theirs, "svm:NuSVC", **RBF)),
    ("svr-dense", curve, ("svr", GAUSS, {"C": 1}), partial(theirs, "svm:SVR", **RBF)),
    ("nu-svr-dense", curve, ("nu-svr", GAUSS, {"C": 1}), partial(theirs, "svm:NuSVR", **RBF)),
    (
        "one-class-dense",
        clusters,
        ("one-class-svm", GAUSS, {}),
        partial(theirs, "svm:OneClassSVM", **RBF),
    ),
    (
        "laplacian-dense",
        curve,
        ("laplacian-svr", GAUSS, {"C": 1}),
        partial(theirs, "svm:SVR", epsilon=0, **RBF),
    ),
    ("svc-rank", clusters, ("svc", GAUSS, RANK), LINEAR_SVC),
    ("svc-rank-ten-classes", partial(clusters, classes=10), ("svc", GAUSS, RANK), LINEAR_SVC),
    ("nu-svc-rank", clusters, ("nu-svc", GAUSS, RANK), LINEAR_SVC),
    (
        "svr-rank",
        curve,
        ("svr", GAUSS, {"C": 1} | RANK),
        partial(nystroem, "svm:LinearSVR", epsilon=0.1),
    ),
    (
        "one-class-rank",
        clusters,
        ("one-class-svm", GAUSS, RANK),
        partial(nystroem, "linear_model:SGDOneClassSVM", random_state=0),
    ),
    ("pca-dense", clusters, ("kernel-pca", GAUSS, PCA), partial(KPCA, kernel="rbf", gamma=SCALE)),
    ("pca-sparse", words, ("kernel-pca", GAUSS, PCA), partial(KPCA, kernel="rbf", gamma=SCALE)),
]

RACES = [
    Race(
        f"sweep-{what}-{verb}-{rows}",
        partial(data, rows),
        partial(call, partial(ours, *model)),
        [Peer("scikit-learn", partial(call, peer))],
        score,
        "score",
        0.02,
        higher_is_better=True,
    )
    for what, data, model, peer in MODELS
    for verb, call in CALLS
    for rows in SIZES
    # The peer takes long to fit the most rows, and the models all predict by the same code.
    if rows < SIZES[-1] or verb == "fit" or what in {"svc-dense", "svc-ten-classes", "pca-dense"}
]

RACES += [
    quantile_race(f"sweep-quantile-dense-fit-{rows}", lambda n=rows: curve(n)[:2], SCALE)
    for rows in SIZES[:2]
]


def one_column(rows):
    split = curve(rows)
    return split._replace(X=3 * split.X[:, :1])


def our_kernel(call, split):
    from elefant import hsic
    from elefant.kernels import GaussKernel

    X, new, y, kernel = split.X, split.X_test[: split.X.shape[0]], split.y, GaussKernel(SCALE)
    return {
        "gram": lambda: kernel.gram(X, new),
        "expand": lambda: kernel.expand(new, X, y),
        "value": lambda: kernel.value(X[0], X[1]),
        "hsic": lambda: hsic.hsic(X, y, kernel, kernel),
        "permutations": lambda: hsic.hsic_test(X, y, kernel, kernel, n_permutations=99).statistic,
    }[call]


def their_kernel(call, split):
    from sklearn.metrics.pairwise import rbf_kernel

    X, new, y, gram = (
        split.X,
        split.X_test[: split.X.shape[0]],
        split.y,
        partial(rbf_kernel, gamma=SCALE),
    )

    def hsic(permutations):
        G, L = gram(X), gram(y[:, None])
        G -= G.mean(axis=0)
        G -= G.mean(axis=1, keepdims=True)
        for order in map(np.random.default_rng(0).permutation, [len(y)] * permutations):
            np.vdot(G, L.take(order, axis=0).take(order, axis=1))
        return np.vdot(G, L) / (len(y) - 1) ** 2

    return {
        "gram": lambda: gram(X, new),
        "expand": lambda: gram(new, X) @ y,
        "value": lambda: gram(X[:1], X[1:2])[0, 0],
        "hsic": partial(hsic, 0),
        "permutations": partial(hsic, 99),
    }[call]


RACES += [
    Race(
        f"sweep-{call}-{what}-all-{rows}",
        partial(data, rows),
        partial(our_kernel, call),
        [Peer("scikit-learn", partial(their_kernel, call))],
        lambda _, result: np.mean(result),
        "mean",
        1e-5,
    )
    for call, what, data, sizes in [
        ("gram", "dense", clusters, SIZES),
        ("gram", "float32", single, SIZES),
        ("gram", "sparse", words, SIZES),
        ("expand", "dense", curve, SIZES),
        ("value", "dense", clusters, SIZES[:1]),
        ("hsic", "dense", curve, SIZES),
        ("permutations", "dense", curve, SIZES[:2]),
        ("permutations", "low-rank", one_column, SIZES[:2]),
    ]
    for rows in sizes
]


def process():
    from sklearn.gaussian_process.kernels import RBF
    from sklearn.pipeline import make_pipeline

    dense = theirs("preprocessing:FunctionTransformer", func=lambda X: X.toarray())
    model = theirs(
        "gaussian_process:GaussianProcessRegressor",
        kernel=RBF((2 * SCALE) ** -0.5),
        alpha=0.1,
        optimizer=None,
    )
    return model, make_pipeline(dense, model)


FIXED = {"noise": 0.1, "mean": "zero", "optimize": False}
RACES += [
    Race(
        f"sweep-process-{what}-{verb}-{rows}",
        partial(data, rows),
        partial(call, partial(ours, "gp-regressor", kernel, FIXED)),
        [Peer("scikit-learn", partial(call, lambda sparse=data is words: process()[sparse]))],
        score,
        "R²",
        0.001,
        higher_is_better=True,
    )
    for what, data, kernel in [
        ("float32", single, GAUSS),
        ("sparse", words, GAUSS),
        ("numpy", curve, numpy_gauss),
    ]
    for verb, call in CALLS
    for rows in SIZES[:2]
]
