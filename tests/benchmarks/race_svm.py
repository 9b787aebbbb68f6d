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
