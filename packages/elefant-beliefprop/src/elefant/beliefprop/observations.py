"""Incomplete observations of a graph's nodes, as a matrix of states."""

from typing import Any

import numpy as np

from elefant.beliefprop.tables import Tables, is_mapping
from elefant.core.checks import Array

MISSING = -1


def is_missing(value: Any) -> bool:
    """None, NaN, and the NA of pandas, which has no truth value."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def state_matrix(tables: Tables, observations: Any) -> Array:
    """A row for each observation, from a list of dicts, a dict of columns or a DataFrame."""
    if is_mapping(observations):
        columns = dict(observations.items())
    else:
        rows = list(observations)
        if not all(map(is_mapping, rows)):
            raise TypeError(
                "observations must be a list of dicts, a dict of columns or a DataFrame"
            )
        names = dict.fromkeys(name for row in rows for name, _ in row.items())
        columns = {name: [row.get(name) for row in rows] for name in names}
    lengths = {len(column) for column in columns.values()}
    if len(lengths) != 1 or 0 in lengths:
        raise ValueError(f"observations needs columns of one length above 0, not {sorted(lengths)}")
    states = np.full((lengths.pop(), len(tables.sizes)), MISSING)
    for name, column in columns.items():
        node = tables.number(name)
        values = column.tolist() if hasattr(column, "tolist") else column
        known = {
            value: MISSING if is_missing(value) else tables.state(node, value)
            for value in set(values)
        }
        states[:, node] = [known[value] for value in values]
    return states


def distinct_rows(states: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each distinct row of some weight once, with its total weight and its first position."""
    kept = np.flatnonzero(weights)
    rows = states[kept]
    packed = rows.astype(np.min_scalar_type(-int(rows.max()) - 1))
    keys = packed.view(f"V{packed.itemsize * rows.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], np.bincount(inverse, weights[kept]), kept[first]
