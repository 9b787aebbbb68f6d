"""Kernel matrices and expansions."""

import pkgutil
from functools import partial

import numpy as np
from harness import Peer, Race, data_path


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


def family_gram(name, settings, workload):
    from elefant.core import registry

    return partial(registry.create("kernel", name, **settings).gram, *workload)


def family_peer(path, settings, workload):
    found = pkgutil.resolve_name(f"sklearn.{path}")
    if isinstance(found, type):
        return partial(found(**settings), *workload)
    return partial(found, *workload, **settings)


def histograms():
    return np.random.default_rng(0).random((2, 4000, 16))


PAIRWISE, GP = "metrics.pairwise:", "gaussian_process.kernels:"
FAMILY = [
    ("linear", {}, PAIRWISE + "linear_kernel", {}),
    ("polynomial", {"scale": 1 / 16, "degree": 3}, PAIRWISE + "polynomial_kernel", {}),
    ("tanh", {"scale": 1 / 16}, PAIRWISE + "sigmoid_kernel", {}),
    ("cosine", {}, PAIRWISE + "cosine_similarity", {}),
    ("manhattan", {"scale": 1 / 16}, PAIRWISE + "laplacian_kernel", {}),
    ("chi-squared", {}, PAIRWISE + "chi2_kernel", {}),
    ("additive-chi-squared", {}, PAIRWISE + "additive_chi2_kernel", {}),
    ("matern12", {}, GP + "Matern", {"nu": 0.5}),
    ("matern32", {}, GP + "Matern", {"nu": 1.5}),
    ("matern52", {}, GP + "Matern", {"nu": 2.5}),
    ("rational-quadratic", {}, GP + "RationalQuadratic", {}),
    ("periodic", {}, GP + "ExpSineSquared", {}),
    ("constant", {}, GP + "ConstantKernel", {}),
    ("white", {}, GP + "WhiteKernel", {}),
]
# The tests compare the values. Two of these are defined differently in scikit-learn.
RACES += [
    Race(
        f"family-{name}",
        histograms,
        partial(family_gram, name, settings),
        [Peer("scikit-learn", partial(family_peer, *peer))],
        lambda _, gram: np.isfinite(gram).mean(),
        "finite",
        0,
        higher_is_better=True,
    )
    for name, settings, *peer in FAMILY
]


def strings(name):
    import pandas as pd

    return pd.read_csv(data_path(f"strings/{name}.csv")).iloc[:, -2].tolist()


def string_gram(weighting, length, texts):
    from elefant.kernels import StringKernel

    return partial(StringKernel(weighting, length).gram, texts)


def vectorised(dense, weighting, length, texts):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    sizes = (length if weighting == "spectrum" else 1, length)

    def gram():
        counter = CountVectorizer(analyzer="char", ngram_range=sizes, lowercase=False)
        counts = normalize(counter.fit_transform(texts))
        counts = counts.toarray() if dense else counts
        return counts @ counts.T if dense else (counts @ counts.T).toarray()

    return gram


RACES += [
    Race(
        f"string-{weighting}-{length}-{name}",
        partial(strings, name),
        partial(string_gram, weighting, length),
        [
            Peer(
                f"CountVectorizer, {product}",
                partial(vectorised, product == "BLAS", weighting, length),
            )
            for product in ("sparse", "BLAS")
        ],
        lambda _, gram: gram.mean(),
        "mean",
        1e-9,
    )
    for name in ("splice", "reuters")
    for weighting, length in [("spectrum", 3), ("spectrum", 6), ("bounded", 5)]
]
