"""All seven models: their contract, their peers, their solvers and their defining properties."""

import warnings

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, svm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from elefant.core import Result, Solver, registry
from elefant.core.problems import KernelQP
from elefant.core.testing import check_model
from elefant.kernels import GaussKernel, LinearKernel, PolynomialKernel, StringKernel, TanhKernel
from elefant.svm import SVC, SVR, LaplacianSVR, NuSVC, NuSVR, OneClassSVM, QuantileRegressor

GAUSS = GaussKernel(0.3)
MODELS = [
    SVC(GAUSS, 3),
    NuSVC(GAUSS, 0.4),
    SVR(GAUSS, 3, 0.2),
    NuSVR(GAUSS, 3, 0.3),
    LaplacianSVR(GAUSS, 3),
    QuantileRegressor(GAUSS, 3, 0.8),
    OneClassSVM(GAUSS, 0.2),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def sample(model, count=240, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 3))
    y = 2 * np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.3, count)
    return X, np.digitize(y, [-1, 1]) if is_classifier(model) else y


def values(model, X):
    if is_classifier(model):
        model.set_params(decision_function_shape="ovo")
    return getattr(model, "decision_function", model.predict)(X)


pytestmark = pytest.mark.filterwarnings("ignore:nu=.* leaves no margin")


@parametrize_with_checks(
    [
        NuSVC(nu=0.3, tol=1e-10),
        *(cls(tol=1e-10) for cls in (SVR, NuSVR, LaplacianSVR, QuantileRegressor, OneClassSVM)),
    ]
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@each_model
@pytest.mark.parametrize("rank", [None, 20])
def test_conformance(model, rank):
    check_model(clone(model).set_params(rank=rank), *sample(model))


@pytest.mark.parametrize(
    ("model", "peer"),
    [
        (MODELS[1], svm.NuSVC(nu=0.4, decision_function_shape="ovo")),
        (MODELS[2], svm.SVR(C=3, epsilon=0.2)),
        (MODELS[3], svm.NuSVR(C=3, nu=0.3)),
        (MODELS[4], svm.SVR(C=3, epsilon=0)),
        (MODELS[6], svm.OneClassSVM(nu=0.2)),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("count", [240, 1600])
def test_decisions_match_scikit_learn(model, peer, count):
    X, y = sample(model, count)
    ours, peer = (
        clone(model).set_params(tol=1e-6).fit(X, y),
        peer.set_params(gamma=0.3, tol=1e-5).fit(X, y),
    )
    assert_allclose(values(ours, X), values(peer, X), atol=2e-3)
    assert_allclose(ours.intercept_, peer.intercept_, atol=2e-3)
    assert len(np.setxor1d(ours.support_, peer.support_)) <= 0.01 * count


@each_model
@pytest.mark.parametrize("settings", [{}, {"rank": 25}, {"kernel": LinearKernel()}], ids=str)
def test_the_two_solvers_agree(model, settings, rng):
    X, y = sample(model)
    X, weights = X + 3, rng.integers(0, 3, len(y))
    fits = [
        clone(model).set_params(tol=1e-7, solver=s, **settings).fit(X, y, weights)
        for s in ("smo", "interior-point")
    ]
    assert_allclose(fits[0].objective_, fits[1].objective_, rtol=1e-8)
    assert_allclose(values(fits[0], X), values(fits[1], X), atol=1e-4)
    assert np.max(fits[1].n_iter_) < 60


class Sequential(Solver):
    """A stranger's solver, from SciPy."""

    problem = KernelQP

    def solve(self, problem):
        H, p = problem.kernel.block(problem.rows, problem.rows), problem.linear
        groups = np.zeros(len(p), int) if problem.groups is None else problem.groups
        A = 1.0 * (groups == np.unique(groups)[:, None])
        x = scipy.optimize.minimize(
            lambda x: (x @ H @ x / 2 + p @ x, H @ x + p),
            problem.start,
            jac=True,
            method="SLSQP",
            tol=1e-13,
            bounds=np.c_[problem.lower, problem.upper],
            options={"maxiter": 500},
            constraints=scipy.optimize.LinearConstraint(A, A @ problem.start, A @ problem.start),
        ).x
        free = (x > problem.lower + 1e-6) & (x < problem.upper - 1e-6)
        return Result(
            x, x @ H @ x / 2 + p @ x, "optimal", 1, -(A * free) @ (H @ x + p) / (A @ free)
        )


registry.register("solver", "test-sequential", Sequential)


@each_model
def test_a_strangers_solver_serves_every_model(model):
    X, y = sample(model, 40)
    theirs = clone(model).set_params(solver="test-sequential", tol=1e-8).fit(X, y)
    assert_allclose(
        values(theirs, X), values(clone(model).set_params(tol=1e-8).fit(X, y), X), atol=1e-3
    )


def test_a_solver_of_another_problem_lists_those_that_fit():
    with pytest.raises(
        ValueError, match="does not solve a KernelQP; these do: interior-point, smo"
    ):
        SVC(solver="lbfgs").fit(*sample(SVC()))


@each_model
@pytest.mark.parametrize("count", [240, 5000])
def test_enough_rank_gives_the_full_model(model, count):
    X, y = sample(model, count)
    X, model = np.tanh(X / 2), clone(model)
    reduced = clone(model).set_params(rank=60).fit(X, y)
    assert len(reduced.support_) <= 60
    assert_allclose(reduced.objective_, model.fit(X, y).objective_, rtol=1e-3)
    assert_allclose(values(reduced, X), values(model, X), atol=0.03)


@each_model
def test_a_warm_start_reaches_the_same_model_sooner(model):
    X, y = sample(model)
    name = "C" if hasattr(model, "C") else "nu"
    warm = clone(model).set_params(warm_start=True, tol=1e-6).fit(X, y)
    warm.set_params(**{name: 1.02 * getattr(model, name)}).fit(X, y)
    cold = clone(warm).fit(X, y)
    assert_allclose(values(warm, X), values(cold, X), atol=1e-4)
    assert np.sum(warm.fit(X, y).n_iter_) < 0.2 * np.sum(cold.n_iter_)
    other = sample(model, seed=1)
    assert_allclose(values(warm.fit(*other), X), values(clone(warm).fit(*other), X), atol=1e-4)


@pytest.mark.parametrize("nu", [0.15, 0.6])
def test_nu_bounds_the_shares_of_errors_and_support_vectors(nu):
    X, y = sample(SVR(), 400)
    signs = np.sign(y)
    classifier, regressor, region = (
        NuSVC(nu=nu).fit(X, signs),
        NuSVR(nu=nu).fit(X, y),
        OneClassSVM(nu=nu).fit(X),
    )
    for model, outside in [
        (classifier, signs * classifier.decision_function(X) < 0.97),
        (regressor, abs(regressor.predict(X) - y) > regressor.epsilon_ + 0.01),
        (region, region.decision_function(X) < -0.01),
    ]:
        assert nu - 0.1 < outside.mean() <= nu <= len(model.support_) / 400


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_the_quantile_is_the_share_below_the_curve(quantile):
    X, y = sample(SVR(), 500)
    curve = QuantileRegressor(quantile=quantile).fit(X, y).predict(X)
    assert (y < curve - 0.01).mean() <= quantile <= (y < curve + 0.01).mean()


@pytest.mark.parametrize("cls", [NuSVR, LaplacianSVR, QuantileRegressor])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_default_regressors_ignore_the_units_of_the_target(cls, unit):
    X, y = sample(SVR())
    expected = cls().fit(X, y).predict(X)
    assert_allclose(cls().fit(X, unit * (y + 1e4)).predict(X) / unit - 1e4, expected, atol=0.02)


def test_default_regression_fits_raw_data():
    assert (
        cross_val_score(SVR(), *datasets.load_diabetes(return_X_y=True, scaled=False)).mean() > 0.42
    )


def test_nu_at_and_past_its_limits():
    X, y = np.random.default_rng(0).normal(size=(100, 2)), np.array(["a"] * 10 + ["b"] * 90)
    X[:10] += 3
    with pytest.raises(
        ValueError, match=r"class 'a' has 10 of .*100 rows, so nu must be at most 0\.2"
    ):
        NuSVC(nu=0.9).fit(X, y)
    assert NuSVC(nu=0.2).fit(X, y).score(X, y) > 0.9
    assert OneClassSVM(nu=1).fit(X).decision_function(X).max() == pytest.approx(0, abs=2e-3)
    assert SVC(C=100).fit(X[9:], y[9:]).predict(X[9:11]).tolist() == ["a", "b"]
    noisy = X[10:, 0] + X[10:, 1] > np.random.default_rng(1).normal(size=90)
    with pytest.warns(UserWarning, match="leaves no margin"):
        assert NuSVC("linear", nu=0.02).fit(X[10:], noisy).score(X[10:], noisy) > 0.75


@pytest.mark.parametrize("count", [300, 3000])
def test_a_linear_machine_converges_beside_a_huge_column(count):
    X, y = sample(SVR(), count)
    expected = SVC("linear").fit(X, y > 0).score(X, y > 0)
    X[:, 2] *= 1e5
    assert SVC("linear").fit(X, y > 0).score(X, y > 0) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (SVC(PolynomialKernel(1, 0, 3)), [[1, 99999], [2, 99999]], [0, 1]),
        (SVC(PolynomialKernel(4000, 0, 7), 0.6), *datasets.load_iris(return_X_y=True)),
        (SVC("linear", 1e10), *sample(SVC(), 100)),
        (SVC(TanhKernel(3, 1), 100), *sample(SVC(), 100)),
    ],
    ids=["far rows", "degree 7", "huge C", "indefinite"],
)
def test_a_hopeless_problem_ends_with_an_honest_status(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert [w.category for w in caught] == ([] if model.converged_ else [ConvergenceWarning])
    assert np.isfinite(model.decision_function(X)).all()


def test_an_indefinite_kernel_is_named_where_it_cannot_work():
    for settings in ({"solver": "interior-point"}, {"rank": 50}):
        with pytest.raises(ValueError, match=r"TanhKernel.* not positive semi-definite"):
            SVC(TanhKernel(3, 1), **settings).fit(*sample(SVC()))


def test_a_precomputed_kernel_works_as_in_scikit_learn(rng):
    X, y = sample(SVC())
    gram, weights = GAUSS.gram(X), rng.integers(0, 3, len(y))
    assert_array_equal(
        cross_val_score(SVC("precomputed"), gram, y), cross_val_score(SVC(GAUSS), X, y)
    )
    model = SVC("precomputed", tol=1e-8).fit(gram, y, weights)
    assert_allclose(
        values(model, GAUSS(X + 1, X)),
        values(SVC(GAUSS, tol=1e-8).fit(X, y, weights), X + 1),
        atol=1e-6,
    )
    check_model(SVC("precomputed"), gram, y)


@pytest.mark.parametrize("settings", [{}, {"rank": 30}], ids=str)
def test_strings_train_in_cross_validation(settings, rng):
    reads = ["".join(rng.choice(list("acgt"), 30)) for _ in range(120)]
    reads = [
        read[:9] + motif + read[9:]
        for read, motif in zip(reads, ["tataat", "gggcgg", ""] * 40, strict=True)
    ]
    assert (
        cross_val_score(
            SVC(StringKernel("bounded", 6), 10, **settings), reads, [0, 1, 2] * 40
        ).mean()
        > 0.75
    )
    check_model(SVC("string", **settings), reads, [0, 1, 2] * 40)
