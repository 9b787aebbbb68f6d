import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_iris, load_wine, make_moons

from elefant.cli.tuning import tune
from elefant.core import Model, load, registry, save
from elefant.svm import SVC


class Mean(Model):
    """A stranger's model that knows nothing of scikit-learn."""

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y):
        self.mean_, self.std_ = y.mean() + self.shift, y.std()
        return self

    def predict(self, X, return_std=False):
        mean = np.full(len(X), self.mean_)
        return (mean, np.full(len(X), self.std_)) if return_std else mean


class Doubler(Model):
    def fit(self, X, y=None):
        self.width_ = X.shape[1]
        return self

    def transform(self, X):
        return 2 * X


registry.register("model", "test-mean", Mean)
registry.register("model", "test-doubler", Doubler)


@pytest.fixture
def trained(elefant, customers):
    customers.to_csv("train.csv", index=False)
    elefant("train train.csv --model svc --set C=10 -o m.elefant")
    return [row[0] for row in elefant("predict m.elefant train.csv").rows]


def test_a_sample_is_scored_beside_a_baseline_and_then_fitted_on_all_rows(elefant):
    report = elefant(
        "train sample:wine --model svc --set kernel.scale=1e-4 -o m.elefant --json"
    ).json
    assert report["baseline"]["accuracy"] == pytest.approx(71 / 178)
    assert 0.6 < report["accuracy"] < 0.8
    X, y = load_wine(return_X_y=True)
    expected = SVC().set_params(kernel__scale=1e-4).fit(X, y)
    assert_array_equal(load("m.elefant").decision_function(X), expected.decision_function(X))
    assert elefant("evaluate m.elefant sample:wine --json").json["accuracy"] == expected.score(X, y)


def test_the_score_is_never_the_training_score(elefant, rng):
    np.savez("noise.npz", X=rng.normal(size=(200, 9)), y=rng.integers(0, 2, 200))
    assert (
        elefant("train noise.npz --model svc --set C=1000 -o m.elefant --json").json["accuracy"]
        < 0.62
    )
    assert elefant("evaluate m.elefant noise.npz --json").json["accuracy"] == 1
    assert "accuracy" not in elefant("train noise.npz --model svc --no-score --json").json


def test_prediction_matches_columns_by_name(elefant, customers, trained):
    assert trained[0] == "prediction"
    assert (trained[1:] == customers.label).mean() > 0.9
    shuffled = customers.drop(columns=["label", "id"]).iloc[:, ::-1].rename(columns=str.upper)
    shuffled.assign(remark="new").to_csv("new.csv", index=False, sep=";", decimal=",")
    assert [row[0] for row in elefant("predict m.elefant new.csv").rows] == trained
    customers.drop(columns="label").to_csv("bare.csv", index=False, header=False)
    assert [row[0] for row in elefant("predict m.elefant bare.csv").rows] == trained
    assert load("m.elefant").predict(shuffled).tolist() == trained[1:]


def test_a_missing_column_or_a_new_category_is_named(elefant, customers, trained):
    customers.drop(columns="age").to_csv("new.csv", index=False)
    assert "lacks the column 'age'" in elefant("predict m.elefant new.csv", fails=True)
    customers[:1].assign(region="Mars").to_csv("new.csv", index=False)
    result = elefant("predict m.elefant new.csv")
    assert "column 'region': the model has no category 'Mars'" in result.err
    assert len(result.rows) == 2


def test_text_that_a_spreadsheet_would_run_stays_text(elefant):
    labels = ["=1+1", "@SUM(A1)", "-5", 'say "a,b"']
    pd.DataFrame({"x": np.arange(40), "y": np.repeat(labels, 10)}).to_csv("d.csv", index=False)
    elefant("train d.csv --model svc --set C=100 -o m.elefant")
    elefant("predict m.elefant d.csv -o out.csv")
    assert pd.read_csv("out.csv").prediction[5::10].tolist() == [
        "'=1+1",
        "'@SUM(A1)",
        "-5",
        labels[3],
    ]
    assert elefant("predict m.elefant d.csv --json").json["prediction"][5::10] == labels


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_model_remembers_its_libsvm_base_and_width(elefant, zero_based):
    X, y = load_iris(return_X_y=True)
    dump_svmlight_file(X, y, "train.svm", zero_based=zero_based)
    elefant("train train.svm --model svc -o m.elefant")
    for new, same in [(X * [0, 1, 1, 0], X * [0, 1, 1, 0]), (np.hstack([X, X]), X)]:
        dump_svmlight_file(new, y, "new.svm", zero_based=zero_based)
        found = elefant("predict m.elefant new.svm --json").json["prediction"]
        assert found == SVC().fit(X, y).predict(same).tolist()
    dump_svmlight_file(X, y, "other.svm", zero_based=not zero_based)
    assert "number the features from" in elefant("predict m.elefant other.svm", fails=True)


def test_a_text_column_goes_to_a_string_kernel(elefant, rng):
    texts = ["".join(rng.choice(list(letters), 40)) for letters in ["ab c,", "bcd\n "] * 20]
    pd.DataFrame({"newid": range(40), "text": texts, "y": ["p", "q"] * 20}).to_csv(
        "d.csv", index=False
    )
    assert elefant("train d.csv --model svc -o m.elefant --json").json["accuracy"] == 1
    Path("new.csv").write_text("text\nab aab\nddc d\n")
    assert elefant("predict m.elefant new.csv").rows == [["prediction"], ["p"], ["q"]]


def test_columns_are_scaled_where_the_model_gains_and_loading_keeps_that(elefant):
    assert "scaled" in elefant("train sample:wine --model svc --kernel linear -o m.elefant").err
    X, y = load_wine(return_X_y=True)
    assert (load("m.elefant").predict(X) == [f"class_{c}" for c in y]).mean() > 0.98
    assert "scaled" not in elefant("train sample:wine --model svc").err


def test_every_method_of_a_loaded_model_sees_scaled_columns(elefant):
    X, _ = load_wine(return_X_y=True)
    elefant("train sample:wine --model linear-classifier --set loss=softmax -o m.elefant")
    model = load("m.elefant")
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    elefant("train sample:wine --model nearest-neighbors --target target -o m.elefant")
    model = load("m.elefant")
    assert [row[0] for row in model.radius_neighbors(X[:3], 0.1)[1]] == [0, 1, 2]
    assert model.kneighbors_graph().shape == (len(X), len(X))


def test_a_strangers_models_need_no_code_of_ours(elefant):
    Path("d.csv").write_text("a,y\n1,0.5\n2,1.5\n3,2.5\n4,3.5\n5,4.5\n")
    elefant("train d.csv --model test-mean --set shift=1 -o m.elefant")
    header, first, *_ = elefant("predict m.elefant d.csv").rows
    assert header == ["prediction", "std", "lower", "upper"]
    assert_allclose(np.array(first, float), [3.5, 2**0.5, 3.5 - 2.7718, 3.5 + 2.7718], atol=1e-4)
    report = elefant("evaluate m.elefant d.csv --json").json
    assert (report["rmse"], report["r2"]) == pytest.approx((3**0.5, -0.5))
    elefant("train d.csv --model test-doubler --target y -o m.elefant")
    assert elefant("transform m.elefant d.csv").rows[:3] == [["component_1"], ["2"], ["4"]]
    assert "try elefant transform" in elefant("predict m.elefant d.csv", fails=True)


@pytest.mark.parametrize("named", [False, True])
def test_a_model_saved_from_python_works_on_files(elefant, named):
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = SVC().fit(X if named else X.to_numpy(), y)
    save(model, "m.elefant")
    X.iloc[:, :: -1 if named else 1].assign(kind=y).to_csv("d.csv", index=False)
    assert elefant("evaluate m.elefant d.csv --json").json["accuracy"] > 0.95


def test_tuning_finds_what_the_defaults_miss_and_leaves_set_values(elefant, rng):
    X = rng.uniform(size=(600, 2))
    y = (X * 4).astype(int).sum(axis=1) % 2
    np.savez("board.npz", X=X, y=y)
    assert elefant("train board.npz --model svc --json").json["accuracy"] < 0.75
    assert elefant("train board.npz --model svc --tune --json").json["accuracy"] > 0.85
    assert list(elefant("train board.npz --model svc --set C=5 --tune --json").json["tuned"]) == [
        "kernel"
    ]
    found = tune(SVC(), X, y, space={"kernel__scale": [1e-3, 50.0], "C": [1e-3, 10]})
    assert found.parameters == {"kernel__scale": 50.0, "C": 10}
    assert found.model.score(X, y) > 0.9


def test_list_and_describe(elefant, trained):
    assert "svc" in elefant("list model").out.split()
    assert "gauss" in elefant("list --json").json["kernel"]
    assert elefant("describe svc --json").json["parameters"]["tol"] == 1e-3
    assert "exp(-scale·d²)" in elefant("describe gauss").out
    report = elefant("describe m.elefant --json").json
    assert (report["parameters"]["C"], report["columns"]["region"]) == (10, "category")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian x", "did you mean 'train'"),
        ("train absent.csv --model svc", "absent.csv: No such file"),
        ("train train.csv --model svm", "did you mean 'svc'|'svr'"),
        ("train train.csv --model svc --set C", "NAME=VALUE"),
        ("train train.csv --model svc --set gamma=1", "no parameter 'gamma'"),
        ("train train.csv --model svc --target lable", "no column 'lable'.*'label'"),
        ("train train.csv --model svc -o train.csv", "one of the inputs"),
        ("train train.csv --model svc -o no/m.elefant", "no folder no"),
        ("train train.csv --model svc --plot p.bmp", "file type"),
        ("predict train.csv train.csv", "not a model file"),
        ("describe gaus", "did you mean 'gauss'"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(elefant, trained, command, message):
    assert re.search(message, elefant(command, fails=True))


@pytest.mark.parametrize(
    "arguments",
    [
        "moons.npz --model svc",
        "sample:iris --model svc",
        "line.npz --model test-mean",
        "sample:diabetes --model test-mean",
        "moons.npz --model test-doubler",
        "sample:iris --model svc --kernel linear --plot-kind ranking",
    ],
)
def test_plots_are_drawn(elefant, arguments):
    X, y = make_moons(100, noise=0.2, random_state=0)
    np.savez("moons.npz", X=X, y=np.array([r"$\bad{$", "_b"])[y])
    np.savez("line.npz", X=X[:, 0], y=X[:, 1])
    elefant(f"train {arguments} --plot p.png")
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_help_imports_nothing_heavy():
    script = (
        "import sys, atexit; from elefant.cli.main import main;"
        "atexit.register(lambda: print({'pandas', 'scipy', 'sklearn'} & set(sys.modules)));"
        "main(['train', '--help'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
