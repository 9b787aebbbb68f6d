"""All communication between the processes of an MPI job. In one process it does nothing.

Every collective call opens with the same small reduction, the roll call. A rank that fails answers
it with a flag, whichever call the others are in, so all learn of the error and none waits for ever.
Waiting gives way to other processes and to Ctrl-C, which MPI's own blocking calls do not.
"""

import atexit
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np

from elefant.core.checks import Array
from elefant.core.data import Data, stacked
from elefant.core.threads import at_most_threads, thread_count

T = TypeVar("T")

# A sum of up to this many numbers travels with the roll call.
INLINE = 13
# A rank that has waited this many seconds sleeps between its looks, for a tenth of that.
EAGER = 2e-3
# What a roll call announces, other than a sum of so many numbers.
OBJECTS, BARRIER, END, TO_ROOT = -1, -2, -3, -4


class Ranks:
    """The processes that work together; this class itself is one process alone.

    All ranks must make the same calls in the same order, from one thread.
    """

    rank = 0
    size = 1

    def total(self, value: Any) -> Any:
        """The sum of a number or an array over the ranks, with the same bits on each."""
        return value

    def totals(self, values: Sequence[Any]) -> list[Any]:
        """``total`` of several things, in one message."""
        return list(values)

    def each(self, value: T) -> list[T]:
        """Every rank's value, in the order of the ranks."""
        return [value]

    def at(self, root: int, value: T) -> list[T] | None:
        """``each`` on one rank, and None on the others."""
        return [value]

    def barrier(self) -> None:
        """Go on once all ranks have come this far without an error."""

    def first(self, value: T) -> T:
        """Rank 0's value."""
        return self.each(value if self.rank == 0 else None)[0]  # type: ignore[return-value]

    def stack(self, rows: Data) -> Data:
        """Every rank's rows, one after another."""
        parts = self.each(rows)
        return rows if len(parts) == 1 else stacked(parts)

    def span(self, count: int) -> tuple[slice, int]:
        """Where this rank's ``count`` rows lie among those of ``stack``, and how many those are."""
        counts = self.total(count * (np.arange(self.size) == self.rank))
        start = int(counts[: self.rank].sum())
        return slice(start, start + count), int(counts.sum())

    def own(self, count: int, index: Array | slice) -> Array | slice:
        """Which of its ``count`` rows this rank has of ``index``, a rising choice from all rows."""
        if self.size == 1:
            return index
        rows, total = self.span(count)
        chosen = np.arange(*index.indices(total)) if isinstance(index, slice) else index
        first, last = chosen.searchsorted([rows.start, rows.stop])
        return np.asarray(chosen[first:last] - rows.start)


ALONE = Ranks()


class MPIRanks(Ranks):
    """The processes of a communicator. ``together`` makes one."""

    def __init__(self, comm: Any) -> None:
        self.comm = comm
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        self._failure: BaseException | None = None

    def total(self, value: Any) -> Any:
        given = np.asarray(value, np.float64, order="C")
        if given.size <= INLINE:
            return self._roll_call(given.size, given.ravel()).reshape(given.shape)[()]
        result = np.empty_like(given)
        self._roll_call(given.size)
        with self.or_abort():
            wait_for(self.comm.Iallreduce(given, result).Test)
        return result

    def totals(self, values: Sequence[Any]) -> list[Any]:
        sums = self.total(np.concatenate([np.ravel(value) for value in values]))
        parts = np.split(sums, np.cumsum([np.size(value) for value in values])[:-1])
        return [part.reshape(np.shape(v))[()] for part, v in zip(parts, values, strict=True)]

    def each(self, value: T) -> list[T]:
        packed = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self._roll_call(OBJECTS)
        return self._gather(packed)

    def at(self, root: int, value: T) -> list[T] | None:
        packed = pickle.dumps(None if self.rank == root else value, pickle.HIGHEST_PROTOCOL)
        self._roll_call(TO_ROOT - root)
        parts = self._gather(packed, root)
        return [*parts[:root], value, *parts[root + 1 :]] if self.rank == root else None

    def barrier(self) -> None:
        self._roll_call(BARRIER)

    def leave(self, error: BaseException | None) -> None:
        """Tell the others how the work has ended here. Without an error, raise any of theirs."""
        if error is None:
            self._roll_call(END)
        elif self._failure is None:
            self._reduce_call(np.array([1.0, *[0.0] * (INLINE + 2)]))
            reports = self._gather(pickle.dumps(_report(error)))
            if any(report != reports[0] for report in reports):
                error.add_note(f"This happened on rank {self.rank} of {self.size}.")

    def _roll_call(self, purpose: int, numbers: Any = ()) -> Array:
        if self._failure is not None:
            raise self._failure
        call = np.zeros(INLINE + 3)
        # Small enough for sums of squares to be exact.
        code = purpose % 65521
        call[1:3] = code, code * code
        call[3:][: len(numbers)] = numbers
        answers = self._reduce_call(call)
        if answers[0]:
            reports = self._gather(pickle.dumps(None))
            rank = next(rank for rank, report in enumerate(reports) if report)
            classes, message = reports[rank]
            self._failure = _rebuilt(classes, f"rank {rank}: {message}")
        elif answers[1] ** 2 != self.size * answers[2]:
            self._failure = RuntimeError(
                "the ranks have fallen out of step; each must make the same calls with the same "
                "settings, on the same software and kind of processor"
            )
        if self._failure is not None:
            raise self._failure
        return answers[3:][: len(numbers)]

    def _reduce_call(self, call: Array) -> Array:
        answers = np.empty_like(call)
        with self.or_abort():
            wait_for(self.comm.Iallreduce(call, answers).Test)
        return answers

    def _gather(self, packed: bytes, root: int | None = None) -> list[Any]:
        with self.or_abort():
            length, lengths = np.array([len(packed)], np.int64), np.empty(self.size, np.int64)
            wait_for(self.comm.Iallgather(length, lengths).Test)
            own = np.frombuffer(packed, np.uint8)
            if root not in {None, self.rank}:
                wait_for(self.comm.Igatherv(own, None, root).Test)
                return []
            joined = np.empty(lengths.sum(), np.uint8)
            target = [joined, lengths.tolist()]
            if root is None:
                wait_for(self.comm.Iallgatherv(own, target).Test)
            else:
                wait_for(self.comm.Igatherv(own, target, root).Test)
        return [pickle.loads(part.data) for part in np.split(joined, lengths.cumsum()[:-1])]

    @contextmanager
    def or_abort(self) -> Iterator[None]:
        """A message that was begun cannot be called back, so an error within it ends the job."""
        try:
            yield
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt)
            if not interrupted:
                traceback.print_exception(error)
            _abort(self.comm, 130 if interrupted else 1)
            raise


@contextmanager
def together(comm: Any) -> Iterator[Ranks]:
    """Work as the ranks of ``comm``: None, an mpi4py communicator, or an enclosing block's ranks.

    An error in the block on any rank is raised on all, and the communicator stays usable. The
    ranks of a host share its cores meanwhile.
    """
    outer = comm if isinstance(comm, Ranks) else None
    if comm is None or (outer or _checked(comm)).size == 1:
        yield ALONE
        return
    ranks = MPIRanks(outer.comm if isinstance(outer, MPIRanks) else comm)
    if outer is not None:
        outer.barrier()
    try:
        with at_most_threads(thread_count() if outer else _fair_threads(ranks)):
            yield ranks
    except BaseException as error:
        ranks.leave(error)
        raise
    ranks.leave(None)


def world() -> Any:
    """The communicator of all the processes that ``mpiexec`` started."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            "MPI needs mpi4py and an MPI library; install them with: pip install mpi4py mpich"
        ) from error
    return MPI.COMM_WORLD


def wait_for(done: Callable[[], object]) -> None:
    """Ask until the answer is true, and leave the core to others meanwhile."""
    start = time.monotonic()
    while not done():
        if time.monotonic() - start < EAGER:
            os.sched_yield()
        else:
            time.sleep(EAGER / 10)


def _checked(comm: Any) -> Any:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or not comm:
        raise TypeError(f"comm={comm!r} must be None or a communicator, such as MPI.COMM_WORLD")
    return comm


def _fair_threads(ranks: Ranks) -> int:
    """The same number on every rank, since it can change the rounding."""
    affinity = getattr(os, "sched_getaffinity", lambda _: set(range(os.cpu_count() or 1)))
    host, cores = os.uname().nodename, affinity(0)
    sharing = sum(host == other and bool(cores & used) for other, used in ranks.each((host, cores)))
    return min(ranks.each(min(thread_count(), max(len(cores) // sharing, 1))))


def _report(error: BaseException) -> tuple[list[tuple[str, str]], str]:
    """The names of its classes, and its message. The error itself might not pickle."""
    classes = [(cls.__module__, cls.__name__) for cls in type(error).__mro__]
    return classes, str(error) or type(error).__name__


def _rebuilt(classes: list[tuple[str, str]], message: str) -> BaseException:
    """An error of the first of these classes that is known here, and takes a plain message."""
    for module, name in classes:
        with suppress(Exception):
            error = getattr(sys.modules[module], name)(message)
            if isinstance(error, BaseException):
                return error
    return RuntimeError(message)


def _abort(comm: Any, status: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    # The launcher drops whatever output it has not yet passed on.
    time.sleep(0.2)
    comm.Abort(status)


@atexit.register
def _abort_after_uncaught_error() -> None:
    """A script that dies on one rank would wait in MPI_Finalize for ranks that wait for it."""
    mpi = sys.modules.get("mpi4py.MPI")
    died = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    if died and mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
        _abort(mpi.COMM_WORLD, 1)
