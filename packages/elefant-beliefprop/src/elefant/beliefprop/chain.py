"""The recursions of a hidden Markov model, on the emissions that ``emissions`` prepares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from elefant.beliefprop.errors import ImpossibleEvidenceError
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.native import native
from elefant.beliefprop.plan import Plan
from elefant.beliefprop.program import Program
from elefant.beliefprop.semirings import LogSumProduct
from elefant.core.checks import Array
from elefant.core.memory import allocate


def padded(matrix: Array, filler: float = 0.0) -> Array:
    """With its last axis a multiple of 8 long, as C wants."""
    k = matrix.shape[-1]
    result = np.full((*matrix.shape[:-1], -(-k // 8) * 8), filler)
    result[..., :k] = matrix
    return result


def log(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


@dataclass
class Posterior:
    """Summed posteriors of the first state, of transitions and of each (padded) emission row."""

    first: Array
    pairs: Array
    occupancy: Array
    log_likelihood: float


class Chain:
    """Step t of a sequence emits with the probabilities in row ``rows[t]`` of a padded table."""

    def __init__(self, start: Array, transition: Array) -> None:
        self.start, self.transition = start, transition

    def smooth(
        self, table: Array, rows: Array, starts: Array, log_table: Callable[[], Array]
    ) -> Posterior:
        """Forward-backward. The rare sequence that underflows is solved on ``log_table()``."""
        k, width = len(self.start), table.shape[1]
        arrays = padded(self.start), padded(self.transition), padded(self.transition.T), table
        first, pairs, occupancy = np.zeros(width), np.zeros((width, width)), np.zeros(table.shape)
        longest = int(np.diff(starts).max())
        scratch = allocate((longest, 3 * width + 1), float, "the forward-backward pass")
        logs = np.empty(len(starts) - 1)
        native.call(
            "forward_backward",
            _for_c(k, arrays),
            len(logs),
            starts,
            rows,
            scratch,
            first,
            pairs,
            occupancy,
            logs,
        )
        result = Posterior(first[:k], pairs[:k, :k] * self.transition, occupancy, np.nansum(logs))
        if (lost := np.flatnonzero(np.isnan(logs))).size:
            exact = log_table()[:, :k]
            for sequence in lost:
                self._smooth_on_logs(exact, rows[starts[sequence] : starts[sequence + 1]], result)
        return result

    def best_path(self, log_table: Array, rows: Array) -> Array:
        """The Viterbi path."""
        logs = log(self.start), log(self.transition), log(self.transition.T)
        arrays = *(padded(array, -np.inf) for array in logs), log_table
        scratch = allocate((len(rows) + 8, len(self.start)), float, "the Viterbi pass")
        path = np.empty(len(rows), np.int64)
        if (
            native.call("viterbi", _for_c(len(self.start), arrays), len(rows), rows, scratch, path)
            == -np.inf
        ):
            raise ImpossibleEvidenceError(
                "the sequence is impossible: every path has probability 0"
            )
        return path

    def _smooth_on_logs(self, log_table: Array, rows: Array, result: Posterior) -> None:
        unary, steps = log_table[rows], np.arange(len(rows))
        unary[0] += log(self.start)
        edges = np.column_stack([steps[:-1], steps[1:]])
        tables = FactorGraph.pairwise(unary, edges, log(self.transition)).tables
        program = Program(tables, Plan(tables, steps), LogSumProduct())
        try:
            result.log_likelihood += program.log_total()
        except ImpossibleEvidenceError:
            result.log_likelihood = -np.inf
            return
        states, pairs = np.split(np.exp(program.factor_beliefs()), [unary.size])
        result.first += states[: len(self.start)]
        result.pairs += pairs.reshape(-1, *self.transition.shape).sum(0)
        np.add.at(result.occupancy[:, : len(self.start)], rows, states.reshape(unary.shape))


def _for_c(k: int, arrays: tuple[Array, ...]) -> Any:
    return native.ffi.new("Chain *", [k, arrays[-1].shape[1], *map(native.pointer, arrays)])
