"""Evidence, checked and keyed by node number."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from elefant.beliefprop.semirings import LOGARITHMIC, BuiltIn
from elefant.beliefprop.tables import Tables, is_mapping
from elefant.core import Semiring, checks
from elefant.core.checks import Array

# A state (int), a weight for each state (list), or the value of a continuous node (float).
Evidence = dict[int, Any]


def parse_evidence(tables: Tables, given: Mapping[Any, Any] | None, semiring: Semiring) -> Evidence:
    """A list, array or dict, which cannot be a value of a domain, is soft evidence."""
    if given is None:
        return {}
    if not is_mapping(given):
        raise TypeError(f"evidence must map node names to values, not be {given!r}")
    evidence: Evidence = {}
    for key, value in given.items():
        node = tables.number(key)
        if tables.domains[node] is None:
            evidence[node] = checks.number(f"evidence[{key!r}]", value)
        elif isinstance(value, list | dict) or (isinstance(value, np.ndarray) and value.ndim):
            evidence[node] = _soft(tables, node, value, semiring)
        else:
            evidence[node] = tables.state(node, value)
    return evidence


def _soft(tables: Tables, node: int, given: Any, semiring: Semiring) -> list[Any]:
    name, size = f"the soft evidence on {tables.keys[node]!r}", int(tables.sizes[node])
    if isinstance(given, dict):
        weights = [semiring.zero] * size
        for value, weight in given.items():
            weights[tables.state(node, value)] = weight
    else:
        weights = given.tolist() if isinstance(given, np.ndarray) else list(given)
    if len(weights) != size:
        raise ValueError(f"{name} has {len(weights)} weights, but the node has {size} values")
    if isinstance(semiring, BuiltIn):
        array = checks.floats(name, weights)
        if array.ndim != 1 or not semiring.valid(array).all():
            raise ValueError(f"{name} is {weights}, but weights must be {semiring.allowed}")
    return weights


def state_weights(tables: Tables, evidence: Evidence, semiring: BuiltIn, algebra: int) -> Array:
    """A weight for every state of every node, as C holds them."""
    zero, one = (-np.inf, 0.0) if algebra & LOGARITHMIC else (0.0, 1.0)
    starts = tables.state_starts
    weights = np.full(starts[-1], one)
    for node, seen in evidence.items():
        own = weights[starts[node] : starts[node + 1]]
        if isinstance(seen, list):
            own[:] = semiring.encode(np.array(seen, float), algebra)
        else:
            own.fill(zero)
            own[seen] = one
    return weights
