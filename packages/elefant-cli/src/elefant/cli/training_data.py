"""Decides what each part of a training file is, and learns its preparation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from elefant.cli import targets
from elefant.cli.features import feature_names, kind_of, learn_rule, texts_of
from elefant.cli.preparation import Preparation
from elefant.cli.reading.data import Column, Matrix, Table
from elefant.cli.reading.numbers import own_mark
from elefant.cli.reading.options import Options
from elefant.cli.tasks import Task
from elefant.cli.whole_columns import WholeColumns, whole_column
from elefant.core.checks import Array, brief_list
from elefant.core.data import Data
from elefant.core.memory import require_memory
from elefant.core.ranks import ALONE, Ranks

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


def training_data(
    data: Table | Matrix, task: Task, roles: Roles, options: Options, ranks: Ranks = ALONE
) -> TrainingData:
    """This rank's rows and targets for a model, unscaled. All ranks get the same preparation."""
    if isinstance(data, Table):
        options = data.options
        preparation, target = _prepare_table(data, task, roles, ranks)
    else:
        preparation, target = _prepare_matrix(data, task, roles, options, ranks), None
    X = preparation.apply(data, options)
    if not task.needs_target:
        return TrainingData(X, None, False, preparation, _colours(data, target))
    if isinstance(data, Matrix):
        target = targets.matrix_target(
            replace(data, y=None if data.y is None else ranks.stack(data.y))
        )
    else:
        assert target is not None
        target = whole_column(target, ranks)
    classes = task.kind == "classifier" or (
        task.kind != "regressor" and targets.looks_like_classes(target)
    )
    options = _said_once(options, ranks)
    y, rows = (targets.class_targets if classes else targets.real_targets)(target, options)
    summary = f"{len(np.unique(y))} classes" if classes else "numbers"
    options.note(f"target: {target.name!r} ({summary})")
    own = np.asarray(ranks.own(X.shape[0], rows))
    X = X if len(own) == X.shape[0] else X[own]
    return TrainingData(X, y[ranks.span(len(own))[0]], classes, preparation)


def _said_once(options: Options, ranks: Ranks) -> Options:
    """For notes that every rank would make."""
    return options if ranks.rank == 0 else replace(options, note=lambda message: None)


def _colours(data: Table | Matrix, target: Column | None) -> Array | None:
    if target is None:
        return data.y if isinstance(data, Matrix) else None
    return (
        target.cells
        if target.is_parsed and not targets.looks_like_classes(target)
        else texts_of(target)
    )


def _prepare_matrix(
    data: Matrix, task: Task, roles: Roles, options: Options, ranks: Ranks
) -> Preparation:
    if roles != Roles():
        raise ValueError(
            f"{data.source} has no named columns for --target, --text, --categorical or --ignore"
        )
    if task.takes_text:
        raise ValueError(f"the kernel takes text, but {data.source} holds only numbers")
    if not data.indexed:
        return Preparation(data.X.shape[1])
    base = min(ranks.each(int(data.X.indices.min(initial=1))))
    width = data.X.shape[1] - base
    require_memory(128 * width, f"{data.source}, whose largest index is {width + base - 1},")
    rows = int(ranks.total(data.X.shape[0]))
    _said_once(options, ranks).note(
        f"{data.source}: LIBSVM, {rows} rows, indices {base} to {width + base - 1}"
    )
    return Preparation(width, index_base=base)


def _prepare_table(
    table: Table, task: Task, roles: Roles, ranks: Ranks
) -> tuple[Preparation, Column | None]:
    note = _said_once(table.options, ranks).note
    target = table.columns[-1] if task.needs_target else None
    if roles.target is not None:
        target = table.require(roles.target, "--target")
    ignored = {table.require(name, "--ignore").name for name in roles.ignore}
    if task.needs_target and roles.target is None and ignored:
        target = next((c for c in reversed(table.columns) if c.name not in ignored), target)
    categorical = {table.require(name, "--categorical").name for name in roles.categorical}
    positions = [
        position
        for position, column in enumerate(table.columns)
        if column is not target and column.name not in ignored
    ]
    text = [] if roles.text is None else [_position(table, table.require(roles.text, "--text"))]
    whole = WholeColumns(table, sorted({*positions, *text}), ranks)
    kinds = whole.map(lambda _, c: "category" if c.name in categorical else kind_of(c), positions)
    chosen = _choose(table, whole, kinds, task, roles)
    header = "" if table.has_header else ", no header"
    note(
        f"{table.source}: {int(ranks.total(len(table)))} rows, {len(table.columns)} columns{header}"
    )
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
    rules = [
        *whole.map(lambda at, c: learn_rule(c, chosen[at], at, table.options), chosen).values()
    ]
    if ranks.size > 1:
        written = [
            at for at in chosen if chosen[at] == "number" and not table.columns[at].is_parsed
        ]
        for at, mark in whole.map(lambda _, column: own_mark(column), written).items():
            table.columns[at] = replace(table.columns[at], decimal=mark)
    width = sum(len(feature_names(rule)) for rule in rules)
    preparation = Preparation(width, rules, table.has_header, len(table.columns))
    if target is not None:
        preparation.target = target.name
        preparation.target_position = _position(table, target)
    return preparation, target


def _position(table: Table, column: Column) -> int:
    return [other.name for other in table.columns].index(column.name)


def _choose(
    table: Table, whole: WholeColumns, kinds: dict[int, str], task: Task, roles: Roles
) -> dict[int, str]:
    """The columns to use, by position, with their kinds: all usable ones, or one of text."""
    if roles.text is not None:
        return {_position(table, table.require(roles.text, "--text")): "text"}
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
    lengths = whole.map(lambda _, column: sum(map(len, texts_of(column)[:1000])), texts)
    return {max(texts, key=lengths.__getitem__): "text"}
