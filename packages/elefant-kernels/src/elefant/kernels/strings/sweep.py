"""Blocks of string kernel values, from one suffix array over their rows and columns."""

import numpy as np

from elefant.core.checks import Array
from elefant.core.threads import checkpoint
from elefant.kernels.native import native
from elefant.kernels.strings.text import Strings, Text
from elefant.kernels.strings.weighting import Weighting

# Rows that one sweep serves, unless very long repeats would make its stack too large.
WIDE = 32
DEEPEST_WIDE = 100_000


def block(rows: Strings, columns: Strings | None, weighting: Weighting) -> Array:
    """The values between two sets of strings, or within one."""
    text = Text.join(rows) if columns is None else Text.join(rows, columns)
    suffixes, common = text.sorted_suffixes()
    count = len(text.starts) - 1
    sizes = np.diff(text.starts)
    sizes[-1] += 1
    owners = np.repeat(np.arange(count, dtype=np.int32), sizes).take(suffixes)
    totals = weighting.totals(int(common.max()))
    pointers = [native.pointer(array) for array in (owners, common, totals)]
    ranking = native.ffi.new("Ranking *", (len(owners), *pointers, len(totals) - 1))
    width = WIDE if len(rows) > 2 and len(totals) < DEEPEST_WIDE else 1
    depths, stack = np.empty(len(totals) + 1, np.int32), np.empty(2 * width * (len(totals) + 1))
    first_column = 0 if columns is None else len(rows)
    sums = np.zeros((-(-len(rows) // width), count - first_column, width))
    for group, out in enumerate(sums):
        for backwards in [False] if columns is None else [False, True]:
            checkpoint()
            places = (group * width, width, first_column)
            native.call("add_shared_weight", ranking, backwards, *places, depths, stack, out)
    values = sums.transpose(0, 2, 1).reshape(-1, count - first_column)[: len(rows)]
    if columns is not None:
        return values
    return np.asarray(values + values.T + np.diag(_with_themselves(rows.lengths, weighting)))


def _with_themselves(lengths: Array, weighting: Weighting) -> Array:
    """What the suffixes of each string share with themselves."""
    totals = weighting.totals(int(lengths.max()))
    reached = np.minimum(lengths, len(totals) - 1)
    return np.asarray(np.cumsum(totals)[reached] + (lengths - reached) * totals[-1])
