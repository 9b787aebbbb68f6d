import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

from elefant import bmrm
from elefant.core import Loss, load, registry, save
from elefant.core.loss import StructuredLoss
from elefant.core.problems import RegularisedRisk


class NumpyHinge(Loss):
    def evaluate(self, f, y):
        return np.maximum(0, 1 - y * f), -y * (y * f < 1)


class Sunken(NumpyHinge):
    def evaluate(self, f, y):
        values, slopes = super().evaluate(f, y)
        return values - 5, slopes


class Chain(StructuredLoss):
    """Three binary labels, with a weight for each input and one for neighbours that agree."""

    def weight_shape(self, X, y):
        return (2, 1)

    def _features(self, x):
        options = np.array(list(itertools.product([-1, 1], repeat=3)))
        return options, np.c_[options @ x, (options[:, 1:] * options[:, :-1]).sum(axis=1)]

    def risk(self, weights, X, y):
        value, slope = 0.0, np.zeros(2)
        for x, labels in zip(X, y, strict=True):
            options, features = self._features(x)
            errors = (options != labels).sum(axis=1)
            features = features - features[errors.argmin()]
            scores = features @ weights[:, 0] + errors
            value, slope = value + scores.max(), slope + features[scores.argmax()]
        return value / len(X), slope[:, None] / len(X)

    def predict(self, weights, X):
        return [options[(f @ weights).argmax()] for options, f in map(self._features, X)]


@pytest.fixture(scope="module")
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


@pytest.fixture
def registered(monkeypatch):
    """Registers losses for one test only."""
    monkeypatch.setattr(registry, "__dict__", vars(type(registry)()))
    return lambda name, cls: registry.register("loss", name, cls)


def test_a_loss_in_numpy_plugs_in_by_name(cancer, registered, tmp_path):
    registered("numpy-hinge", NumpyHinge)
    model = bmrm.LinearClassifier("numpy-hinge", 0.01, tol=1e-8).fit(*cancer)
    assert model.solver_ == "bmrm"
    assert_allclose(
        model.coef_, bmrm.LinearClassifier(alpha=0.01, tol=1e-8).fit(*cancer).coef_, 0, 1e-3
    )
    save(model, tmp_path / "m.elefant")
    assert load(tmp_path / "m.elefant").score(*cancer) == model.score(*cancer)
    with pytest.raises(ValueError, match="use 'bmrm'"):
        model.set_params(solver="dual-cd").fit(*cancer)


def test_a_subclass_that_redefines_a_built_in_loss_is_obeyed(cancer):
    doubled = type("Doubled", (bmrm.HingeLoss,), {})
    doubled.evaluate = lambda self, f, y: tuple(2 * part for part in NumpyHinge().evaluate(f, y))
    expected = 2 * bmrm.LinearClassifier(alpha=0.01).fit(*cancer).objective_
    assert bmrm.LinearClassifier(doubled(), 0.02).fit(*cancer).objective_ == pytest.approx(
        expected, 2e-3
    )


def test_a_negative_loss_needs_a_floor_only_under_l1(cancer):
    expected = bmrm.LinearClassifier(alpha=0.01, tol=1e-6).fit(*cancer).objective_ - 5
    model = bmrm.LinearClassifier(Sunken(), 0.01, tol=1e-6).fit(*cancer)
    assert model.objective_ == pytest.approx(expected, 2e-6)
    with pytest.raises(ValueError, match="floor"):
        model.set_params(penalty="l1").fit(*cancer)


def test_a_structured_loss_plugs_in_by_name(rng, registered, tmp_path):
    registered("chain", Chain)
    y = np.repeat(rng.choice([-1, 1], (20, 1)), 3, axis=1)
    X = list(y + rng.standard_normal(y.shape))
    model = bmrm.StructuredPredictor("chain", 0.1, tol=1e-6).fit(X, y)
    for step in 0.05 * rng.standard_normal((30, 2, 1)):
        w = model.coef_ + step
        assert Chain().risk(w, X, y)[0] + 0.05 * np.sum(w**2) >= model.objective_ - model.gap_
    save(model, tmp_path / "m.elefant")
    assert np.mean(load(tmp_path / "m.elefant").predict(X) == y) > np.mean(np.sign(X) == y)


def test_a_bare_function_is_minimised(instruction_set):
    target = np.array([3.0, -0.2, 7.0])

    def risk(w):
        return abs(w - target).sum(), np.sign(w - target)

    problem = RegularisedRisk(risk, np.zeros(3), l2=0.5, unpenalised=1, tol=1e-10)
    result = bmrm.BMRM().solve(problem)
    assert result.converged
    assert_allclose(result.x, [2, -0.2, 7], atol=1e-4)


def test_it_needs_a_third_of_the_passes_of_plain_cutting_planes(cancer):
    steady, plain = (
        bmrm.LinearClassifier("logistic", solver=bmrm.BMRM(stabilise), fit_intercept=False).fit(
            *cancer
        )
        for stabilise in (True, False)
    )
    assert steady.objective_ == pytest.approx(plain.objective_, 1e-3)
    assert steady.n_passes_ <= plain.n_passes_ / 3


def test_a_fan_of_planes_saves_most_passes_on_an_easy_problem_too(cancer):
    steady, plain = (
        sum(
            bmrm.LinearClassifier("hinge", alpha, solver=solver).fit(*cancer).n_passes_
            for alpha in (9e-4, 1e-3, 1.1e-3)
        )
        for solver in ("bmrm", bmrm.BMRM(stabilise=False))
    )
    assert steady <= 0.4 * plain


def test_a_small_bundle_still_converges(cancer):
    model = bmrm.LinearClassifier(alpha=0.1, solver=bmrm.BMRM(max_planes=4)).fit(*cancer)
    assert model.objective_ == pytest.approx(
        model.set_params(solver="auto").fit(*cancer).objective_, 1e-3
    )


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_plane_that_is_flat_but_for_rounding_does_not_stall_the_search(loss):
    # With balanced classes, the first plane is flat along the intercept, which L1 leaves free.
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = 0.1 * rng.normal(size=(150, 1))
        score = X[:, 0] + 0.1 * rng.normal(size=150)
        model = bmrm.LinearClassifier(loss, 0.01, penalty="l1", solver="bmrm")
        assert model.fit(X, score > np.median(score)).status_ == "optimal"
