import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.optimize import approx_fprime
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.gaussian_process.kernels import WhiteKernel as PeerWhite
from sklearn.utils.estimator_checks import parametrize_with_checks

from elefant.core import Kernel, load, memory, save
from elefant.core.testing import check_model
from elefant.gp import GPClassifier, GPRegressor, StudentT
from elefant.gp.selection.hyperprior import Hyperprior
from elefant.gp.selection.search import Search
from elefant.kernels import GaussKernel, TanhKernel

KERNEL = 4.0 * GaussKernel.from_lengthscale([0.7, 1.4])


def waves(rows, noise=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-3, 3, (rows, 2))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + noise * rng.normal(size=rows)


def as_given(**settings):
    return GPRegressor(KERNEL, **{"noise": 0.1, "mean": "zero", "optimize": False} | settings)


def coverage(model, X, y):
    mean, deviation = model.predict(X, return_std=True)
    return np.mean(abs(y - mean) < 1.96 * deviation, axis=0)


@parametrize_with_checks([GPRegressor(ard=False)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [GPRegressor(), GPRegressor(likelihood="student-t"), as_given()])
@pytest.mark.parametrize("several", [False, True])
def test_conformance(model, several):
    X, y = waves(30)
    check_model(model, pd.DataFrame(X, columns=["a", "b"]), np.c_[y, y * y] if several else y)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_fixed_hyperparameters_give_scikit_learns_answers(known, several, rng):
    (X, y), new = waves(300), waves(700, seed=1)[0]
    y, noise = np.c_[y, 5 - y] if several else y, rng.uniform(0.01, 1, 300) if known else 0.1
    peer = GaussianProcessRegressor(4.0 * RBF([0.7, 1.4]), alpha=noise, optimizer=None).fit(X, y)
    model = as_given(noise=noise).fit(X, y)
    mean, deviation = peer.predict(new, return_std=True)
    covariance = peer.predict(new[:9], return_cov=True)[1]
    assert model.log_marginal_likelihood_ == pytest.approx(peer.log_marginal_likelihood_value_)
    assert_allclose(model.predict(new), mean, atol=1e-9)
    assert_allclose(model.predict_latent(new), [mean, deviation**2], atol=1e-9)
    assert_allclose(model.predict(new, return_std=True)[1] ** 2, deviation**2 + np.mean(noise))
    noisy = (covariance.T + np.diag(np.arange(9.0))).T
    assert_allclose(
        model.predict(new[:9], return_cov=True, noise=np.arange(9))[1], noisy, atol=1e-9
    )
    expected = stats.norm.logpdf(1.0, mean, np.sqrt(deviation**2 + np.mean(noise)))
    assert_allclose(model.log_density(new, np.ones_like(mean)), expected)


def test_the_search_reaches_scikit_learns_optimum():
    X, y = waves(150)
    peer = GaussianProcessRegressor(4.0 * RBF([0.7, 1.4]) + PeerWhite(0.1)).fit(X, y)
    model = as_given(optimize=True).fit(X, y)
    assert model.log_marginal_likelihood_ > peer.log_marginal_likelihood_value_ - 1e-3
    assert model.noise_ == pytest.approx(peer.kernel_.k2.noise_level, rel=0.01)
    assert (np.diff(model.history_["log marginal likelihood"]) >= 0).all()


def test_leave_one_out_equals_refitting():
    X, y = waves(25)
    means, deviations = as_given(mean=2.0).fit(X, y).predict_loo()
    for row in (0, 11, 24):
        rest = as_given(mean=2.0).fit(np.delete(X, row, 0), np.delete(y, row))
        assert_allclose(np.ravel(rest.predict(X[[row]], True)), [means[row], deviations[row]])


@pytest.mark.parametrize("several", [False, True])
def test_adding_rows_equals_refitting(several, tmp_path):
    X, y = waves(60)
    y, noise = np.c_[y, y * y] if several else y, np.r_[[0.1] * 51, [0.5] * 9]
    model = as_given().partial_fit(X[:50], y[:50]).partial_fit(X[50:51], y[50:51])
    save(model.partial_fit(X[51:], y[51:], noise=0.5), tmp_path / "model")
    whole = as_given(noise=noise).fit(X, y)
    for grown in (model, load(tmp_path / "model")):
        assert grown.log_marginal_likelihood_ == pytest.approx(whole.log_marginal_likelihood_)
        assert_allclose(grown.predict(X + 0.1, True), whole.predict(X + 0.1, True))
        assert_allclose(grown.predict_loo(), whole.predict_loo())


def test_samples_have_the_posteriors_moments():
    model, new = as_given().fit(*waves(20)), np.array([[0, 0], [0, 0], [0.3, 0.1], [5, 5]])
    draws = model.sample_latent(new, 40_000, random_state=0)
    mean, covariance = model.predict_latent(new, return_cov=True)
    assert_allclose(draws.mean(axis=1), mean, atol=0.03)
    assert_allclose(np.cov(draws), covariance, atol=0.08)


def test_raw_data_get_a_good_fit_and_honest_intervals():
    X, y = make_friedman1(2400, 7, noise=1.0, random_state=0)
    X = np.c_[X * [1e5, 1, 1e-4, 30, 1, 1, 1] + [0, 1e8, 0, 0, 0, 0, 0], np.full(2400, 2024)]
    y = 3e5 + 1e4 * y
    model = GPRegressor().fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.94
    assert 0.92 < coverage(model, X[400:], y[400:]) < 0.98


@pytest.mark.parametrize("rows", [30, 60])
def test_intervals_are_honest_on_few_rows(rows):
    shares = []
    for seed in range(8):
        X, y = make_friedman1(600, noise=1.5, random_state=seed)
        shares.append(coverage(GPRegressor().fit(X[:rows], y[:rows]), X[rows:], y[rows:]))
    assert 0.92 < np.mean(shares) < 0.98
    assert min(shares) > 0.85


def test_the_marginal_likelihood_is_that_of_the_fitted_values():
    X, y = waves(30)
    model = GPRegressor().fit(X, y)
    law = stats.multivariate_normal(
        [model.mean_] * 30, model.kernel_(X) + model.noise_ * np.eye(30)
    )
    assert model.log_marginal_likelihood_ == pytest.approx(law.logpdf(y))


def test_the_hyperpriors_gradient_matches_finite_differences(rng):
    prior = Hyperprior(rng.normal(size=5), np.array([0, -0.5, -0.5, -0.5, 0]), np.arange(5) == 4)
    vector = rng.normal(size=5)
    assert_allclose(prior(vector)[1], approx_fprime(vector, lambda x: prior(x)[0]), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_two_noise_free_features_are_found_among_twelve(seed):
    X = np.random.default_rng(seed).uniform(-1, 1, (400, 12))
    y = np.sin(4 * X[:, 0]) * X[:, 1]
    assert GPRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9999


def test_a_sample_starts_the_search_on_many_rows():
    X, y = waves(3200)
    model = GPRegressor().fit(X[:1200], y[:1200])
    assert model.noise_ == pytest.approx(0.04, rel=0.1)
    assert 0.92 < coverage(model, X[1200:], y[1200:]) < 0.98


@pytest.mark.parametrize("trend", [0, 30])
def test_fine_detail_is_not_mistaken_for_noise(trend, rng):
    x = rng.uniform(0, 1, 250)
    y = np.sin(120 * x) + trend * x + 0.1 * rng.normal(size=250)
    assert GPRegressor().fit(x[:, None], y).noise_ < 0.02


def test_the_units_of_x_and_y_do_not_matter():
    X, y = waves(80)
    plain = GPRegressor().fit(X, y).predict(X + 0.1, return_std=True)
    mean, deviation = GPRegressor().fit(X * 1e-6, 1e9 * y - 7e9).predict((X + 0.1) * 1e-6, True)
    assert_allclose([mean / 1e9 + 7, deviation / 1e9], plain, atol=1e-3)


@pytest.mark.parametrize("kernel", [GaussKernel(0.5), 1.0 * GaussKernel(0.5)])
def test_a_kernel_object_copes_with_large_targets(kernel):
    X, y = waves(150)
    assert GPRegressor(kernel).fit(X[:100], 1e7 * y[:100]).score(X[100:], 1e7 * y[100:]) > 0.85


def test_each_target_gets_its_own_deviation():
    (X, y), rough = waves(1200, 0.05), waves(1200, 1.0)[1]
    Y = np.c_[y, 1000 * rough]
    model = GPRegressor().fit(X[:200], Y[:200])
    assert_allclose(np.sqrt(model.noise_), [0.05, 1000], rtol=0.2)
    assert_allclose(coverage(model, X[200:], Y[200:]), 0.95, atol=0.035)


def test_student_t_ignores_outliers():
    (X, y), (new, truth) = waves(120, 0.1), waves(200, 0, seed=1)
    y[::12] += 15
    robust = GPRegressor(likelihood="student-t").fit(X, y)
    assert robust.inference_ == "kl-covariance"
    assert robust.score(new, truth) > 0.98 > 0.6 > GPRegressor().fit(X, y).score(new, truth)


def test_bounds_fixed_parameters_and_restarts():
    X, y = waves(60)
    model = as_given(optimize=True, bounds={"noise": (0.3, 1)}, fixed=["scale"]).fit(X, y)
    assert model.noise_ == pytest.approx(0.3)
    assert_allclose(model.kernel_.kernel.scale, KERNEL.kernel.scale)
    assert model.kernel_.factor != pytest.approx(4.0, rel=0.05)
    x = np.linspace(0, 10, 60)[:, None]
    stuck = GPRegressor(1.0 * GaussKernel(0.05), noise=1.0)
    first = stuck.fit(x, np.sin(3 * x[:, 0]) + x[:, 0] + y / 20).log_marginal_likelihood_
    stuck.set_params(n_restarts=12).fit(x, np.sin(3 * x[:, 0]) + x[:, 0] + y / 20)
    assert stuck.log_marginal_likelihood_ > first + 10


def test_a_search_that_is_cut_short_says_so():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = GPRegressor(max_iter=2).fit(*waves(60))
    assert (model.n_iter_, model.converged_) == (2, False)


@pytest.mark.parametrize("kernel", ["gauss", "matern", "laplace"])
@pytest.mark.parametrize("noise", [None, 0])
def test_repeated_rows_without_noise(kernel, noise):
    X, y = waves(40, 0)
    X, y = np.vstack([X, X, X + 1e-12]), np.tile(y, 3)
    model = GPRegressor(kernel, noise=noise).fit(X, y)
    mean, variance = model.predict_latent(X)
    assert_allclose(mean, y, atol=1e-2)
    assert variance.min() >= 0
    assert model.jitter_ > 0 or noise is None


@pytest.mark.parametrize("y", [np.zeros(9), np.full(9, 3.5), np.array([2.0])])
def test_constant_targets(y):
    mean, deviation = GPRegressor().fit(waves(len(y))[0], y).predict([[0.1, 0.2]], True)
    assert mean == pytest.approx(y[0])
    assert np.isfinite(deviation)


def test_the_form_of_the_input_does_not_matter():
    X, y = waves(40)
    X = np.round(X)
    expected = as_given().fit(X, y).predict(X, True)
    for form in (
        X.astype("f4"),
        X.astype(int),
        np.asfortranarray(X),
        X.tolist(),
        sparse.coo_array(X),
    ):
        assert_allclose(as_given().fit(form, y).predict(form, True), expected)
    assert_allclose(as_given().fit(X + 1e8, y).predict(X + 1e8, True), expected)
    rows, targets = X.copy(), y.copy()
    model = as_given().fit(rows, targets)
    rows[:], targets[:] = 0, 0
    assert_allclose(model.predict(X, True), expected)


def test_strings(rng):
    words = ["".join(rng.choice(list("abc"), 12)) for _ in range(90)]
    y = np.array([word.count("ab") for word in words], float)
    model = GPRegressor("string").set_params(kernel__weighting="spectrum", kernel__parameter=2)
    assert model.fit(words[:70], y[:70]).score(words[70:], y[70:]) > 0.8


class Indefinite(Kernel):
    def block(self, X1, X2):
        return np.cos(np.abs(X1[:, None] - X2).sum(axis=2) ** 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": TanhKernel()}, "TanhKernel.* not positive semi-definite"),
        ({"kernel": Indefinite()}, "Indefinite.* positive semi-definite"),
        ({"noise": -1}, "noise=-1.0 must be at least 0"),
        ({"noise": [1, 2]}, "noise has shape .* needs 20 values"),
        ({"noise": 0, "likelihood": "student-t"}, "noise must be above 0"),
        ({"likelihood": "logit"}, "is for binary targets"),
        ({"likelihood": "student-t", "inference": "ep"}, "these do: .*kl-covariance"),
        ({"likelihood": StudentT(df=-1.0)}, "df=-1.0 must be above 0"),
        ({"mean": "linear"}, "mean='linear' must be one of"),
        ({"fixed": ["width"]}, "fixed names 'width', but .*kernel__factor"),
        ({"bounds": {"noise": (2, 1)}}, "must be .lower, upper."),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        GPRegressor(**settings).fit(*waves(20))


def test_too_many_rows_are_refused_with_the_alternative(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 10**9)
    monkeypatch.delattr(Search, "run")
    with pytest.raises(MemoryError, match=r"3.2 GB.*inducing"):
        GPRegressor(inference="exact").fit(*waves(20_000))
    X = np.random.default_rng(0).normal(size=(12_000, 20))
    with pytest.raises(MemoryError, match=r"2.3 GB.*inducing"):
        GPClassifier(inference="ep").fit(X, X[:, 0] > 0)


@pytest.mark.parametrize("inference", ["exact", "laplace", "ep", "kl-covariance"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_peak_is_below_three_matrices(inference, rng):
    X = rng.normal(size=(900, 12))
    kind = GPRegressor if inference == "exact" else GPClassifier
    model = kind(1.0 * GaussKernel(np.full(12, 0.1)), inference=inference, max_iter=1)
    tracemalloc.start()
    model.fit(X, X[:, 0] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 8 * 900**2


def test_a_few_very_noisy_rows_are_not_taken_for_a_narrow_kernel():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert GPRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.4
