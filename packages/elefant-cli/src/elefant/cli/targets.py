"""The target column, as numbers or as class labels."""

from typing import NamedTuple

import numpy as np

from elefant.cli.reading.categories import learn_levels, level_numbers
from elefant.cli.reading.data import Column, Matrix, number_text
from elefant.cli.reading.numbers import holds_numbers, numbers
from elefant.cli.reading.options import Options
from elefant.core.checks import Array, brief_list

UNLABELLED = frozenset(["", "?"])


class Targets(NamedTuple):
    """The targets of the ``rows`` that have one."""

    y: Array
    rows: Array


def matrix_target(data: Matrix) -> Column:
    """A matrix's targets in the form of a column."""
    if data.y is None:
        raise ValueError(f"{data.source} has no targets")
    textual = data.y.dtype.kind not in "iuf"
    cells = data.y.astype(str).astype(object) if textual else data.y.astype(float)
    return Column(data.source, "target", cells, np.arange(1, len(cells) + 1))


def looks_like_classes(column: Column) -> bool:
    """For a model that takes either: whether a column holds labels, or a few whole numbers."""
    if not holds_numbers(column):
        return True
    texts = column.distinct[0]
    return len(texts) <= 30 and not any(mark in text for text in texts for mark in ".,")


def real_targets(column: Column, options: Options) -> Targets:
    """Numbers."""
    values = numbers(column, options.decimal, "; for class labels, choose a classifier")
    return _present(column, values, ~np.isnan(values), options)


def class_targets(column: Column, options: Options) -> Targets:
    """Labels for training: integers if all are whole numbers, and otherwise strings."""
    if holds_numbers(column) and not _has_leading_zeros(column):
        values, rows = real_targets(column, options)
        whole = not (values % 1).any() and abs(values).max() < 2**53
        targets = Targets(values.astype(np.int64) if whole else _spelt(values), rows)
    else:
        targets = known_targets(column, np.array(list(learn_levels(column, options))), options)
    classes, firsts, counts = np.unique(targets.y, return_index=True, return_counts=True)
    if not 2 <= len(classes) <= max(len(targets.y) / 2, 10):
        raise ValueError(
            f"{column.source}: the target column {column.name!r} has {len(classes)} different "
            f"values in {len(targets.y)} rows, which are hardly classes; name another with "
            "--target, or choose a regression model"
        )
    for first in firsts[counts == 1][:5]:
        label, row = targets.y[first].item(), column.row(targets.rows[first])
        options.note(f"the class {label!r} occurs only in {row}; is it a slip?")
    return targets


def known_targets(column: Column, classes: Array, options: Options) -> Targets:
    """Labels in a model's own spelling. Any that it does not know stay as they are."""
    if classes.dtype.kind in "iuf":
        values = numbers(
            column, options.decimal, f"; the classes are {brief_list(classes.tolist())}"
        )
        targets = _present(column, values, ~np.isnan(values), options)
    else:
        found, _ = level_numbers(column, [str(label) for label in classes.tolist()])
        texts, positions = column.distinct
        written = np.array(texts)[positions]
        labels = np.where(found < 0, written, classes.astype(str)[found])
        targets = _present(column, labels, ~np.isin(written, [*UNLABELLED, "#N/A"]), options)
    known = classes if classes.dtype.kind in "iuf" else classes.astype(str)
    if unknown := np.setdiff1d(targets.y, known).tolist():
        options.note(f"the model has no class {brief_list(unknown)}; those rows count as errors")
    return targets


def _has_leading_zeros(column: Column) -> bool:
    texts = [] if column.is_parsed else column.distinct[0]
    return any(text.startswith("0") and text[1:2].isdecimal() for text in texts)


def _spelt(values: Array) -> Array:
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([number_text(value) for value in distinct.tolist()])[positions]


def _present(column: Column, values: Array, present: Array, options: Options) -> Targets:
    if not present.any():
        raise ValueError(
            f"{column.source}: the target column {column.name!r} is empty; see --target"
        )
    if not present.all():
        first = column.row(present.argmin())
        options.note(
            f"left out for want of a target: {(~present).sum()} of the rows, first {first}"
        )
    return Targets(values[present], np.flatnonzero(present))
