"""Support vector machines with the Gaussian kernel."""

import importlib
from functools import partial

import numpy as np
import workloads
from harness import Peer, Race


def elefant(model, gamma, settings, split):
    from elefant import svm
    from elefant.kernels import GaussKernel

    return getattr(svm, model)(GaussKernel(gamma), **settings), split.X, split.X_test


def peer(module, dtype, model, gamma, settings, split):
    """Peers get a cache that holds everything, and dense rows, on which they are faster."""
    cls = getattr(importlib.import_module(f"{module}.svm"), model)
    dense = [X.toarray() if hasattr(X, "toarray") else X for X in (split.X, split.X_test)]
    return cls(gamma=gamma, cache_size=4000, **settings), *(X.astype(dtype) for X in dense)


def fitting(build, split):
    model, X, X_test = build(split)
    return lambda: partial(model.fit(X, split.y).predict, X_test)


def predicting(build, split):
    predict = fitting(build, split)()
    return lambda: predict().copy


def accuracy(split, predict):
    return np.mean(predict() == split.y_test)


def race(name, stage, workload, model, gamma, settings, judge=(accuracy, "accuracy", 0.002)):
    task = (model, gamma, settings)
    intelex = ("scikit-learn-intelex",)
    peers = [
        Peer("scikit-learn", partial(stage, partial(peer, "sklearn", "f8", *task))),
        Peer("intelex", partial(stage, partial(peer, "sklearnex", "f8", *task)), intelex),
        Peer("intelex float32", partial(stage, partial(peer, "sklearnex", "f4", *task)), intelex),
    ]
    ours = partial(stage, partial(elefant, *task))
    return Race(name, workload, ours, peers, *judge, higher_is_better=True)


CLASSIFICATION = [
    ("letter-binary", partial(workloads.letter, binary=True), 4.0, 10),
    ("letter", workloads.letter, 4.0, 10),
    ("fashion", workloads.fashion_mnist, 0.01, 10),
    ("a9a", partial(workloads.libsvm, "a9a"), 0.05, 1),
]

RACES = [
    race(f"svc-{verb}-{name}", stage, workload, "SVC", gamma, {"C": C})
    for verb, stage in [("fit", fitting), ("predict", predicting)]
    for name, workload, gamma, C in CLASSIFICATION
]


def explained(split, predict):
    return 1 - np.mean((predict() - split.y_test) ** 2) / split.y_test.var()


def inside(split, predict):
    return np.mean(predict() > 0)


HOUSING = workloads.california_housing
RACES += [
    race("svm-nu-svc-letter", fitting, workloads.letter, "NuSVC", 4.0, {"nu": 0.1}),
    race("svm-nu-svc-letter-binary", fitting, CLASSIFICATION[0][1], "NuSVC", 4.0, {"nu": 0.1}),
    race(
        "svm-one-class-letter",
        fitting,
        workloads.letter,
        "OneClassSVM",
        4.0,
        {"nu": 0.1},
        (inside, "inside", 0.003),
    ),
    race("svm-svr-housing", fitting, HOUSING, "SVR", 0.5, {"C": 3}, (explained, "R²", 0.001)),
    race("svm-nu-svr-housing", fitting, HOUSING, "NuSVR", 0.5, {"C": 3}, (explained, "R²", 0.001)),
]


def small_housing():
    split = HOUSING()
    return split.X[:2000], split.y[:2000]


def quantile_by_elefant(scale, workload):
    from elefant.kernels import GaussKernel
    from elefant.svm import QuantileRegressor

    return lambda: QuantileRegressor(GaussKernel(scale), 3, 0.9).fit(*workload).objective_


def quantile_by_cvxopt(scale, workload):
    from cvxopt import matrix, solvers, spmatrix
    from sklearn.metrics.pairwise import rbf_kernel

    (X, y), count = workload, len(workload[1])
    box = spmatrix([1.0] * count + [-1.0] * count, range(2 * count), [*range(count)] * 2)
    rest = (
        matrix(-y),
        box,
        matrix(np.repeat([2.7, 0.3], count)),
        matrix(1.0, (1, count)),
        matrix(0.0),
    )
    options = {"show_progress": False, "reltol": 1e-5, "feastol": 1e-5}
    return lambda: solvers.qp(matrix(rbf_kernel(X, gamma=scale)), *rest, options=options)[
        "primal objective"
    ]


def quantile_race(name, workload, scale):
    peers = [Peer("CVXOPT", partial(quantile_by_cvxopt, scale), ("cvxopt",))]
    ours = partial(quantile_by_elefant, scale)
    return Race(name, workload, ours, peers, lambda _, value: value, "dual objective", 0.01)


def million_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_020_000, 16))
    y = np.sin(X[:, :4].sum(axis=1) / 2) + X[:, 4] * X[:, 5] / 2 + rng.normal(0, 0.2, len(X)) > 0
    return workloads.Split(X[:-20_000], y[:-20_000], X[-20_000:], y[-20_000:])


def nystroem(split):
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    features = Nystroem(gamma=0.02, n_components=300, random_state=0)
    return make_pipeline(features, LinearSVC(tol=1e-3)), split.X, split.X_test


RACES += [
    quantile_race("svm-quantile", small_housing, 0.5),
    Race(
        "svm-million-rows",
        million_rows,
        partial(fitting, partial(elefant, "SVC", 0.02, {"rank": 300})),
        [Peer("Nystroem, LinearSVC", partial(fitting, nystroem))],
        accuracy,
        "accuracy",
        0.01,
        higher_is_better=True,
    ),
]
