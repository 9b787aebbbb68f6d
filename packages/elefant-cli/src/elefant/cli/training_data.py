"""Decides what each part of a training file is, and learns its preparation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from elefant.cli import targets
from elefant.cli.features import feature_names, kind_of, learn_rule, texts_of
from elefant.cli.preparation import Preparation
from elefant.cli.reading.data import Column, Matrix, Table, brief_list
from elefant.cli.reading.options import Options
from elefant.cli.tasks import Task
from elefant.core.checks import Array
from elefant.core.data import Data
from elefant.core.memory import require_memory

USED = {"number": "numbers", "date": "dates", "category": "categories", "text": "text"}
UNUSED = {"empty": "empty", "identifier": "identifiers", "text": "free text"}


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    target: str | None = None
    text: str | None = None
    categorical: Sequence[str] = field(default_factory=list)
    ignore: Sequence[str] = field(default_factory=list)


class TrainingData(NamedTuple):
    """``classes`` says whether ``y`` holds labels. ``colours`` is a target for plots only."""

    X: Data
    y: Array | None
    classes: bool
    preparation: Preparation
    colours: Array | None = None


def training_data(data: Table | Matrix, task: Task, roles: Roles, options: Options) -> TrainingData:
    """The rows and targets for a model, unscaled."""
    if isinstance(data, Table):
        options = data.options
        preparation, target = _prepare_table(data, task, roles)
    else:
        preparation = _prepare_matrix(data, task, roles, options)
        target = targets.matrix_target(data) if task.needs_target else None
    X = preparation.apply(data, options)
    if target is None or not task.needs_target:
        return TrainingData(X, None, False, preparation, _colours(data, target))
    classes = task.kind == "classifier" or (
        task.kind != "regressor" and targets.looks_like_classes(target)
    )
    y, rows = (targets.class_targets if classes else targets.real_targets)(target, options)
    summary = f"{len(np.unique(y))} classes" if classes else "numbers"
    options.note(f"target: {target.name!r} ({summary})")
    return TrainingData(X if len(rows) == X.shape[0] else X[rows], y, classes, preparation)


def _colours(data: Table | Matrix, target: Column | None) -> Array | None:
    if target is None:
        return data.y if isinstance(data, Matrix) else None
    return (
        target.cells
        if target.is_parsed and not targets.looks_like_classes(target)
        else texts_of(target)
    )


def _prepare_matrix(data: Matrix, task: Task, roles: Roles, options: Options) -> Preparation:
    if roles != Roles():
        raise ValueError(
            f"{data.source} has no named columns for --target, --text, --categorical or --ignore"
        )
    if task.takes_text:
        raise ValueError(f"the kernel takes text, but {data.source} holds only numbers")
    if not data.indexed:
        return Preparation(data.X.shape[1])
    base = min(int(data.X.indices.min(initial=1)), 1)
    width = data.X.shape[1] - base
    require_memory(128 * width, f"{data.source}, whose largest index is {width + base - 1},")
    options.note(
        f"{data.source}: LIBSVM, {data.X.shape[0]} rows, indices {base} to {width + base - 1}"
    )
    return Preparation(width, index_base=base)


def _prepare_table(table: Table, task: Task, roles: Roles) -> tuple[Preparation, Column | None]:
    note = table.options.note
    target = table.columns[-1] if task.needs_target else None
    if roles.target is not None:
        target = table.require(roles.target, "--target")
    ignored = {table.require(name, "--ignore").name for name in roles.ignore}
    if task.needs_target and roles.target is None and ignored:
        target = next((c for c in reversed(table.columns) if c.name not in ignored), target)
    categorical = {table.require(name, "--categorical").name for name in roles.categorical}
    kinds = {
        position: "category" if column.name in categorical else kind_of(column)
        for position, column in enumerate(table.columns)
        if column is not target and column.name not in ignored
    }
    chosen = _choose(table, kinds, task, roles)
    header = "" if table.has_header else ", no header"
    note(f"{table.source}: {len(table)} rows, {len(table.columns)} columns{header}")
    for kind, words in USED.items():
        if names := [table.columns[at].name for at, found in chosen.items() if found == kind]:
            note(f"{words}: {brief_list(names)}")
    for kind in sorted(set(kinds.values())):
        if names := [
            table.columns[at].name for at, k in kinds.items() if k == kind and at not in chosen
        ]:
            note(
                f"not used ({UNUSED.get(kind, 'the kernel takes only text')}): {brief_list(names)}"
            )
    rules = [learn_rule(table.columns[at], kind, at, table.options) for at, kind in chosen.items()]
    width = sum(len(feature_names(rule)) for rule in rules)
    preparation = Preparation(width, rules, table.has_header, len(table.columns))
    if target is not None:
        preparation.target = target.name
        preparation.target_position = [column.name for column in table.columns].index(target.name)
    return preparation, target


def _choose(table: Table, kinds: dict[int, str], task: Task, roles: Roles) -> dict[int, str]:
    """The columns to use, by position, with their kinds: all usable ones, or one of text."""
    if roles.text is not None:
        name = table.require(roles.text, "--text").name
        return {[column.name for column in table.columns].index(name): "text"}
    usable = {at: kind for at, kind in kinds.items() if kind not in UNUSED}
    if usable and not task.takes_text:
        return usable
    texts = [
        at for at, kind in kinds.items() if not table.columns[at].is_parsed and kind != "empty"
    ]
    if not texts or not (task.takes_text or task.may_take_text):
        wanted = "text" if task.takes_text else "numbers, dates or categories"
        raise ValueError(
            f"{table.source} has no column of {wanted} to learn from; {table.listing()}"
        )
    return {max(texts, key=lambda at: sum(map(len, texts_of(table.columns[at])[:1000]))): "text"}
