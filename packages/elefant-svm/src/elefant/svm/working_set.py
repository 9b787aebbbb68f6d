"""Chooses the variables that decomposition optimises together."""

import numpy as np

from elefant.core.checks import Array
from elefant.svm.variables import Optimality, Variables

# The share of a working set that may go to free variables of the last one.
KEPT = 0.6


def next_working_set(
    variables: Variables, optimality: Optimality, previous: Array, size: int
) -> Array:
    """The last set's free variables, topped up with the worst violators; the newest come last.

    Free variables must move together to settle, so without them the sets would zigzag.
    """
    kept = previous[variables.is_free(previous)][-int(KEPT * size) :]
    gaps = optimality.highest - optimality.lowest
    groups = [group for group, gap in zip(variables.groups, gaps, strict=True) if gap > 0]
    quota = max((size - len(kept)) // (2 * len(groups)), 1)
    rising = np.where(variables.x < variables.upper, variables.gradient, np.inf)
    falling = np.where(variables.x > variables.lower, -variables.gradient, np.inf)
    chosen = [kept]
    for scores in (rising, falling):
        scores[np.concatenate(chosen)] = np.inf
        chosen += [group.start + _lowest(scores[group], quota) for group in groups]
    return np.concatenate(chosen)


def _lowest(scores: Array, count: int) -> Array:
    """Where the lowest finite scores are. Ties are sampled evenly, as data are often sorted."""
    if count >= len(scores):
        return np.flatnonzero(scores < np.inf)
    limit = np.partition(scores, count - 1)[count - 1]
    below = np.flatnonzero(scores < limit)
    if limit == np.inf:
        return below
    tied, wanted = np.flatnonzero(scores == limit), count - len(below)
    return np.concatenate([below, tied[np.arange(wanted) * len(tied) // wanted]])
