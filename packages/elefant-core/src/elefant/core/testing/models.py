"""The conformance check for models."""

import copy
from typing import Any

from numpy.testing import assert_equal

from elefant.core import Model
from elefant.core.data import as_dense
from elefant.core.testing.copies import copies

OUTPUTS = ("predict", "decision_function", "predict_proba", "transform")


def check_model(model: Model, X: Any, y: Any = None) -> None:
    """Fit a copy, and check that it keeps the protocol and survives being copied and saved.

    A model of rows should pass scikit-learn's ``check_estimator`` as well.
    """
    fitted: Any = copy.deepcopy(model)
    before = fitted.get_params(deep=False)
    rebuilt = type(model)(**before).get_params(deep=False)
    assert all(rebuilt[name] is before[name] for name in before), "the constructor must only store"
    assert (fitted.fit(X) if y is None else fitted.fit(X, y)) is fitted, "fit must return the model"
    after = fitted.get_params(deep=False)
    assert all(after[name] is before[name] for name in before), "fit must not change parameters"
    assert any(name.endswith("_") for name in vars(fitted)), "fit must set an attribute ending in _"
    outputs = {name: getattr(fitted, name)(X) for name in OUTPUTS if hasattr(fitted, name)}
    for how, twin in copies(fitted).items():
        for name, expected in outputs.items():
            assert_equal(
                as_dense(getattr(twin, name)(X)), as_dense(expected), f"{name} after {how}"
            )
