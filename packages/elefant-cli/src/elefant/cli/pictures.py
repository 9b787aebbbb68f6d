"""Which picture ``train --plot`` draws."""

from typing import Any

import numpy as np

from elefant.cli import plots
from elefant.cli.training import Outcome
from elefant.core.data import as_dense


def draw(outcome: Outcome, kind: str | None) -> Any:
    """The picture of the given kind, or of the first that suits the model and its data."""
    model, data = outcome.model, outcome.data
    names = data.preparation.feature_names
    match kind or _suitable(outcome):
        case "boundary":
            return plots.decision_boundary(*_in_own_units(outcome), data.y, names=names)
        case "band":
            target = data.preparation.target or "target"
            return plots.regression_band(*_in_own_units(outcome), data.y, names=[names[0], target])
        case "confusion":
            if outcome.held_out is None:
                raise ValueError("this picture shows held-out predictions, and none were made")
            picture = plots.confusion_matrix if data.classes else plots.predicted_against_true
            return picture(*outcome.held_out)
        case "ranking":
            return plots.feature_ranking(model, names=names)
        case "embedding":
            if not hasattr(model, "transform"):
                raise ValueError(f"{type(model).__name__} has no transform to give an embedding")
            return plots.embedding(as_dense(model.transform(data.X)), data.colours)
    return plots.convergence(model)


def _suitable(outcome: Outcome) -> str:
    model, data = outcome.model, outcome.data
    width = data.X.shape[1] if data.X.ndim == 2 else 0
    numeric = data.y is not None and not data.classes
    fits = {
        "boundary": hasattr(model, "predict") and width == 2 and not numeric,
        "band": hasattr(model, "predict") and width == 1 and numeric,
        "confusion": outcome.held_out is not None,
        "embedding": hasattr(model, "transform") and not hasattr(model, "ranking_"),
        "ranking": hasattr(model, "ranking_") or hasattr(model, "coef_"),
        "convergence": hasattr(model, "history_"),
    }
    if not any(fits.values()):
        raise ValueError(f"--plot has no picture for {type(model).__name__} on {width} features")
    return next(kind for kind, suits in fits.items() if suits)


def _in_own_units(outcome: Outcome) -> tuple[Any, Any]:
    """A model that takes unscaled rows, and those rows."""
    preparation, X = outcome.data.preparation, outcome.data.X
    if preparation.factor is None:
        return outcome.model, X

    class Unscaled:
        def predict(self, rows: Any) -> Any:
            return outcome.model.predict(preparation.scale(rows))

    factor = np.where(preparation.factor > 0, preparation.factor, 1.0)
    return Unscaled(), as_dense(X) / factor + (
        0 if preparation.offset is None else preparation.offset
    )
