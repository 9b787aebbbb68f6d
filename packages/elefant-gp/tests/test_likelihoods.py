import json
import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from elefant import gp
from elefant.gp.likelihoods.piecewise_table import LEFT_PIECES
from elefant.gp.likelihoods.softmax import average_softmax, normal_draws

ORACLES = {
    "logit": (gp.Logit(), special.log_expit),
    "probit": (gp.Probit(), special.log_ndtr),
    "student-t": (
        gp.StudentT(0.25, 3.0),
        lambda f: np.log(4 / np.pi / 3**0.5) - 2 * np.log1p((f - 1) ** 2 / 0.75),
    ),
}
BOUNDS = [gp.PiecewiseLogit(), gp.JaakkolaLogit(), gp.BohningLogit(), gp.BleiLogit()]
EVERY = [
    *(likelihood for likelihood, _ in ORACLES.values()),
    *BOUNDS,
    gp.Logit(points=20),
    gp.MonteCarloLogit(),
    gp.Gaussian(0.3),
]
GRID = np.array(
    [
        (mean * max(deviation, 1), deviation**2)
        for deviation in (1e-6, 0.2, 0.7, 0.95, 3, 60, 1e4)
        for mean in (-30, -7.9, -2, 0, 0.4, 5, 8.1)
    ]
).T


def log_integral(log_integrand, mean, deviation):
    """By a fine trapezoid rule whose nodes cover the density and the bend, both."""
    near = np.sinh(np.linspace(-14, 14, 40001))
    f = np.union1d(near, mean + deviation * np.linspace(-45, 45, 40001))
    logs = log_integrand(f) + stats.norm.logpdf(f, mean, deviation)
    return logs.max() + np.log(np.trapezoid(np.exp(logs - logs.max()), f))


@pytest.fixture(scope="module", params=ORACLES)
def case(request):
    likelihood, log_density = ORACLES[request.param]
    expected, tilted = [], []
    for mean, deviation in zip(GRID[0], np.sqrt(GRID[1]), strict=True):
        bends = (np.array([-1e3, -30, -3, 0, 1, 3, 30, 1e3]) - mean) / deviation
        value = integrate.quad(
            lambda z, m=mean, s=deviation: log_density(m + s * z) * np.exp(-z * z / 2),
            *(-12, 12),
            points=bends[abs(bends) < 12],
            epsrel=1e-10,
            limit=200,
        )
        expected.append(value[0] / np.sqrt(2 * np.pi))
        tilted.append(log_integral(log_density, mean, deviation))
    return likelihood, log_density, expected, tilted


def test_integrals_are_accurate_at_any_variance(case, instruction_set):
    likelihood, log_density, expected, tilted = case
    y = np.ones(GRID.shape[1])
    assert_allclose(likelihood.derivatives(y, GRID[0])[0], log_density(GRID[0]), 1e-12, 1e-300)
    assert_allclose(likelihood.expected(y, *GRID)[0], expected, rtol=1e-8, atol=2e-7)
    assert_allclose(likelihood.tilted(y, *GRID)[0], tilted, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("likelihood", EVERY, ids=repr)
def test_derivatives_match_differences(likelihood, rng, instruction_set):
    y, mean = rng.choice([-1.0, 1.0], 37), rng.normal(0, 4, 37)
    variance, h = np.exp(rng.uniform(-4, 5, 37)), 1e-5

    def slope(function):
        return (function(h) - function(-h)) / (2 * h)

    def close(found, expected):
        assert_allclose(found, expected, rtol=1e-5, atol=1e-6)

    rows, expected = likelihood.derivatives(y, mean), likelihood.expected(y, mean, variance)
    close(rows[1:], slope(lambda d: likelihood.derivatives(y, mean + d)[:3]))
    close(expected[1], slope(lambda d: likelihood.expected(y, mean + d, variance)[0]))
    close(expected[2], slope(lambda d: likelihood.expected(y, mean, variance + d)[0]))
    tilted = likelihood.tilted(y, mean, variance)
    close(tilted[1:], slope(lambda d: likelihood.tilted(y, mean + d, variance)[:2]))
    close(
        likelihood.theta_derivatives(y, mean), gp.Likelihood.theta_derivatives(likelihood, y, mean)
    )
    for name in ("expected_gradient", "tilted_gradient"):
        by_differences = getattr(gp.Likelihood, name)(likelihood, y, mean, variance)
        close(getattr(likelihood, name)(y, mean, variance), by_differences)


@pytest.mark.parametrize("bound", BOUNDS, ids=repr)
@pytest.mark.parametrize("label", [-1.0, 1.0])
def test_a_bound_is_below_the_expectation(bound, label):
    y = np.full(GRID.shape[1], label)
    gap = gp.Logit().expected(y, *GRID)[0] - bound.expected(y, *GRID)[0]
    assert gap.min() > -1e-7
    # Each touches as the variance vanishes, but for the table's own gap.
    assert gap[GRID[1] < 1e-9].max() < 1.43e-4
    assert gap.max() < 1.43e-4 or not isinstance(bound, gp.PiecewiseLogit)


def test_the_script_reproduces_the_piecewise_table():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "fit_piecewise_bound.py"))
    for (start, *_), (stop, *piece) in pairwise(LEFT_PIECES):
        assert_allclose(script["minimax_quadratic"](start, stop)[0], piece, atol=1e-7)


def test_monte_carlo_is_close_on_average(rng):
    y, mean, variance = np.ones(502), rng.normal(size=502), np.full(502, 4.0)
    error = gp.MonteCarloLogit().expected(y, mean, variance) - gp.Logit().expected(
        y, mean, variance
    )
    assert abs(error.mean(axis=1)).max() < 5e-3 < error[0].std()


def test_two_class_softmax_is_the_logit_of_the_difference(rng, instruction_set):
    means, roots = rng.normal(size=(9, 2)), np.tril(rng.normal(0, 2, (9, 2, 2)))
    gap = (np.ones(9), means[:, 1] - means[:, 0], ((roots[:, 1] - roots[:, 0]) ** 2).sum(axis=1))
    found = average_softmax(means, roots, normal_draws(2, 8192))
    expected = gp.Logit().expected(*gap)
    assert_allclose(found.shares[:, 1], np.exp(gp.Logit().tilted(*gap)[0]), atol=1e-3)
    assert_allclose(means[:, 1] - found.normalisers, expected[0], atol=2e-3)
    assert_allclose(found.curvatures[:, 0], -2 * expected[2], atol=1e-3)


def test_shoguns_expected_log_likelihoods(data_folder):
    likelihoods = {
        "logit": (gp.Logit(20), 1e-9),
        "probit": (gp.Probit(20), 1e-9),
        "student_t": (gp.StudentT(0.4**2, 3.0, 20), 1e-9),
        "logit_piecewise": (gp.PiecewiseLogit(), 2e-4),
    }
    for row in json.loads((data_folder / "gp_reference.json").read_text())[
        "expected_log_likelihood"
    ]:
        likelihood, tolerance = likelihoods[row["likelihood"]]
        found = likelihood.expected(*(np.array(row[key]) for key in "ymv"))[0]
        assert_allclose(found, row["expected"], rtol=1e-11, atol=tolerance)
