"""How each column of a table becomes numbers. A rule is plain data, as model files keep it.

Every rule has the column's ``name``, its ``position`` and a ``kind``. Numbers and dates have a
``fill`` for missing cells, dates an ``order``, and categories their ``levels``.
"""

import re
from typing import Any

import numpy as np

from elefant.cli.reading import dates
from elefant.cli.reading.categories import learn_levels, level_numbers
from elefant.cli.reading.data import Column
from elefant.cli.reading.numbers import holds_numbers, is_missing, numbers
from elefant.cli.reading.options import Options
from elefant.core.checks import Array, brief_list
from elefant.core.memory import require_memory

Rule = dict[str, Any]

MOST_LEVELS = 200
ROW_NAME = re.compile(
    r".*id|index|idx|no\.?|nr|row ?(names?|number)?|#|unnamed:? \d+", re.IGNORECASE
)


def kind_of(column: Column) -> str:
    """``number``, ``date``, ``category``, ``text``, ``identifier`` or ``empty``."""
    count = len(column.cells)
    if column.is_parsed and np.isnan(column.cells).all():
        return "empty"
    if not column.is_parsed and all(map(is_missing, column.distinct[0])):
        return "empty"
    if ROW_NAME.fullmatch(column.name) and count > 2 and len(column.distinct[0]) >= 0.9 * count:
        fractional = column.is_parsed and (np.nan_to_num(column.cells) % 1).any()
        if not fractional and not dates.holds_dates(column):
            return "identifier"
    if holds_numbers(column):
        return "number"
    if dates.holds_dates(column):
        return "date"
    texts = column.distinct[0]
    filled = sum(n for text, n in zip(texts, column.counts.tolist(), strict=True) if text)
    if len(texts) <= max(0.6 * filled, min(10, filled - 1)):
        return "category"
    return "text" if np.mean([len(text) for text in texts[:1000]]) > 16 else "identifier"


def learn_rule(column: Column, kind: str, position: int, options: Options) -> Rule:
    """The rule for a training column of the given kind."""
    rule: Rule = {"name": column.name, "position": position, "kind": kind}
    if kind == "category":
        counts = learn_levels(column, options)
        rule["levels"] = sorted(sorted(counts, key=lambda level: -counts[level])[:MOST_LEVELS])
        if len(counts) > MOST_LEVELS:
            options.note(f"column {column.name!r}: only the {MOST_LEVELS} commonest values count")
    elif kind != "text":
        if kind == "date":
            rule["order"] = dates.date_order(column, options.dates)
        values = _values(column, rule, options, ", or pass --categorical with the column's name")
        rule["fill"] = float(np.median(values[~np.isnan(values)]))
    return rule


def apply_rule(column: Column, rule: Rule, options: Options) -> Array:
    """A column's features, side by side."""
    if rule["kind"] == "category":
        found, unknown = level_numbers(column, rule["levels"])
        if unknown:
            options.note(
                f"column {column.name!r}: the model has no category {brief_list(unknown, 3)}"
            )
        require_memory(9 * len(found) * len(rule["levels"]), f"the categories of {column.name!r}")
        return np.asarray(found[:, None] == np.arange(len(rule["levels"])))
    values = _values(column, rule, options)
    missing = np.isnan(values)
    if missing.any():
        at = missing.argmax()
        if rule["fill"] is None:
            raise ValueError(f"{column.place(at)} has no value")
        options.note(
            f"column {column.name!r}: {missing.sum()} missing, first in {column.row(at)}; "
            "the training median stands in"
        )
        values = np.where(missing, rule["fill"], values)
    return values[:, None]


def texts_of(column: Column) -> Array:
    """A column as strings, exactly as they were written."""
    if not column.is_parsed:
        return column.cells
    texts, positions = column.distinct
    return np.array(texts, object)[positions]


def feature_names(rule: Rule) -> list[str]:
    """The names of the features that a rule makes."""
    if rule["kind"] == "category":
        return [f"{rule['name']}={level}" for level in rule["levels"]]
    return [rule["name"]]


def _values(column: Column, rule: Rule, options: Options, advice: str = "") -> Array:
    if rule["kind"] == "date":
        return dates.days(column, dates.date_order(column, options.dates, rule["order"]))
    return numbers(column, options.decimal, advice)
