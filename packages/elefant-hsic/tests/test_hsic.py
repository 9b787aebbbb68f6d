import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from elefant.core.testing import check_model
from elefant.hsic import (
    BAHSIC,
    FOHSIC,
    best_scale,
    hsic,
    hsic_from_matrices,
    hsic_gradient,
    hsic_test,
    independence,
)
from elefant.kernels import (
    GaussKernel,
    LaplaceKernel,
    LinearKernel,
    ManhattanKernel,
    PolynomialKernel,
    StringKernel,
)


def by_formula(G, L, unbiased):
    m, one = len(G), np.ones(len(G))
    if not unbiased:
        H = np.eye(m) - 1 / m
        return np.trace(G @ H @ L @ H) / (m - 1) ** 2
    G, L = G - np.diag(np.diag(G)), L - np.diag(np.diag(L))
    total = (
        np.trace(G @ L) + G.sum() * L.sum() / ((m - 1) * (m - 2)) - 2 / (m - 2) * one @ G @ L @ one
    )
    return total / (m * (m - 3))


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize("rows", [5, 401])
def test_values_and_gradients_follow_the_formulas(unbiased, rows, rng, instruction_set):
    X = rng.normal(size=(rows, 3))
    Y, kernels = X[:, :2] ** 2 + 3, (GaussKernel(np.array([0.2, 0.5, 1])), LinearKernel())
    G, L = kernels[0].gram(X), kernels[1].gram(Y)
    expected = by_formula(G, L, unbiased)
    value, gradient = hsic_gradient(X, Y, *kernels, unbiased=unbiased)
    found = [
        hsic(X, Y, *kernels, unbiased=unbiased),
        hsic_from_matrices(G, L, unbiased=unbiased),
        value,
    ]
    assert_allclose(found, expected, rtol=1e-9)
    ends = [
        [by_formula(k.gram(X), L, unbiased) for k in kernels[0].nudged(at, 1e-5)] for at in range(3)
    ]
    assert_allclose(gradient, -np.diff(ends)[:, 0] / 2e-5, rtol=1e-5, atol=1e-9)
    assert hsic(X + 1e8, Y + 1e8, *kernels, unbiased=unbiased) == pytest.approx(expected, rel=1e-6)


def test_labels_of_any_type_count_only_as_equal_or_not(rng):
    y = rng.integers(0, 3, 60)
    X = rng.normal(size=(60, 2)) + (y == 1)[:, None]
    expected = by_formula(GaussKernel().gram(X), 1.0 * (y[:, None] == y), False)
    for labels in (
        y,
        (y + 1) % 3 * 10.0,
        np.array(list("abc"))[y].tolist(),
        pd.Series(y, dtype="category"),
    ):
        assert hsic(X, labels, GaussKernel()) == pytest.approx(expected)
    words = [["aab", "abx", "zzy"][label] * (1 + row % 3) for row, label in enumerate(y)]
    assert hsic_test(words, y, StringKernel(), random_state=0).pvalue == 1 / 1001


def test_the_best_scale_beats_its_neighbours(rng):
    x = rng.uniform(size=200)
    y, kernel = np.sin(25 * x), best_scale(x, np.sin(25 * x))
    values = [
        hsic(x, y, kernel.narrowed(factor), unbiased=True) for factor in (0.3, 0.9, 1, 1.1, 3)
    ]
    assert np.argmax(values) == 2


@pytest.mark.parametrize(("method", "rows"), [("permutation", 30), ("gamma", 100)])
def test_the_false_positive_rate_is_the_nominal_one(method, rows, rng):
    kernel = GaussKernel(0.5)
    pvalues = [
        hsic_test(
            *rng.normal(size=(2, rows, 2)),
            kernel,
            kernel,
            method=method,
            n_permutations=39,
            random_state=rng,
        ).pvalue
        for _ in range(1000)
    ]
    assert 0.03 <= np.mean(np.array(pvalues) <= 0.05) <= 0.07


@pytest.mark.parametrize("method", ["permutation", "gamma"])
def test_uncorrelated_dependence_is_found_and_a_constant_shows_none(method, rng):
    angle = rng.uniform(0, 2 * np.pi, 300)
    found = hsic_test(np.cos(angle), np.sin(angle), method=method, random_state=0)
    assert found.pvalue < 0.002
    assert found.statistic == hsic(np.cos(angle), np.sin(angle))
    assert hsic_test(angle, np.full(300, 2.5), method=method).pvalue == 1


def test_the_p_value_matches_full_enumeration_with_ties():
    x, y = np.array([0.0, 0, 1, 1, 2, 2]), np.array([0.0, 0, 0, 1, 1, 1])
    G, L = GaussKernel().gram(x[:, None]), GaussKernel().gram(y[:, None])
    values = np.array(
        [by_formula(G, L[np.ix_(p, p)], False) for p in itertools.permutations(range(6))]
    )
    found = hsic_test(x, y, GaussKernel(), GaussKernel(), n_permutations=20_000, random_state=0)
    assert found.pvalue == pytest.approx(np.mean(values >= values[0] - 1e-12), abs=0.012)


def test_low_rank_factors_give_the_p_value_of_the_full_matrices(rng, monkeypatch, instruction_set):
    x, y = rng.normal(size=(2, 600))
    assert independence._by_factors(*(GaussKernel(0.5).bind(side[:, None]) for side in (x, y)))
    expected = hsic_test(
        x, y, GaussKernel(0.5), GaussKernel(0.5), n_permutations=300, random_state=1
    )
    monkeypatch.setattr(independence, "_by_factors", lambda *sides: None)
    assert (
        hsic_test(x, y, GaussKernel(0.5), GaussKernel(0.5), n_permutations=300, random_state=1)
        == expected
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hsic([1.5, 2, 3], [1.5, 2]), "X has 3 rows, but Y has 2"),
        (lambda: hsic([1.5, 2, 3], [1.5, 2, 3], unbiased=True), "at least 4 rows"),
        (lambda: hsic([1.5, 2, 3], [1, np.nan, 2]), "Y contains NaN at row 1"),
        (lambda: hsic([1.5, 2, 3], ["a", None, "b"]), "Y is missing .* position 1"),
        (lambda: hsic_test([1, 2], [1, 2], method="exact"), "method='exact'"),
        (lambda: BAHSIC(4).fit(np.eye(5, 3), range(5)), "n_features_to_select=4 must be at most 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@parametrize_with_checks([BAHSIC(), FOHSIC(), BAHSIC(1, "linear")])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "kernel",
    [
        GaussKernel(0.2),
        LaplaceKernel(0.4),
        PolynomialKernel(0.2),
        LinearKernel(),
        ManhattanKernel(0.2),
    ],
    ids=repr,
)
def test_rankings_equal_those_from_whole_matrices(kernel, rng, instruction_set):
    X = rng.normal(size=(140, 9))
    y = X[:, 2] * X[:, 5] + X[:, 7] + rng.normal(size=140)
    L = GaussKernel().gram(y[:, None])

    def value(features):
        return hsic_from_matrices(kernel.gram(X[:, sorted(features)]), L, unbiased=True)

    backward, forward, left = [], [], set(range(9))
    while len(left) > 1:
        backward.insert(0, max(left, key=lambda feature: value(left - {feature})))
        left.remove(backward[0])
    while len(forward) < 9:
        forward.append(
            max(set(range(9)) - set(forward), key=lambda feature: value([*forward, feature]))
        )
    for cls, order in [(BAHSIC, [*left, *backward]), (FOHSIC, forward)]:
        assert_array_equal(
            np.argsort(cls(3, kernel, kernel_y=GaussKernel()).fit(X, y).ranking_), order
        )


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_bahsic_finds_features_that_matter_only_together(optimize, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 23))
    raw = X * rng.lognormal(0, 3, 23) + 1000
    xor = BAHSIC(2, optimize=optimize).fit(raw[:, :22], X[:, 0] * X[:, 1] > 0)
    assert xor.get_support(indices=True).tolist() == [0, 1]
    mixed = BAHSIC(3, optimize=optimize).fit(raw, X[:, 0] ** 2 + np.sign(X[:, 1] * X[:, 2]))
    assert mixed.get_support(indices=True).tolist() == [0, 1, 2]


@pytest.mark.parametrize("cls", [BAHSIC, FOHSIC])
def test_selectors_keep_column_names_and_rank_constants_last(cls, rng):
    table = pd.DataFrame(rng.normal(size=(80, 4)), columns=list("abcd")).assign(b=2024)
    y = np.where(table.c > 0, "up", "down")
    selector = cls(1).fit(table, y)
    assert selector.get_feature_names_out().tolist() == ["c"]
    assert selector.ranking_[1] == 4
    check_model(cls(1), table, y)
