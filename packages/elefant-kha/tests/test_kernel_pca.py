import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, decomposition
from sklearn.utils.estimator_checks import parametrize_with_checks

from elefant.core.testing import check_model
from elefant.kernels import GaussKernel, LinearKernel, StringKernel, TanhKernel
from elefant.kha import KHA, DecayingKHA, EigenvalueKHA, KernelPCA, MetaDescentKHA

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def X(rng):
    return rng.normal(size=(150, 4)) * [3, 2, 1.2, 0.5]


def centred(gram):
    return gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()


@parametrize_with_checks([KernelPCA()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@unconverged
@pytest.mark.parametrize("solver", ["auto", "block-krylov", MetaDescentKHA(tau=50)])
def test_conformance(solver, X):
    check_model(KernelPCA(3, solver=solver, max_iter=5), X)


@pytest.mark.parametrize(
    ("rows", "features", "components", "settings"),
    [
        (100, 5, 6, {}),
        (1300, 30, 12, {}),
        (1300, 30, 12, {"cache_size": 2, "tol": 1e-9}),
        (900, 1, 9, {}),
        (30, 3, 25, {"solver": "block-krylov"}),
    ],
)
def test_components_match_scikit_learn(rows, features, components, settings, rng):
    X = rng.normal(size=(rows + 20, features)) * np.linspace(1, 0.2, features)
    ours = KernelPCA(components, GaussKernel(0.1), **settings)
    theirs = decomposition.KernelPCA(components, kernel="rbf", gamma=0.1, eigen_solver="dense")
    assert_allclose(ours.fit_transform(X[20:]), theirs.fit_transform(X[20:]), atol=1e-4)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=1e-5)
    assert_allclose(ours.transform(X[:20]), theirs.transform(X[:20]), atol=1e-4)


def test_steps_follow_the_published_updates(X, instruction_set, tmp_path):
    from elefant.core import load

    X, path = X[:21], tmp_path / "state.elefant"
    solver = MetaDescentKHA(0.1, grace=0, meta_gain=0.5, trace_decay=0.9, checkpoint=str(path))
    with pytest.warns(UserWarning, match="did not converge"):
        KernelPCA(3, GaussKernel(0.05), solver=solver, max_iter=1).fit(X)
        state = load(path)
        model = KernelPCA(3, GaussKernel(0.05), solver=solver, max_iter=2).fit(X)
    K, (A, _, B), rho, xi = centred(GaussKernel(0.05).gram(X)), state.matrices, state.rates[0], 0.9
    for t, p in enumerate(np.random.default_rng([state.seed, 1]).permutation(21), 21):
        k, unit = K[p], np.eye(21)[p]
        y, z = A @ k, B @ k
        gamma = np.outer(y, unit) - np.tril(np.outer(y, y)) @ A
        values = np.linalg.norm(A @ K, axis=1) / np.linalg.norm(A, axis=1)
        rho = rho + 0.5 * np.diag(gamma @ K @ B.T)
        G = np.diag(np.exp(rho) * 0.1 * np.linalg.norm(values) / values * 21 / (t + 21))
        bend = (
            np.tril(np.outer(y, y)) @ (A + xi * B)
            + xi * np.tril(np.outer(z, y) + np.outer(y, z)) @ A
        )
        A, B = A + G @ gamma, xi * B + G @ (np.outer(y + xi * z, unit) - bend)
    assert_allclose(model.A_, A, atol=1e-11)
    assert_allclose(model.AK_, A @ K, atol=1e-11)
    assert model.history_["reconstruction error"][-1] == pytest.approx(
        np.linalg.norm(K - K @ A.T @ A @ K)
    )


@unconverged
@pytest.mark.parametrize(
    "solver",
    [
        KHA(0.02),
        DecayingKHA(tau=1500),
        "kha-et",
        "kha-smd",
        EigenvalueKHA(scaling="reciprocal"),
        MetaDescentKHA(scaling="reciprocal"),
        EigenvalueKHA(update_frequency=10),
    ],
    ids=str,
)
def test_every_variant_converges_to_the_exact_eigenvectors(solver, X):
    exact = KernelPCA(3, GaussKernel(0.03)).fit(X)
    found = KernelPCA(3, GaussKernel(0.03), solver=solver, tol=1e-4, max_iter=1500).fit(X)
    assert abs((found.eigenvectors_ * exact.eigenvectors_).sum(axis=0)).min() > 0.998
    assert_allclose(found.eigenvalues_, exact.eigenvalues_, rtol=2e-3)


def test_the_variants_rank_as_published_on_usps(data_folder, tmp_path, monkeypatch, capsys):
    paths = [data_folder / "tables/usps.npz", tmp_path / "picture.png"]
    monkeypatch.setattr("sys.argv", ["", *map(str, paths)])
    runpy.run_path(EXAMPLES / "kha_usps.py")
    constant, et, smd = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert smd < et < constant < 0.2
    assert et < 0.02 and smd < 0.003


@unconverged
@pytest.mark.parametrize("most_copied", [0, 2**23])
def test_hebbian_columns_are_the_same_whether_kept_or_recomputed(most_copied, X, monkeypatch):
    monkeypatch.setattr("elefant.kha.centred_matrix.MOST_COPIED", most_copied)
    kept, recomputed = (
        KernelPCA(3, solver="kha-et", max_iter=2, cache_size=size).fit(X) for size in (10, 0.001)
    )
    assert_allclose(kept.A_, recomputed.A_, atol=1e-10)


@unconverged
def test_a_resumed_run_equals_an_unbroken_one(X, tmp_path):
    solver = MetaDescentKHA(checkpoint=str(tmp_path / "state.elefant"))
    for passes in (2, 5):
        resumed = KernelPCA(3, solver=solver, max_iter=passes, tol=1e-9).fit(X)
    assert_array_equal(resumed.A_, KernelPCA(3, solver="kha-smd", max_iter=5, tol=1e-9).fit(X).A_)
    with pytest.raises(ValueError, match="is for other data"):
        KernelPCA(3, solver=solver).fit(X**2)


@unconverged
@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_default_gain_adapts_and_a_bad_one_is_reported(unit, X):
    X[0] *= 12
    found = KernelPCA(2, "linear", solver="kha-smd").fit(unit * X)
    assert_allclose(
        found.eigenvalues_, KernelPCA(2, "linear").fit(unit * X).eigenvalues_, rtol=0.02
    )
    with pytest.raises(ValueError, match=r"diverged in pass 1; lower gain=1000"):
        KernelPCA(2, solver=KHA(1000)).fit(X)


@pytest.mark.parametrize("rows", [60, 700])
def test_a_linear_kernel_is_plain_pca_even_far_from_the_origin(rows, rng):
    X = rng.normal(size=(rows, 3)) * [3, 2, 1]
    model, pca = KernelPCA(5, LinearKernel()).fit(X + 1e8), decomposition.PCA().fit(X)
    assert_allclose(
        abs(model.transform(X + 1e8)), np.pad(abs(pca.transform(X)), [(0, 0), (0, 2)]), atol=1e-6
    )
    two, plane = KernelPCA(2, LinearKernel()).fit(X), decomposition.PCA(2).fit(X)
    assert_allclose(
        two.inverse_transform(two.transform(X)),
        plane.inverse_transform(plane.transform(X)),
        atol=1e-4,
    )


def test_pre_images_remove_noise(rng):
    X = datasets.load_digits().data / 16
    noisy = X[:60] + rng.normal(0, 0.3, (60, 64))
    model = KernelPCA(64, GaussKernel(0.04)).fit(X[60:900])
    denoised = model.inverse_transform(model.transform(noisy))
    assert np.mean((denoised - X[:60]) ** 2) < 0.35 * 0.3**2


@unconverged
@pytest.mark.parametrize("solver", ["auto", "block-krylov", "kha-et"])
def test_strings_and_indefinite_kernels_give_usable_results(solver, X, rng):
    words = ["".join(rng.choice(list(letters), 12)) for letters in ["abc", "cde"] * 30]
    model = KernelPCA(2, StringKernel(), solver=solver).fit(words)
    first = model.transform(words)[:, 0]
    assert (first[::2] * first[0] > 0).all() and (first[1::2] * first[0] < 0).all()
    assert set(model.inverse_transform([[first[0], 0]])[0]) <= set("abc")
    coordinates = KernelPCA(2, TanhKernel(0.1), solver=solver).fit_transform(X)
    assert math.isfinite(coordinates.sum()) and coordinates.std(axis=0).min() > 0.1


def test_the_manuals_example_on_patches_removes_noise(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "picture.png")])
    runpy.run_path(EXAMPLES / "kha_patches.py")
    _, noisy, denoised = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert denoised < 0.6 * noisy
