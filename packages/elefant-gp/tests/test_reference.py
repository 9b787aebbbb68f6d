"""Shogun's unit-test figures, and published results on USPS and sonar."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from elefant import gp
from elefant.kernels import GaussKernel

METHODS = {
    "exact": [gp.Exact()],
    "laplace": [gp.Laplace(), gp.Laplace("lbfgs")],
    "multiclass_laplace": [gp.Laplace(), gp.Laplace("lbfgs")],
    "ep": [gp.ExpectationPropagation()],
    "kl_full": [gp.KLCovariance(), gp.KLCholesky()],
    "kl_meanfield": [gp.KLDiagonal()],
    "kl_dual": [gp.KLDual(), gp.KLDual("lbfgs")],
    "fitc_regression": [gp.FITC()],
    "fitc_laplace": [gp.FITCLaplace()],
    "variational_sparse_regression": [gp.Variational(), gp.Stochastic()],
}


def kernel_at(log_lengthscale, log_deviation):
    return np.exp(2 * log_deviation) * GaussKernel.from_lengthscale(np.exp(log_lengthscale))


def likelihood_of(name, noise_variance=None, scale=None, df=None):
    if name == "student_t":
        return gp.StudentT(scale**2, df, points=20)
    others = {"logit": gp.Logit(20), "probit": gp.Probit(20), "softmax": gp.Softmax()}
    return others.get(name, gp.Gaussian(noise_variance))


def figures(case, inference):
    """Everything that a case may list, by the file's conventions."""
    X, y, Z, X_test = (
        np.array(case.get(key, case["X"]), float) for key in ("X", "y", "Z", "X_test")
    )
    projection = np.array(case["kernel"].get("projection", np.eye(X.shape[1])))
    X, Z, X_test = X @ projection, Z @ projection, X_test @ projection
    kernel = case["kernel"]["variance"] * GaussKernel.from_lengthscale(
        case["kernel"]["lengthscale"]
    )
    likelihood = likelihood_of(**case["likelihood"])
    regression = likelihood.task == "regression"
    sparse = {"inducing": Z, "jitter": case["inducing_jitter"]} if "Z" in case else {}
    model = (gp.GPRegressor if regression else gp.GPClassifier)(
        kernel, likelihood=likelihood, mean=case["mean"], inference=inference, optimize=False
    )
    model.set_params(**sparse).fit(X, y)
    found = {
        "nlml": -model.log_marginal_likelihood_,
        "alpha": model.posterior_.weights,
        "posterior_mean": model.posterior_mean_,
        "posterior_covariance": model.posterior_covariance_,
    }
    if regression:
        mean, deviation = model.predict(X_test, return_std=True)
        found |= {"predictive_mean": mean, "predictive_variance_with_noise": deviation**2}
    elif likelihood.task == "binary":
        found["predictive_probability"] = model.predict_proba(X_test)[:, 1]
    else:
        found["predictive_probability"] = model.predict_proba(X_test)
        return found | {"predicted_class": model.predict(X_test)}
    problem = gp.Problem(kernel, X, y, likelihood, case["mean"], moves_inducing=True, **sparse)
    slopes = inference.infer(problem).gradients()
    own, df = [*slopes.likelihood, 0, 0], case["likelihood"].get("df", 1)
    return found | {
        "d_log_signal_sd": -2 * slopes.kernel[0],
        "d_log_lengthscale": 2 * slopes.kernel[1],
        "d_log_noise_sd": -2 * own[0],
        "d_log_scale": -2 * own[0],
        "d_log_df_minus_1": -own[1] * (df - 1) / df,
        "d_mean": -slopes.mean,
        "d_Z": None if slopes.inducing is None else -slopes.inducing,
    }


@pytest.mark.parametrize("method", METHODS)
def test_shoguns_cases(method, data_folder):
    cases = json.loads((data_folder / "gp_reference.json").read_text())["cases"]
    cases = [case for case in cases if case["method"] == method]
    assert cases
    for case, inference in ((case, inference) for case in cases for inference in METHODS[method]):
        found, expected = figures(case, inference), dict(case["recomputed"])
        expected["nlml"] = expected.pop("dual_bound_nlml", expected["nlml"])
        # The projection is applied to the data here, and the jitter is not a hyperparameter.
        for key in expected.keys() - {"d_projection", "d_log_inducing_jitter"}:
            sampled = key == "predictive_probability" and method == "multiclass_laplace"
            tolerance = 5e-3 if sampled else 1e-6 if key == "nlml" else 2e-5
            message = f"{case['id']}, {inference!r}, {key}"
            assert_allclose(found[key], expected[key], 1e-6, tolerance, err_msg=message)


@pytest.fixture(scope="module")
def usps(data_folder):
    arrays = np.load(data_folder / "tables" / "usps.npz")
    parts = [(arrays[f"X{part}"], arrays[f"y{part}"]) for part in ("", "_test")]
    return [(X[np.isin(y, [3, 5])], y[np.isin(y, [3, 5])] == 3) for X, y in parts]


def information(model, X, y):
    return 1 + model.predict_log_proba(X)[np.arange(len(y)), y.astype(int)].mean() / np.log(2)


@pytest.mark.parametrize(
    ("inference", "at", "value", "errors", "bits"),
    [
        ("laplace", (3, 0), -222.39, 35, 0.7123),
        ("laplace", (2.85, 2.35), -98.964, 22, 0.8382),
        ("ep", (3, 0), -222.355, 35, 0.7163),
        ("ep", (2.6, 4.1), -90.283, 21, 0.8902),
    ],
)
def test_usps_three_against_five(usps, inference, at, value, errors, bits):
    model = gp.GPClassifier(
        kernel_at(*at), likelihood="probit", inference=inference, optimize=False
    )
    model.fit(*usps[0])
    assert model.log_marginal_likelihood_ == pytest.approx(value, abs=5e-3)
    assert (model.predict(usps[1][0]) != usps[1][1]).sum() == errors
    assert information(model, *usps[1]) == pytest.approx(bits, abs=1e-4)


@pytest.mark.parametrize(("inference", "optimum"), [("laplace", -99.0), ("ep", -90.3)])
def test_the_search_finds_the_published_optimum(usps, inference, optimum):
    model = gp.GPClassifier(kernel_at(3, 0), likelihood="probit", inference=inference)
    # The published hyperparameters are rounded, so the true optimum is a little higher.
    assert optimum < model.fit(*usps[0]).log_marginal_likelihood_ < optimum + 0.2


def test_on_sonar_laplace_carries_the_least_information(read_table):
    X, y = read_table("sonar")
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order] == "M"
    bits = {
        name: information(
            gp.GPClassifier(kernel_at(0.5, 3), inference=name, optimize=False).fit(
                X[:108], y[:108]
            ),
            *(X[108:], y[108:]),
        )
        for name in ("laplace", "ep", "kl-covariance", "kl-cholesky")
    }
    assert bits.pop("laplace") + 0.02 < min(bits.values())
