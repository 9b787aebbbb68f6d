"""``elefant transform``."""

import argparse

import numpy as np

from elefant.cli.applying import add_model_and_data, apply_to_file
from elefant.cli.output import add_table_arguments, write_table
from elefant.core.data import as_dense


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_and_data(parser)
    add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    applied = apply_to_file(arguments, "transform")
    values = np.asarray(as_dense(applied.model.transform(applied.X)))
    names = [f"component_{number + 1}" for number in range(values.shape[1])]
    if hasattr(applied.model, "get_support"):
        kept = np.flatnonzero(applied.model.get_support())
        names = np.array(applied.preparation.feature_names)[kept].tolist()
    write_table(dict(zip(names, values.T, strict=True)), arguments.output, arguments.json)
