"""``elefant predict``."""

import argparse
import inspect
from statistics import NormalDist
from typing import Any

import numpy as np

from elefant.cli.applying import add_model_and_data, apply_to_file
from elefant.cli.output import add_table_arguments, write_table
from elefant.core import checks
from elefant.core.checks import Array


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_and_data(parser)
    add_table_arguments(parser)
    parser.add_argument("--coverage", type=float, default=0.95, help="of intervals (0.95)")


def run(arguments: argparse.Namespace) -> None:
    coverage = checks.number("--coverage", arguments.coverage, above=0, below=1)
    applied = apply_to_file(arguments, "predict")
    write_table(predictions(applied.model, applied.X, coverage), arguments.output, arguments.json)


def predictions(model: Any, X: Any, coverage: float = 0.95) -> dict[str, Array]:
    """The predictions, then probabilities or Gaussian intervals if the model has them."""
    if "return_std" in inspect.signature(model.predict).parameters:
        mean, std = model.predict(X, return_std=True)
        reach = NormalDist().inv_cdf((1 + coverage) / 2) * std
        found = {"prediction": mean, "std": std, "lower": mean - reach, "upper": mean + reach}
    else:
        found = {"prediction": model.predict(X)}
    if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
        names = [f"probability_{label}" for label in model.classes_]
        found |= zip(names, model.predict_proba(X).T, strict=True)
    return {
        name if at == 0 else f"{name}_{at + 1}": column
        for name, values in found.items()
        for at, column in enumerate(np.asarray(values).reshape(X.shape[0], -1).T)
    }
