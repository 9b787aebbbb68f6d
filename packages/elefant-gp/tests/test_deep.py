"""Deep Gaussian processes."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from elefant.core.testing import check_model
from elefant.gp import DeepGPRegressor, Gaussian, GPRegressor, Problem
from elefant.gp.deep.layer import HiddenLayer
from elefant.gp.deep.training import backward, forward
from elefant.gp.inference.belief import Belief, Pull
from elefant.gp.inference.stochastic import basis_of
from elefant.kernels import GaussKernel, LinearKernel, MaternKernel

KERNELS = [0.7 * GaussKernel(np.array([0.5, 0.2])), 0.5 * MaternKernel(2.0) + 0.1 * LinearKernel()]
SHORT = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def step(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1990, 2020, (rows, 1))
    return X, 5000 + 300 * (X[:, 0] > 2005) + rng.normal(0, 15, rows)


def random_layer(kernel, rng):
    roots = np.tril(rng.normal(0, 0.1, (2, 4, 4))) + 0.5 * np.eye(4)
    return HiddenLayer(
        kernel, rng.normal(size=(4, 2)), rng.normal(size=(2, 4)), roots, rng.normal(size=(2, 2))
    )


@SHORT
@parametrize_with_checks([DeepGPRegressor(max_iter=7, inducing=20, n_samples=8)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@SHORT
@pytest.mark.parametrize("kernel", ["matern", KERNELS[1]])
def test_conformance(kernel, rng):
    X = rng.normal(size=(30, 2))
    check_model(DeepGPRegressor(kernel, n_layers=3, max_iter=10, inducing=X[:6]), X, X[:, 0] ** 2)


def test_a_fit_says_whether_its_bound_levelled_off():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        short = DeepGPRegressor(inducing=10, max_iter=3).fit(*step(40))
    long = DeepGPRegressor(inducing=10, max_iter=60).fit(*step(40))
    assert (short.converged_, short.status_) == (False, "iteration-limit")
    assert (long.converged_, long.status_) == (True, "optimal")


def test_a_layers_marginals_and_divergence(rng):
    layer, X = random_layer(KERNELS[0], rng), rng.normal(size=(6, 2))
    own, cross = layer.kernel(layer.points), layer.kernel(layer.points, X)
    factor, regression = np.linalg.cholesky(own), np.linalg.solve(own, cross)
    at, divergence = layer.marginals(X), 0
    for c, (mean, root) in enumerate(zip(layer.means, layer.roots, strict=True)):
        mean, covariance = factor @ mean, factor @ root.T @ root @ factor.T
        variances = layer.kernel.diag(X) + np.diag(regression.T @ (covariance - own) @ regression)
        assert_allclose(at.means[c], mean @ regression, atol=1e-3)
        assert_allclose(at.deviations[c] ** 2, variances, atol=1e-3)
        prior, belief = (
            stats.multivariate_normal(*pair) for pair in [(None, own), (mean, covariance)]
        )
        spread = np.trace(np.linalg.solve(own, covariance))
        divergence -= belief.entropy() + prior.logpdf(mean) - spread / 2
    assert_allclose(layer.divergence(), divergence)


@pytest.mark.parametrize("kernel", KERNELS)
def test_gradients_through_three_layers_match_finite_differences(kernel, rng):
    layers, draws = [random_layer(kernel, rng) for _ in range(2)], rng.normal(size=(2, 2, 9))
    X, y = rng.normal(size=(9, 2)), rng.normal(size=9)
    problem = Problem(kernel, X, y, Gaussian(0.3), 0.2, rng.normal(size=(5, 2)), True)

    def review(layers, problem, **wanted):
        """The last layer takes its best belief, so the gradient that holds it fixed is total."""
        path, basis = forward(layers, X, draws), basis_of(problem)
        ends = replace(problem, X=path.outputs)
        best = Belief(basis, Pull(np.zeros((1, 5, 5)), np.zeros((1, 5)))).review(ends).target
        found = Belief(basis, best).review(ends, **wanted)
        return found.bound - sum(layer.divergence() for layer in layers), found.slopes, path

    def nudged(owner, name, change):
        value = getattr(owner, name)
        return value.with_theta(value.theta + change) if hasattr(value, "theta") else value + change

    def with_layer(depth, name, change):
        moved = HiddenLayer(
            **layers[depth].get_params(deep=False) | {name: nudged(layers[depth], name, change)}
        )
        return [*layers[:depth], moved, *layers[depth + 1 :]], problem

    def check(slope, moved, shaped=lambda direction: direction):
        direction = 1e-6 * shaped(rng.normal(size=np.shape(slope)))
        rise = review(*moved(direction))[0] - review(*moved(-direction))[0]
        assert_allclose(np.sum(slope * direction), rise / 2, rtol=1e-4)

    by_ends = np.empty((9, 2))
    _, last, path = review(layers, problem, slopes=True, by_inputs=by_ends)
    for name, slope in last._asdict().items():
        check(
            slope,
            lambda change, n=name: (layers, replace(problem, **{n: nudged(problem, n, change)})),
        )
    for depth, slopes in enumerate(backward(layers, path, by_ends, 1.0)):
        for name, slope in slopes._asdict().items():
            shaped = np.tril if name == "roots" else np.asarray
            check(slope, lambda change, d=depth, n=name: with_layer(d, n, change), shaped)


@pytest.mark.parametrize("layers", [2, 3])
def test_a_step_is_fitted_better_than_by_one_layer(layers):
    train, test = step(300), step(2000, 1)
    deep = DeepGPRegressor(n_layers=layers, inducing=30, max_iter=300).fit(*train)
    shallow = GPRegressor(inducing=30).fit(*train)
    assert deep.log_density(*test).mean() > shallow.log_density(*test).mean() + 0.3
    assert deep.log_marginal_likelihood_ > shallow.log_marginal_likelihood_ + 50
    mean, deviation = deep.predict(test[0], return_std=True)
    assert 0.92 < np.mean(abs(mean - test[1]) < 1.96 * deviation) < 0.98
    recent = deep.history_["log marginal likelihood"][-20:].mean()
    assert_allclose(deep.log_marginal_likelihood_, recent, atol=15)


def test_noisy_raw_data_get_honest_intervals():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    model = DeepGPRegressor(inducing=40, max_iter=200).fit(X[:150], y[:150])
    mean, deviation = model.predict(X[150:], return_std=True)
    assert model.score(X[150:], y[150:]) > 0.4
    assert 0.91 < np.mean(abs(mean - y[150:]) < 1.96 * deviation) < 0.99


def test_predictions_are_those_of_sampled_paths(rng):
    X, y = step(40)
    model = DeepGPRegressor(n_layers=3, inducing=10, max_iter=40, n_samples=4096).fit(X, y)
    new = np.array([[2005.2]])
    inputs = model._inputs(new).repeat(50_000, 0)
    ends = forward(model.layers_, inputs, rng.normal(size=(2, 1, 50_000))).outputs
    means, variances = model.posterior_.moments(ends)
    deviations = np.sqrt(variances + model.noise_)
    mean, deviation = model.predict(new, return_std=True)
    assert_allclose(mean, means.mean(), atol=2)
    assert_allclose(deviation**2, np.mean(deviations**2) + means.var(), rtol=0.03)
    density = stats.norm(means, deviations).pdf(5200).mean()
    assert_allclose(model.log_density(new, [5200]), np.log(density), atol=0.03)


def test_constant_targets_and_constant_columns():
    X = step(20)[0]
    assert_allclose(DeepGPRegressor(max_iter=20).fit(X, np.full(20, 7.0)).predict(X), 7, atol=0.01)
    model = DeepGPRegressor(max_iter=20).fit(np.ones((20, 2)), X[:, 0])
    assert_allclose(model.predict([[1, 1]]), X.mean(), atol=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_layers": 1},
        {"width": 0},
        {"batch_size": 0},
        {"n_samples": 0},
        {"kernel": "string"},
        {"learning_rate": 0},
    ],
)
def test_bad_arguments_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        DeepGPRegressor(**settings).fit(*step(20))
