"""Agreement with scikit-learn on public data sets, cut to sizes that it fits in a second or so."""

import itertools

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import scale

from elefant.kernels import GaussKernel
from elefant.svm import SVC


@pytest.fixture
def read(data_folder, read_table):
    def read(name):
        if name == "usps":
            arrays = np.load(data_folder / "tables/usps.npz")
            return arrays["X"], arrays["y"]
        if name in {"a9a.svm.gz", "heart_scale"}:
            X, y = load_svmlight_file(data_folder / "sparse" / name)
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
            return X, y
        return read_table(name)

    return read


def dual_objective(model, gamma):
    vectors, coefficients = model.support_vectors_, model.dual_coef_
    coefficients = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
    members = np.split(np.arange(vectors.shape[0]), np.cumsum(model.n_support_)[:-1])
    total = 0
    for a, b in itertools.combinations(range(len(members)), 2):
        x = np.concatenate([coefficients[b - 1, members[a]], coefficients[a, members[b]]])
        rows = vectors[np.concatenate([members[a], members[b]])].astype(float)
        total += x @ rbf_kernel(rows, gamma=gamma) @ x / 2 - abs(x).sum()
    return total


@pytest.mark.parametrize(
    ("name", "gamma"),
    [("letter", 0.02), ("usps", 0.01), ("dna", 0.01), ("a9a.svm.gz", 0.05), ("heart_scale", 0.1)],
)
def test_objective_and_predictions_match_scikit_learn(read, name, gamma):
    X, y = read(name)
    train = slice(min(len(y) * 2 // 3, 4000))
    ours = SVC(GaussKernel(gamma), 10).fit(X[train], y[train])
    theirs = svm.SVC(gamma=gamma, C=10).fit(X[train], y[train])
    assert dual_objective(ours, gamma) == pytest.approx(dual_objective(theirs, gamma), rel=1e-4)
    assert ours.objective_.sum() == pytest.approx(dual_objective(ours, gamma), rel=1e-5)
    assert (ours.predict(X[-2000:]) == theirs.predict(X[-2000:])).mean() >= 0.998


@pytest.mark.parametrize(
    ("name", "prepare", "slack"), [("spam", scale, 0.02), ("usps", np.asarray, 0.01)]
)
def test_defaults_on_raw_columns_keep_up(read, name, prepare, slack):
    X, y = read(name)
    folds = KFold(2, shuffle=True, random_state=0)
    peer = cross_val_score(svm.SVC(), prepare(X), y, cv=folds).mean()
    assert cross_val_score(SVC(), X, y, cv=folds).mean() > peer - slack
