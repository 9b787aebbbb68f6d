"""Ordinary but awkward inputs, through every registered model that learns from rows."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from elefant.core import registry

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NAMES = [
    name
    for name in registry.names("model")
    if registry.entry("model", name).distribution
    and getattr(registry.get("model", name), "takes_rows", True)
    and name != "structured-predictor"
]
RNG = np.random.default_rng(0)
# Multiples of 1/64, which float32 and a shift by 1e8 both keep exactly.
X = np.round(RNG.normal(size=(60, 3)) * 64) / 64
TARGETS = X[:, 0] + np.sin(2 * X[:, 1]) + RNG.normal(0, 0.3, 60)


@pytest.fixture(params=NAMES)
def subject(request):
    return Subject(request.param)


class Subject:
    def __init__(self, name):
        self.name, self.cls = name, registry.get("model", name)
        parameters = inspect.signature(self.cls).parameters
        wanted = {"random_state": 0, "tol": 1e-7, "max_iter": 30 if "gp" in name else None}
        self.settings = {k: v for k, v in wanted.items() if k in parameters and v is not None}
        self.tags = self.cls().__sklearn_tags__()
        self.y = TARGETS > 0 if self.tags.estimator_type == "classifier" else TARGETS
        self.scales_itself = getattr(self.cls(), "kernel", None) == "gauss"

    def fit(self, rows, y=None, **more):
        return self.cls(**self.settings).fit(rows, self.y if y is None else y, **more)

    def output(self, model, rows):
        if hasattr(model, "ranking_"):
            return np.argsort(np.argsort(model.ranking_[:3]))
        if self.name == "nearest-neighbors":
            return model.kneighbors(rows)[0]
        methods = ("predict_proba", "decision_function", "predict", "transform")
        return next(getattr(model, name) for name in methods if hasattr(model, name))(rows)

    def result(self, rows):
        return self.output(self.fit(rows), rows)


def test_layout_and_type_do_not_matter_and_the_input_is_untouched(subject):
    frozen, expected = X.copy(), subject.result(X)
    frozen.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for rows in (
        frozen,
        X.tolist(),
        np.asfortranarray(X),
        strided,
        X.astype("f4"),
        pd.DataFrame(X),
    ):
        assert_allclose(subject.result(rows), expected, atol=2e-3)
        assert_array_equal(rows, X)


def test_untidy_sparse_rows_give_the_dense_answer(subject):
    if not subject.tags.input_tags.sparse:
        pytest.skip("the model takes dense rows only")
    columns, starts = np.tile([2, 0, 1, 2], 60), np.arange(0, 241, 4)
    messy = scipy.sparse.csr_array(
        ((X[:, [2, 0, 1, 2]] * [0.5, 1, 1, 0.5]).ravel(), columns, starts)
    )
    assert_allclose(subject.result(messy), subject.result(X), atol=5e-3)
    assert_array_equal(messy.indices, np.tile([2, 0, 1, 2], 60))


@pytest.mark.parametrize(
    "change", [lambda X: X + 1e8, lambda X: np.c_[X, np.full(60, 2024)]], ids=["shift", "constant"]
)
def test_a_huge_shift_or_a_constant_column_has_no_effect(subject, change):
    if subject.name == "linear-novelty":
        pytest.skip("the model has no intercept")
    assert_allclose(subject.result(change(X)), subject.result(X), atol=5e-3)


def test_a_kernel_by_name_copes_with_one_huge_column(subject):
    if not subject.scales_itself:
        pytest.skip("the model keeps the columns' units")
    assert_allclose(subject.result(X * [1, 1, 2**17]), subject.result(X), atol=5e-3)


def test_repeated_rows_give_finite_results(subject):
    rows = np.vstack([X[:20], X[:20], X[:20] + 1e-13])
    assert np.isfinite(subject.result(rows)).all()


def test_rows_of_weight_zero_count_as_absent(subject):
    if "sample_weight" not in inspect.signature(subject.cls.fit).parameters:
        pytest.skip("the model takes no weights")
    kept = np.arange(60) % 3 > 0
    weighted, dropped = (
        subject.fit(X, sample_weight=1.0 * kept),
        subject.fit(X[kept], subject.y[kept]),
    )
    assert_allclose(subject.output(weighted, X), subject.output(dropped, X), atol=5e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named_with_its_position(subject, bad):
    rows = X.copy()
    rows[7, 2] = bad
    with pytest.raises(ValueError, match=r"X contains (NaN|infinity) at row 7, column 2"):
        subject.fit(rows)


def test_changing_the_training_arrays_does_not_reach_the_model(subject):
    rows, y = X.copy(), subject.y.copy()
    model = subject.fit(rows, y)
    rows[:], y[:] = 0, 0
    assert_array_equal(subject.output(model, X), subject.result(X))


def test_threads_do_not_change_the_result(subject):
    with threadpool_limits(1):
        expected = subject.result(X)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(subject.result, [X, X]):
            assert_allclose(result, expected, atol=1e-6)
