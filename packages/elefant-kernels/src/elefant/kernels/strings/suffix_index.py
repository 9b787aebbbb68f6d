"""One structure over many weighted strings, which gives their expansion at any other string."""

import numpy as np

from elefant.core.checks import Array
from elefant.core.memory import allocate, require_memory
from elefant.core.threads import parallel_map
from elefant.kernels.native import native
from elefant.kernels.strings.text import Strings, Text
from elefant.kernels.strings.weighting import Weighting

# Characters that one thread matches in a turn.
RUN = 1 << 14


class SuffixIndex:
    """An enhanced suffix array, with a table of sums for each column of ``alpha``."""

    def __init__(self, strings: Strings, weighting: Weighting, alpha: Array) -> None:
        text = Text.join(strings)
        length, self._outputs = len(text.symbols), alpha.shape[1]
        require_memory((36 + 8 * self._outputs) * length, f"an index of {length} characters")
        structure = [text.symbols, *text.sorted_suffixes(), *np.empty((2, length), np.int32)]
        self.nbytes = sum(array.nbytes for array in structure)
        totals = weighting.totals(int(strings.lengths.max()))
        sums = allocate((length, self._outputs), np.float64, "the index's sums")
        tables = [text.starts, np.array(alpha, np.float64, order="C"), totals, sums]
        # The structures point into these.
        self._buffers = [native.pointer(array) for array in (*structure, *tables)]
        *arrays, starts, coefficients, weights, values = self._buffers
        self._index = native.ffi.new("SuffixIndex *", (length, 0, *arrays))
        self._weighting = native.ffi.new(
            "Weighting *",
            (len(strings), self._outputs, starts, coefficients, weights, len(totals) - 1, values),
        )
        native.call("build_index", self._index, self._weighting, np.empty(4 * length, np.int32))

    def expand(self, queries: Strings) -> Array:
        """Σᵢ alphaᵢ·k(stringᵢ, query) for each query, in time linear in its length."""
        out = np.zeros((len(queries), self._outputs))

        def match(run: slice) -> None:
            part = queries[run]
            where = (part.symbols, part.starts, part.lengths, len(part))
            native.call("match_strings", self._index, self._weighting, *where, out[run])

        parallel_map(match, queries.runs(RUN))
        return out
