"""Agreement with scikit-learn on public data sets, cut to sizes that it fits in a second or so."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import scale

import elefant.svm
from elefant.kernels import GaussKernel, StringKernel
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


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_regression_and_novelty_match_scikit_learn(read, name):
    X, y = read("california_housing")
    X, y = scale(X[::10]), y[::10] / 1e5
    settings = {"nu": 0.2} if name == "OneClassSVM" else {"C": 3}
    ours = getattr(elefant.svm, name)(GaussKernel(0.5), **settings).fit(X, y)
    theirs = getattr(svm, name)(gamma=0.5, **settings).fit(X, y)
    method = "decision_function" if name == "OneClassSVM" else "predict"
    assert abs(getattr(ours, method)(X) - getattr(theirs, method)(X)).max() < 0.01


@pytest.mark.parametrize(
    ("name", "kernel", "least"),
    [
        ("promoters", StringKernel("bounded", 6), 0.9),
        ("splice", StringKernel("spectrum", 6), 0.7),
        ("scop_1_1", StringKernel("spectrum", 3), 0.8),
        ("reuters", StringKernel("expdecay", 1.5), 0.95),
    ],
)
def test_string_kernels_train_from_lists_of_strings(data_folder, name, kernel, least):
    table = pd.read_csv(data_folder / "strings" / f"{name}.csv").sample(frac=1, random_state=0)[
        :900
    ]
    strings, y = table.iloc[:, -2].tolist(), table.label == table.label.mode()[0]
    assert cross_val_score(SVC(kernel, 10), strings, y, cv=3, scoring="roc_auc").mean() > least


@pytest.mark.parametrize(
    ("script", "table", "expected"),
    [("svm_ionosphere", "ionosphere", [0.95, 0.95]), ("svm_quantiles", "mcycle", [0.9, 0.5, 0.1])],
)
def test_the_manuals_examples(data_folder, script, table, expected, tmp_path, monkeypatch, capsys):
    arguments = [script, str(data_folder / f"tables/{table}.csv"), str(tmp_path / "picture.png")]
    monkeypatch.setattr("sys.argv", arguments)
    runpy.run_path(Path(__file__).parents[3] / "docs" / "examples" / f"{script}.py")
    printed = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert printed == pytest.approx(expected, abs=0.04)
