"""Buffers that ranks send to a few others, in rounds of an agreed length."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from elefant.core.checks import Array
from elefant.core.ranks import MPIRanks, Ranks, wait_for


class Exchange:
    """A context that all ranks enter. If one lists another, that one lists it too.

    It has a communicator of its own, so the program's other messages cannot be taken for these.
    """

    def __init__(self, ranks: Ranks, others: Iterable[int]) -> None:
        assert isinstance(ranks, MPIRanks)
        self._ranks, self._others = ranks, list(others)
        self._newest: dict[int, Array] = {}

    def __enter__(self) -> Self:
        from mpi4py import MPI

        self._status = MPI.Status()
        self._ranks.barrier()
        with self._ranks.or_abort():
            self._comm, request = self._ranks.comm.Idup()
            wait_for(request.Test)
        return self

    def __exit__(self, *_: object) -> None:
        self._comm.Free()

    @contextmanager
    def round(self, length: int) -> Iterator[None]:
        """A block with so many calls of ``send``. By its end, everything has arrived.

        A rank that fails in it sends the rest empty, so that the others reach the next roll call.
        """
        self._unsent, self._due = length, dict.fromkeys(self._others, length)
        self._sending: list[tuple[Any, Array]] = []
        self._arriving: deque[tuple[Any, Array, int]] = deque()
        self._ranks.barrier()
        try:
            yield
        finally:
            while self._unsent:
                self.send(dict.fromkeys(self._others, np.empty(0)))
            with self._ranks.or_abort():
                wait_for(self._progress)

    def send(self, buffers: Mapping[int, Array]) -> None:
        """Start one buffer on its way to each neighbour. It must not change afterwards."""
        parts = [(other, buffers[other].view(np.uint8)) for other in self._others]
        with self._ranks.or_abort():
            self._sending += [(self._comm.Isend(part, other), part) for other, part in parts]
            self._unsent -= 1

    def arrived(self) -> dict[int, Array]:
        """Without waiting: the newest bytes from each that has sent any since the last call."""
        with self._ranks.or_abort():
            self._progress()
        newest, self._newest = self._newest, {}
        return newest

    def _progress(self) -> bool:
        """Move the messages along, and say whether the round's are all through."""
        for other in self._others:
            while self._due[other] and (found := self._comm.Improbe(other, status=self._status)):
                buffer = np.empty(self._status.Get_count(), np.uint8)
                self._arriving.append((found.Irecv(buffer), buffer, other))
                self._due[other] -= 1
        while self._arriving and self._arriving[0][0].Test():
            _, buffer, other = self._arriving.popleft()
            if len(buffer):
                self._newest[other] = buffer
        self._sending = [item for item in self._sending if not item[0].Test()]
        return not (self._sending or self._arriving or any(self._due.values()))
