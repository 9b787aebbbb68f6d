import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from elefant.core import Kernel
from elefant.core.testing import check_model
from elefant.kernels import GaussKernel, LinearKernel, PolynomialKernel
from elefant.svm import SVC, NuSVC, small_pairs


def blobs(rows=300, features=6, classes=3):
    return datasets.make_classification(
        rows, features, n_informative=4, n_redundant=0, n_classes=classes, random_state=0
    )


@parametrize_with_checks([SVC(tol=1e-10)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["gauss", "linear", 2 * GaussKernel(0.1) + LinearKernel()])
def test_conformance(kernel):
    X, y = blobs()
    check_model(SVC(kernel), pd.DataFrame(X, columns=list("abcdef")), np.array(list("xyz"))[y])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        (GaussKernel(0.2), {"gamma": 0.2}),
        (LinearKernel(), {"kernel": "linear"}),
        (PolynomialKernel(0.1, 1, 3), {"kernel": "poly", "gamma": 0.1, "coef0": 1}),
    ],
)
def test_fitted_attributes_mean_what_they_do_in_scikit_learn(kernel, settings, classes, rng):
    X, y = blobs(classes=classes)
    X[:, 0] += 7
    shared = {"C": 2, "tol": 1e-8, "class_weight": {0: 2.0}, "decision_function_shape": "ovo"}
    weights = rng.uniform(0.5, 2, len(y))
    ours, theirs = (
        m.fit(X, y, weights) for m in (SVC(kernel, **shared), svm.SVC(**settings, **shared))
    )
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-2)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=5e-3)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), 2e-3, 2e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    if settings.get("kernel") == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


@pytest.mark.parametrize("cache_size", [0.2, 12, 200])
def test_pairs_that_share_rows_reach_the_same_machines(cache_size):
    X, y = blobs(2400, 120)
    ours = SVC(GaussKernel(0.01), 3, cache_size=cache_size).fit(X, y)
    theirs = svm.SVC(gamma=0.01, C=3).fit(X, y)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-3)
    assert (ours.predict(X + 0.3) == theirs.predict(X + 0.3)).mean() > 0.997


@pytest.mark.parametrize("count", [1200, 2000])
def test_a_newton_start_spares_an_ill_conditioned_problem_its_pair_steps(
    count, rng, instruction_set
):
    X = rng.normal(size=(count, 7))
    y = X.sum(axis=1) + rng.normal(size=count) > 0
    model = SVC("linear").fit(X * np.logspace(0, 3, 7), y)
    assert model.converged_
    assert model.n_iter_[0] < 10 * count


def test_rows_and_classes_of_weight_zero_count_as_absent(rng):
    X, y = blobs(classes=4)
    weights = (y != 1) * rng.integers(0, 2, len(y))
    kept = np.flatnonzero(weights)
    weighted, dropped = SVC().fit(X, y, weights), SVC().fit(X[kept], y[kept])
    assert_array_equal(weighted.classes_, [0, 2, 3])
    assert_array_equal(weighted.support_, kept[dropped.support_])
    assert_array_equal(weighted.decision_function(X), dropped.decision_function(X))


@pytest.mark.parametrize("kernel", ["gauss", GaussKernel(0.2), "linear"])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_a_huge_shift_changes_nothing(kernel, convert):
    X, y = blobs(classes=2)
    expected = SVC(kernel, tol=1e-7).fit(X, y).decision_function(X)
    far = convert(X + 1e8)
    assert_allclose(SVC(kernel, tol=1e-7).fit(far, y).decision_function(far), expected, atol=1e-4)


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_defaults_do_as_well_on_raw_columns_as_a_scaled_peer(load):
    X, y = load(return_X_y=True)
    assert (
        cross_val_score(SVC(), X, y).mean() > cross_val_score(svm.SVC(), scale(X), y).mean() - 0.02
    )


def test_defaults_keep_up_on_images():
    X, y = datasets.load_digits(return_X_y=True)
    assert cross_val_score(SVC(), X, y).mean() > cross_val_score(svm.SVC(), X, y).mean() - 0.01


def test_a_named_kernel_takes_parameters_and_survives_cloning():
    X, y = blobs()
    model = clone(SVC().set_params(kernel__scale=0.3))
    assert model.fit(X, y).kernel_.scale == 0.3
    search = GridSearchCV(SVC(), {"kernel__scale": [1e-9, 0.1, 1e3]}).fit(X, y)
    assert search.best_params_ == {"kernel__scale": 0.1}


def test_a_strangers_kernel_or_function_trains_even_on_strings():
    class SharedLetters(Kernel):
        def block(self, X1, X2):
            return np.array([[len(set(a) & set(b)) for b in X2] for a in X1])

    words = ["aab", "abc", "bca", "xyz", "zzy", "yxx"]
    assert SVC(SharedLetters()).fit(words, [0, 0, 0, 1, 1, 1]).predict(["cab", "zx"]).tolist() == [
        0,
        1,
    ]
    X, y = blobs()
    by_function = SVC(lambda A, B: A @ B.T, tol=1e-7).fit(X, y)
    assert_array_equal(by_function.predict(X), SVC("linear", tol=1e-7).fit(X, y).predict(X))


def test_changing_the_training_array_does_not_reach_the_model():
    X, y = blobs()
    queries, model = X.copy(), SVC().fit(X, y)
    X[:] = 0
    assert_array_equal(model.predict(queries), SVC().fit(queries, y).predict(queries))


def test_stopping_early_is_reported():
    with pytest.warns(ConvergenceWarning, match="iteration-limit after 5 iterations"):
        model = SVC(max_iter=5).fit(*blobs())
    assert (model.converged_, model.status_) == (False, "iteration-limit")


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"C": 0}, ValueError, "C=0 must be above 0"),
        ({"C": "1"}, TypeError, "must be a number"),
        ({"tol": np.nan}, ValueError, "tol=nan"),
        ({"kernel": "gaus"}, LookupError, "did you mean 'gauss'"),
        ({"class_weight": {7: 1}}, ValueError, "class_weight names 7"),
        ({"class_weight": {0: 0, 1: 0}}, ValueError, "at least 2 classes"),
        ({"kernel": PolynomialKernel(1e200)}, ValueError, "PolynomialKernel.* NaN or infinity"),
    ],
)
def test_bad_settings_are_named_and_leave_the_model_unfitted(settings, error, message):
    X, y = blobs()
    model = SVC(**settings)
    with pytest.raises(error, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_missing_values_and_strings_are_named():
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        SVC().fit(pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [0.5, 1]}), [0, 1])
    with pytest.raises(ValueError, match="try 'string'"):
        SVC().fit(["ab", "cd"], [0, 1])


@pytest.mark.parametrize("model", [SVC(C=5), NuSVC(nu=0.2)], ids=["C", "nu"])
def test_pairs_solved_together_match_pairs_solved_alone(model, rng, monkeypatch, instruction_set):
    # Bands of several classes and of one, around a class that is too large for any.
    monkeypatch.setattr(small_pairs, "BAND_ROWS", 30)
    monkeypatch.setattr(small_pairs, "MOST_ROWS", 40)
    y = rng.permutation(np.repeat(np.arange(7), [9, 12, 8, 45, 35, 10, 11]))
    X, weights = (
        rng.normal(size=(7, 3))[y] + rng.normal(0, 0.6, (len(y), 3)),
        rng.uniform(1, 2, 130),
    )
    settings = {"tol": 1e-9, "decision_function_shape": "ovo"}
    together = clone(model).set_params(**settings).fit(X, y, weights)
    alone = clone(together).set_params(max_iter=10**6).fit(X, y, weights)
    assert_allclose(together.decision_function(X), alone.decision_function(X), atol=1e-5)
    assert_allclose(together.objective_, alone.objective_, rtol=1e-8)


def test_one_row_gets_the_decisions_that_it_has_among_many(rng):
    X, y = rng.normal(size=(600, 3)), np.arange(600) % 5
    model = SVC(decision_function_shape="ovo").fit(X, y)
    assert_allclose(model.decision_function(X[:1]), model.decision_function(X)[:1], atol=1e-12)
