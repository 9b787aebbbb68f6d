"""``elefant evaluate``."""

import argparse
from typing import Any

import numpy as np

from elefant.cli.applying import add_model_and_data, apply_to_file
from elefant.cli.output import print_report
from elefant.cli.predict import predictions
from elefant.cli.scoring import scores


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_and_data(parser)
    parser.add_argument("--target", metavar="COLUMN", help="the default is the one of training")
    parser.add_argument("--plot", metavar="FILE", help="draw a classifier's confusion matrix")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    from elefant.cli import targets
    from elefant.cli.reading.data import Table
    from elefant.cli.tasks import Task

    applied = apply_to_file(arguments, "predict")
    model, data = applied.model, applied.data
    task = Task.of(model)
    if not task.needs_target:
        raise ValueError(
            f"{type(model).__name__} has no target to be scored on; use elefant predict"
        )
    if isinstance(data, Table):
        column = applied.preparation.target_column(data, arguments.target)
    else:
        column = targets.matrix_target(data)
    found = predictions(model, applied.X)
    predicted = found["prediction"]
    classes = task.kind == "classifier" or (task.kind is None and predicted.dtype.kind != "f")
    if classes:
        known = np.asarray(getattr(model, "classes_", np.unique(predicted)))
        truth, rows = targets.known_targets(column, known, applied.options)
    else:
        truth, rows = targets.real_targets(column, applied.options)
    if arguments.plot and not classes:
        raise ValueError("--plot draws a confusion matrix here, which needs a classifier")
    report: dict[str, Any] = {"rows": len(rows), **scores(truth, predicted[rows], classes)}
    if "lower" in found:
        inside = (found["lower"][rows] <= truth) & (truth <= found["upper"][rows])
        report["coverage_95"] = float(inside.mean())
    print_report(report, arguments.json)
    if arguments.plot:
        from elefant.cli import plots

        plots.save_figure(plots.confusion_matrix(truth, predicted[rows]), arguments.plot)
