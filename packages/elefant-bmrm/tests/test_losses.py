import numpy as np
import pytest
from numpy.testing import assert_allclose

from elefant import bmrm
from elefant.core import Loss, registry
from elefant.core.testing.losses import check_loss

DELTA = np.array([[0, 1, 4.0], [2, 0, 1], [0.5, 3, 0]])
GAMMA = np.array([[1, 2, 0.5], [1, 1, 3.0], [0.7, 1, 1]])
M = np.array([[2, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])


def lead(f, y):
    return f - f[np.arange(len(y)), y, None]


FORMULAS = [
    (bmrm.HingeLoss(), lambda f, y: np.maximum(0, 1 - y * f)),
    (bmrm.SquaredHingeLoss(), lambda f, y: np.maximum(0, 1 - y * f) ** 2 / 2),
    (bmrm.ExponentialLoss(), lambda f, y: np.exp(-y * f)),
    (bmrm.LogisticLoss(), lambda f, y: np.logaddexp(0, -y * f)),
    (bmrm.NoveltyLoss(), lambda f, y: np.maximum(0, 1 - f)),
    (bmrm.SquaredLoss(), lambda f, y: (f - y) ** 2 / 2),
    (bmrm.AbsoluteLoss(), lambda f, y: abs(f - y)),
    (bmrm.QuantileLoss(0.9), lambda f, y: np.maximum(0.9 * (y - f), 0.1 * (f - y))),
    (bmrm.EpsilonInsensitiveLoss(0.7), lambda f, y: np.maximum(0, abs(f - y) - 0.7)),
    (bmrm.HuberLoss(), lambda f, y: np.where(abs(f - y) < 1, (f - y) ** 2 / 2, abs(f - y) - 0.5)),
    (bmrm.PoissonLoss(), lambda f, y: np.exp(f) - y * f),
    (bmrm.WinnerTakesAllLoss(2.0), lambda f, y: (lead(f, y) + 2 - 2 * np.eye(3)[y]).max(1)),
    (bmrm.WinnerTakesAllLoss(DELTA), lambda f, y: (lead(f, y) + DELTA[y]).max(1)),
    (
        bmrm.ScaledSoftMarginLoss(DELTA, GAMMA),
        lambda f, y: (GAMMA[y] * (lead(f, y) + DELTA[y])).max(1),
    ),
    (bmrm.SoftmaxLoss(), lambda f, y: np.logaddexp.reduce(lead(f, y), axis=1)),
    (bmrm.MultivariateSquaredLoss(M), lambda f, y: ((f - y) @ M * (f - y)).sum(1) / 2),
]


@pytest.mark.parametrize(("loss", "formula"), FORMULAS, ids=lambda v: type(v).__name__)
def test_values_match_the_formula_and_slopes_match_differences(loss, formula, rng, instruction_set):
    f = 3 * rng.standard_normal((37, 3) if loss.task.startswith("multi") else 37)
    y = {"binary": rng.choice([-1, 1], 37), "multiclass": rng.integers(3, size=37)}.get(
        loss.task, rng.uniform(0, 4, f.shape)
    )
    values, slopes = loss.evaluate(f, y)
    assert_allclose(values, formula(f, y), 1e-12, 1e-14)
    products = (slopes * f).reshape(37, -1).sum(axis=1)
    assert_allclose(values + loss.conjugate(slopes, loss.targets(y, f.shape)), products, atol=1e-10)
    check_loss(loss)


def test_softmax_takes_more_classes_than_a_vector_has_lanes(instruction_set):
    check_loss(bmrm.SoftmaxLoss(), columns=19)


def test_all_fifteen_are_registered():
    classes = {registry.get("loss", name) for name in registry.names("loss")}
    assert len({type(loss) for loss, _ in FORMULAS} & classes) == 15


def test_huge_predictions_do_not_overflow_and_tiny_losses_keep_their_digits():
    f = np.array([-1e6, 50.0])
    assert_allclose(bmrm.LogisticLoss().evaluate(f, [1, 1])[0], [1e6, np.exp(-50)])
    assert_allclose(bmrm.SoftmaxLoss().evaluate(np.c_[f, 0 * f], [0, 0])[0], [1e6, np.exp(-50)])
    assert np.isfinite(bmrm.ExponentialLoss().evaluate(f, [1, 1])).all()
    assert np.isfinite(bmrm.PoissonLoss().evaluate(-f, [1, 1])).all()


@pytest.mark.parametrize(
    ("loss", "shape", "y", "message"),
    [
        (bmrm.HingeLoss(), 2, [0, 1], "-1 or 1"),
        (bmrm.HingeLoss(), 2, [1], "y has shape"),
        (bmrm.HingeLoss(), (2, 2), [1, 1], "f has shape"),
        (bmrm.PoissonLoss(), 2, [1, -1], "position 1"),
        (bmrm.QuantileLoss(1.0), 2, [1, 1], "tau"),
        (bmrm.SoftmaxLoss(), (2, 3), [0, 3], "from 0 to 2"),
        (bmrm.WinnerTakesAllLoss(DELTA), (2, 2), [0, 1], "delta has shape"),
        (bmrm.WinnerTakesAllLoss(GAMMA), (2, 3), [0, 1], "diagonal"),
        (bmrm.ScaledSoftMarginLoss(gamma=0), (2, 3), [0, 1], "gamma"),
        (bmrm.MultivariateSquaredLoss(-M), (1, 3), [[0, 1, 2]], "semidefinite"),
        (bmrm.MultivariateSquaredLoss(DELTA), (1, 3), [[0, 1, 2]], "symmetric"),
    ],
)
def test_bad_arguments_are_named(loss, shape, y, message):
    with pytest.raises(ValueError, match=message):
        loss.evaluate(np.zeros(shape), y)


@pytest.mark.parametrize(
    ("evaluate", "message"),
    [
        (lambda f, y: (f**2, f), "finite differences"),
        (lambda f, y: (1 + np.sin(f), np.cos(f)), "convex"),
        (lambda f, y: (f**2 - 1, 2 * f), "floor"),
        (lambda f, y: (np.exp(f), np.exp(f)), "overflow"),
        (lambda f, y: (np.sum(f**2), 2 * f), "each row"),
    ],
)
def test_the_conformance_check_catches_faults(evaluate, message):
    faulty = type("Faulty", (Loss,), {"evaluate": staticmethod(evaluate)})
    with pytest.raises(AssertionError, match=message):
        check_loss(faulty())
