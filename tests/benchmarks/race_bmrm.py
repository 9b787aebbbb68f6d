"""Linear classifiers without intercept, timed to a relative gap.

Elefant is given the gap, and must prove it. Each peer is given the loosest tolerance, or the fewest
epochs, that was found to reach it. Only the fastest peers on each workload are listed.
"""

from functools import partial

import numpy as np
import workloads
from harness import Peer, Race, data_path

ALPHA = 1e-4
GAPS = {"hinge": 1e-3, "winner-takes-all": 1e-3, "logistic": 1e-5, "softmax": 1e-5}


def correlated():
    """200,000 × 100, with correlation 0.9 between neighbouring columns, and noisy labels."""
    rng = np.random.default_rng(0)
    lags = np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    X = rng.standard_normal((200_000, 100)) @ np.linalg.cholesky(0.9**lags).T
    scores = X @ rng.standard_normal(100)
    return X, (2 * scores / scores.std() + rng.logistic(size=len(X)) > 0).astype(int)


def letter():
    split = workloads.letter(binary=True)
    X = np.vstack([split.X, split.X_test])
    return (X - X.mean(axis=0)) / X.std(axis=0), np.append(split.y, split.y_test)


def fashion():
    X, y, _, _ = workloads.fashion_mnist()
    return X, y.astype(int)


def sparse(name, first_positive=None):
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(data_path(f"sparse/{name}.svm.gz"))
    X.indices, X.indptr = X.indices.astype("i4"), X.indptr.astype("i4")
    labels = np.unique(y, return_inverse=True)[1]
    return X, labels if first_positive is None else (y >= first_positive).astype(int)


DATA = {
    "correlated": correlated,
    "letter": letter,
    "a9a": partial(sparse, "a9a"),
    "w8a": partial(sparse, "w8a"),
    "news20": partial(sparse, "news20", 11),
    "fashion": fashion,
    "news20-all": partial(sparse, "news20"),
}


def objective(loss, X, y, coefficients):
    f = X @ coefficients.T
    if loss in {"hinge", "logistic"}:
        margins = (2 * y - 1) * f[:, 0]
        values = np.maximum(1 - margins, 0) if loss == "hinge" else np.logaddexp(0, -margins)
    else:
        lead = f - f[np.arange(len(y)), y, None]
        wrong = np.arange(f.shape[1]) != y[:, None]
        values = np.logaddexp.reduce(lead, 1) if loss == "softmax" else (lead + wrong).max(axis=1)
    return ALPHA / 2 * np.sum(coefficients**2) + values.mean()


def elefant(loss, data):
    from elefant.bmrm import LinearClassifier

    model = LinearClassifier(loss, ALPHA, fit_intercept=False, tol=GAPS[loss])
    return lambda: model.fit(*data).coef_


def scikit_learn(solver, loss, tol, data):
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    common = {"C": 1 / (ALPHA * len(data[1])), "fit_intercept": False, "max_iter": 100_000}
    common |= {"tol": tol, "random_state": 0}
    if loss in {"hinge", "winner-takes-all"}:
        scheme = "ovr" if loss == "hinge" else "crammer_singer"
        model = LinearSVC(loss="hinge", multi_class=scheme, **common)
    else:
        name, _, dual = solver.partition(" ")
        model = LogisticRegression(solver=name, dual=bool(dual), **common)
    return lambda: model.fit(*data).coef_


def snap_ml(solver, loss, epochs, data):
    """Its tolerance is on the change in the model, so it is given a number of epochs instead."""
    import snapml

    common = {"regularizer": ALPHA * len(data[1]), "fit_intercept": False, "tol": 1e-12}
    common |= {"max_iter": epochs, "n_jobs": int(solver[0])}
    model = (snapml.SupportVectorMachine if loss == "hinge" else snapml.LogisticRegression)(
        **common
    )

    def fit():
        model.fit(*data)
        return np.atleast_2d(model.coef_)

    return fit


def race(name, loss, minimum, settings):
    def gap(data, coefficients):
        """Anything within the target is as good as anything else."""
        return max(objective(loss, *data, coefficients) / minimum - 1, GAPS[loss])

    peers = [
        Peer(f"Snap ML, {solver}", partial(snap_ml, solver, loss, setting), ("snapml",))
        if solver[0].isdigit()
        else Peer(solver, partial(scikit_learn, solver.lower(), loss, setting))
        for solver, setting in settings.items()
    ]
    return Race(f"linear-{name}-{loss}", DATA[name], partial(elefant, loss), peers, gap, "gap ≤", 0)


RACES = [
    race("correlated", "hinge", 0.5191245, {"2 threads": 50}),
    race("correlated", "logistic", 0.46133659, {"2 threads": 20, "lbfgs": 1e-4}),
    race("letter", "hinge", 0.6146922, {"LIBLINEAR": 1, "1 thread": 40, "2 threads": 50}),
    race("letter", "logistic", 0.52133887, {"lbfgs": 5e-4, "newton-cg": 5e-4}),
    race("a9a", "hinge", 0.351762, {"LIBLINEAR": 0.3, "1 thread": 32}),
    race("a9a", "logistic", 0.32450692, {"LIBLINEAR": 3e-3, "1 thread": 16}),
    race("w8a", "hinge", 0.144326, {"LIBLINEAR": 2, "1 thread": 13}),
    race("w8a", "logistic", 0.14239859, {"LIBLINEAR dual": 3, "1 thread": 13}),
    race("news20", "hinge", 0.165218, {"LIBLINEAR": 0.1, "1 thread": 13}),
    race("news20", "logistic", 0.34776747, {"LIBLINEAR dual": 3, "1 thread": 6}),
    race("news20-all", "winner-takes-all", 0.198056, {"LIBLINEAR": 0.05}),
    race("news20-all", "softmax", 1.3636241, {"sag": 0.01}),
    race("fashion", "winner-takes-all", 0.257376, {"LIBLINEAR": 0.05}),
    race("fashion", "softmax", 0.3531486, {"newton-cg": 1e-5}),
]
