import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm

from elefant.opt import Dense, Hessian, LowRank, Regression, solve_qp


def write_out_below(monkeypatch, size):
    monkeypatch.setattr("elefant.opt.forms.DENSE_SIZE", size)
    monkeypatch.setattr("elefant.opt.forms.LIFTED_ENTRIES", size**2)


@pytest.fixture(autouse=True)
def structures_however_small(monkeypatch):
    write_out_below(monkeypatch, 0)


def labelled(rng, rows, columns):
    X = rng.normal(size=(rows, columns))
    return X, np.sign(X[:, 0] + 0.5 * rng.normal(size=rows))


def classify(H, y, C, **options):
    box = {"lower": np.minimum(0, C * y), "upper": np.maximum(0, C * y)}
    return solve_qp(H, -y, A=np.ones(len(y)), row_lower=0, row_upper=0, **box, **options)


def structures(rng):
    Z, d = rng.normal(size=(70, 11)), rng.random(70)
    K, single = Z @ Z.T, Z.astype(np.float32)
    wide = np.hstack([Z, Z])
    doubled = np.block([[K + np.diag(d), -K], [-K, K + 2 * np.eye(70)]])
    return [
        (Dense(K), K),
        (Dense(np.asfortranarray(K)), K),
        (LowRank(Z, d), K + np.diag(d)),
        (LowRank(wide[:, :11]), K),
        (LowRank(np.asfortranarray(Z)), K),
        (LowRank(single), single.astype(float) @ single.T),
        (Regression(K, d, 2), doubled),
        (Regression(LowRank(Z), d, 2), doubled),
    ]


def test_each_structure_acts_as_its_matrix(rng, instruction_set):
    for hessian, matrix in structures(rng):
        x, shift = rng.normal(size=len(matrix)), 10 ** rng.uniform(0, 8, len(matrix))
        shift[:8] = 1e-14  # where the plain Woodbury formula has no digit left
        np.testing.assert_allclose(hessian.diagonal(), matrix.diagonal())
        np.testing.assert_allclose(hessian.product(x), matrix @ x, atol=1e-10)
        expected = np.linalg.solve(matrix + np.diag(shift), x)
        np.testing.assert_allclose(hessian.factor(shift)(x), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("as_arrays", [False, True])
def test_each_structure_takes_every_kind_of_constraint(rng, monkeypatch, as_arrays):
    write_out_below(monkeypatch, 1000 * as_arrays)
    for hessian, matrix in structures(rng):
        size = len(matrix)
        A, lower, upper = rng.normal(size=(5, size)), np.full(size, -1.0), np.ones(size)
        A[1] = A[0]
        lower[:3], upper[2:5], upper[5] = -np.inf, np.inf, -1
        rows = {"row_lower": [1, 1, -np.inf, 0, -np.inf], "row_upper": [1, 1, -2, 0.1, np.inf]}
        given = {"c": rng.normal(size=size), "A": A, "lower": lower, "upper": upper, **rows}
        result = solve_qp(hessian, **given)
        with monkeypatch.context() as patch:
            write_out_below(patch, 1000)
            expected = solve_qp(sparse.csr_array(matrix), **given)
        assert result.converged and expected.converged and result.x[5] == -1
        assert result.objective == pytest.approx(expected.objective, rel=1e-7)
        stationarity = matrix @ result.x + given["c"] + A.T @ result.y + result.z
        np.testing.assert_allclose(stationarity, 0, atol=1e-6)


@pytest.mark.parametrize("C", [0.01, 100])
def test_a_dense_dual_gives_libsvms_classifier(rng, C):
    X, y = labelled(rng, 400, 4)
    K = np.exp(-0.5 * cdist(X, X, "sqeuclidean"))
    result, peer = classify(K, y, C), svm.SVC(kernel="precomputed", C=C, tol=1e-8).fit(K, y)
    assert result.converged
    np.testing.assert_allclose(K @ result.x + result.y[0], peer.decision_function(K), atol=2e-3)


def test_the_regression_form_gives_libsvms_regressor(rng):
    X, _ = labelled(rng, 320, 3)
    K, target = np.exp(-0.5 * cdist(X, X, "sqeuclidean")), np.sin(X).sum(1)
    c, signs = np.r_[0.1 - target, 0.1 + target], np.repeat([1, -1], len(X))
    result = solve_qp(Regression(K), c, A=signs, row_lower=0, row_upper=0, lower=0, upper=3)
    peer = svm.SVR(kernel="precomputed", C=3, tol=1e-8).fit(K, target)
    fitted = K @ np.subtract(*result.x.reshape(2, -1)) + result.y[0]
    np.testing.assert_allclose(fitted, peer.predict(K), atol=1e-4)


@pytest.mark.parametrize(("C", "repeats"), [(1e-4, 1), (1, 1), (1e4, 1), (100, 20)])
@pytest.mark.parametrize("size", [0, 1000])
def test_a_low_rank_dual_closes_the_gap_to_the_primal(rng, monkeypatch, C, repeats, size):
    write_out_below(monkeypatch, size)
    Z, y = (np.repeat(part, repeats, axis=0) for part in labelled(rng, 3000 // repeats, 20))
    result = classify(LowRank(Z), y, C)
    w = Z.T @ result.x
    primal = w @ w / 2 + C * np.maximum(0, 1 - y * (Z @ w + result.y[0])).sum()
    assert result.converged and result.iterations < 40
    assert -result.objective == pytest.approx(primal, rel=1e-6)


def test_a_tall_float32_factor_is_not_copied(rng):
    Z, y = labelled(rng, 20000, 250)
    Z = Z.astype(np.float32)
    tracemalloc.start()
    result = classify(LowRank(Z), y, 1, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.iterations == 2 and peak < 2 * Z.nbytes


def test_a_users_own_structure_needs_three_methods(rng):
    class Identity(Hessian):
        def diagonal(self):
            return np.ones(9)

        def product(self, x):
            return x

        def factor(self, shift):
            return lambda right: right / (1 + shift)

    point = rng.normal(size=9)
    result = solve_qp(Identity(), -point, lower=0)
    np.testing.assert_allclose(result.x, np.maximum(point, 0), atol=1e-6)


def test_bad_structures_are_named(rng):
    K = np.ones((300, 300)) + np.eye(300)
    K[7, 9] = np.nan
    with pytest.raises(ValueError, match="H contains NaN at row 7, column 9"):
        solve_qp(K, np.ones(300))
    with pytest.raises(ValueError, match="Z contains NaN at row 7, column 9"):
        LowRank(K)
    with pytest.raises(ValueError, match="diagonal is negative at position 1"):
        LowRank(np.eye(2), [1, -1])
    K[7, 9] = K[9, 7] = 2.1
    assert solve_qp(K, np.ones(300), lower=0, upper=1).status == "not-convex"
    assert solve_qp(Regression(K), np.ones(600), lower=0, upper=1).status == "not-convex"
    with pytest.raises(ValueError, match="H is triangular"):
        solve_qp(np.triu(K), np.ones(300))


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize("calls", [0, 1, 7])
def test_an_exception_in_a_structure_ends_the_solve_at_once(failure, calls):
    class Failing(LowRank):
        count = 0

        def product(self, x):
            self.count += 1
            if self.count > calls:
                raise failure
            return super().product(x)

    hessian = Failing(np.eye(4))
    with pytest.raises(failure):
        solve_qp(hessian, [1, -1, 2, -2], lower=0, upper=1)
    assert hessian.count == calls + 1


def test_a_dense_hessian_with_many_rows_meets_the_optimality_conditions(rng):
    B, A = rng.normal(size=(2, 320, 320))
    A = A[:150] * 10 ** rng.uniform(-6, 6, (150, 1))
    A[1] = 3 * A[0]
    rows = {"row_lower": np.where(np.arange(150) < 50, 0, -np.inf), "row_upper": 0}
    lower = np.r_[1, np.full(319, -1)]
    given = {"c": 100 * rng.normal(size=320), "A": A, "lower": lower, "upper": 1, **rows}
    result = solve_qp(Dense(B @ B.T), **given)
    stationarity = B @ (B.T @ result.x) + given["c"] + A.T @ result.y + result.z
    assert result.converged and abs(stationarity).max() < 1e-4
    assert (A @ result.x / abs(A).max(1)).max() < 1e-7


def test_shapes_that_do_not_fit_never_reach_c():
    for hessian in (Dense(np.eye(3)), LowRank(np.eye(3))):
        for shift in (np.ones(2), np.ones((3, 1)), np.ones((3, 3))):
            with pytest.raises(ValueError, match="shape"):
                hessian.factor(shift)
        with pytest.raises(ValueError, match="shape"):
            hessian.factor(np.ones(3))(np.ones(2))
