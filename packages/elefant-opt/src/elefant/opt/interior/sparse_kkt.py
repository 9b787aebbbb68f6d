"""The reduced KKT system of a sparse or absent H, by a supernodal LDLᵀ factorisation."""

import numpy as np

from elefant.core.checks import Array
from elefant.core.memory import require_memory
from elefant.core.threads import checkpoint
from elefant.opt.interior.kkt import KKTSystem
from elefant.opt.native import attach, carve, native
from elefant.opt.saddle import Saddle

INDICES = "order position parent first owner waiting next_waiting progress local".split()  # noqa: SIM905
VECTORS = "pivot", "inverse_pivot", "magnitude", "permuted", "gathered"
# The kernels read whole vectors, past the end of the last panel.
SPARE = 16
# Eliminating the variables before their rows, as the normal equations do, is the stabler order.
# It is forced for variables in at most this many rows.
EARLY, CAUTIOUSLY_EARLY = 0, 40


class SparseSystem(KKTSystem):
    """The order and the structure are found once, and serve every factorisation."""

    def __init__(self, saddle: Saddle) -> None:
        self.saddle = saddle
        self.struct = native.ffi.new("Factor *", (saddle.size,))
        length = saddle.size + 1
        self._tables = (
            carve(self.struct, np.int32, length, INDICES),
            carve(self.struct, np.int64, length, ("row_start", "value_start")),
            carve(self.struct, np.float64, length, VECTORS),
        )
        self._early: int | None = None
        self._factor, self._substitute = native.lib.factor_supernodes, native.lib.substitute
        self._pointer = native.pointer

    def restart(self, cautious: bool) -> None:
        early = CAUTIOUSLY_EARLY if cautious else EARLY
        if early != self._early:
            self._early = None
            self._analyse(early)
            self._early = early

    def factor(self, diagonal: Array) -> bool:
        done, factor = 0, self.struct
        pointer = self._pointer(diagonal)
        while (done := self._factor(self.saddle.struct, pointer, factor, done)) < factor.supernodes:
            checkpoint()
        return not factor.wrong_pivots

    def solve(self, right: Array, solution: Array) -> None:
        self._substitute(self.struct, self._pointer(right), self._pointer(solution))

    def _analyse(self, early: int) -> None:
        saddle, factor = self.saddle, self.struct
        scratch = np.empty(10 * saddle.size, np.int32), np.empty(2 * saddle.size, np.int64)
        capacity = 4 * saddle.entries + 8 * saddle.size
        arguments = "order_minimum_degree", saddle.struct, early, factor.order, *scratch
        while not native.call(*arguments, np.empty(capacity, np.int32), capacity):
            capacity *= 4
            require_memory(4 * capacity, "ordering the sparse factorisation")
        native.lib.find_supernodes(saddle.struct, factor)
        require_memory(
            8 * (factor.value_count + factor.pair_count + saddle.entries) + 4 * factor.row_count,
            "the sparse factorisation",
            "if H is ZZᵀ, give it as LowRank(Z)",
        )
        self._arrays = attach(
            factor,
            rows=np.empty(factor.row_count, np.int32),
            values=np.zeros(factor.value_count + 2 * SPARE)[SPARE:],
            target=np.empty(saddle.entries, np.int64),
            pairs=np.empty(factor.pair_count, np.int64),
        )
        native.lib.find_structure(saddle.struct, factor)
        self.effort = 1.5 + factor.operations / (20 * (factor.value_count + saddle.entries))
