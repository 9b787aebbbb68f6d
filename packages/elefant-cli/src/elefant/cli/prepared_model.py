"""A model together with the preparation of its columns, and the files that hold both."""

import inspect
import os
from typing import Any

import numpy as np

from elefant.cli.preparation import Preparation
from elefant.cli.reading.data import Column, Matrix, Table
from elefant.cli.reading.options import Options
from elefant.core import Component, model_file
from elefant.core.data import as_vectors, is_sparse

USUAL = frozenset(["predict", "predict_proba", "decision_function", "transform", "score"])
BACKWARDS = frozenset(["inverse_transform", "predict_latent"])
# Learning again would need a new preparation.
HIDDEN = frozenset(["model", "preparation", "fit", "fit_predict", "fit_transform", "partial_fit"])


class PreparedModel(Component):
    """What ``load`` gives for a model whose columns were scaled, encoded or left out.

    Its methods take rows as they stood in the training file: a DataFrame, or an array by
    position. Everything else is the inner ``model``'s.
    """

    def __init__(self, model: Any, preparation: Preparation) -> None:
        self.model = model
        self.preparation = preparation

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in HIDDEN:
            raise AttributeError(f"PreparedModel has no attribute {name!r}")
        found = getattr(self.model, name)
        if not self._takes_rows(name, found):
            return found

        def method(X: Any = None, *more: Any, **options: Any) -> Any:
            return found(None if X is None else self._rows(X), *more, **options)

        return method

    def _takes_rows(self, name: str, attribute: Any) -> bool:
        """Whether it is a method of X. The way back from a transformer takes its coordinates."""
        if not inspect.isroutine(attribute):
            return False
        if hasattr(self.model, "inverse_transform") and name in BACKWARDS:
            return False
        return name in USUAL or next(iter(inspect.signature(attribute).parameters), None) == "X"

    def _rows(self, X: Any) -> Any:
        if is_sparse(X) or self.preparation.rules is None:
            return self.preparation.apply(Matrix("X", as_vectors(X), None), Options())
        import pandas as pd

        frame, options = pd.DataFrame(X), Options(decimal="point")
        rows = np.arange(len(frame))
        columns = [Column("X", str(name), _cells(series), rows) for name, series in frame.items()]
        return self.preparation.apply(Table("X", columns, hasattr(X, "columns"), options), options)


def save_prepared(model: Any, preparation: Preparation, path: str, report: dict[str, Any]) -> None:
    """Save the bare model where that is right for the file's own numbers, and otherwise both."""
    if preparation.changes_nothing:
        model_file.save(model, path, {"preparation": preparation, "training": report})
    else:
        model_file.save(PreparedModel(model, preparation), path, {"training": report})


def load_prepared(path: str | os.PathLike[str]) -> tuple[Any, Preparation, dict[str, Any]]:
    """The model in a file, its preparation, and what training reported."""
    saved, metadata = model_file.read(path)
    report = metadata.get("training", {})
    if isinstance(saved, PreparedModel):
        return saved.model, saved.preparation, report
    return saved, metadata.get("preparation") or Preparation.of_model(saved), report


def _cells(series: Any) -> Any:
    if series.dtype.kind in "iuf":
        return series.to_numpy(float, na_value=np.nan)
    return np.asarray(series.astype(object).where(series.notna(), "").astype(str), object)
