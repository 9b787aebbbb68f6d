"""The one thread pool, for C calls that release the GIL.

It has as many threads as BLAS has, so it obeys threadpoolctl, joblib and ``OMP_NUM_THREADS``.
OpenMP is avoided: its spinning threads fight those of BLAS, and it hangs after ``fork``.
"""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _Abandoned(BaseException):
    """Ends a task whose caller was interrupted, or whose sibling failed."""


class _Shared:
    """What all parallel regions share. BLAS's limit is process-wide, so its users are counted."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(max(os.cpu_count() or 1, 8), "elefant")
        self.users = 0
        self.blas_threads: list[int] = []


_shared = _Shared()
_current = threading.local()


def thread_count() -> int:
    """How many threads a parallel call would use from here: 1 inside another such call."""
    if getattr(_current, "stop", None) is not None:
        return 1
    with _shared.lock:
        counts = _shared.blas_threads if _shared.users else _blas_thread_counts()
        return min(counts) if counts else os.cpu_count() or 1


def parallel_map(
    function: Callable[[T], R], items: Sequence[T], *, only_if: bool = True
) -> list[R]:
    """``[function(item) for item in items]``, with the items handed to threads in order.

    The first exception, or Ctrl-C, stops the other threads at their next item or
    ``checkpoint``, and reaches the caller once they have stopped. ``only_if`` says whether the
    work repays threads at all.
    """
    if not only_if:
        return [function(item) for item in items]
    workers = min(thread_count(), len(items)) if len(items) > 1 else 1
    results: list[Any] = [None] * len(items)
    turns = itertools.count()

    def work() -> None:
        while (turn := next(turns)) < len(items):
            checkpoint()
            results[turn] = function(items[turn])

    if workers == 1:
        work()
    else:
        with single_threaded_blas():
            _run_on_threads(work, workers)
    return results


def map_lots(function: Callable[[Iterator[T]], R], items: Sequence[T], lots: int) -> list[R]:
    """``function`` of each of at most so many lots, which are dealt from the items like cards.

    The lots do not depend on the number of threads, so neither do sums over them.
    """

    def dealt(first: int) -> Iterator[T]:
        for item in items[first::lots]:
            checkpoint()
            yield item

    return parallel_map(lambda first: function(dealt(first)), range(min(lots, len(items))))


def checkpoint() -> None:
    """Call this between the slices of a long task, so that a parallel call can end early."""
    stop = getattr(_current, "stop", None)
    if stop is not None and stop.is_set():
        raise _Abandoned


def spans(length: int, size: int) -> list[slice]:
    """``0..length`` cut into slices of ``size``, the last perhaps shorter."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def upper_tiles(length: int, size: int) -> list[tuple[slice, slice]]:
    """The square tiles of a symmetric matrix that lie on or above its diagonal."""
    parts = spans(length, size)
    return [(rows, columns) for at, rows in enumerate(parts) for columns in parts[at:]]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, without changing what ``thread_count`` reports."""
    shared = _shared
    with shared.lock:
        if shared.users == 0:
            shared.blas_threads = _blas_thread_counts()
            _set_blas_threads([1] * len(shared.blas_threads))
        shared.users += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.users -= 1
            if shared.users == 0:
                _set_blas_threads(shared.blas_threads)


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Hold BLAS, and with it the pool, to so many threads."""
    before = _blas_thread_counts()
    _set_blas_threads([min(own, count) for own in before])
    try:
        yield
    finally:
        _set_blas_threads(before)


def _run_on_threads(work: Callable[[], None], workers: int) -> None:
    stop = threading.Event()
    errors: list[BaseException] = []

    def guarded() -> None:
        _current.stop = stop
        try:
            work()
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            _current.stop = None

    futures = [_shared.pool.submit(guarded) for _ in range(workers - 1)]
    try:
        guarded()
        futures = [future for future in futures if not future.cancel()]
        wait(futures)
    except BaseException:
        stop.set()
        wait(futures)
        raise
    if errors:
        raise errors[0]


@functools.cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, for the controller to find)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _blas_thread_counts() -> list[int]:
    return [library.get_num_threads() for library in _blas_libraries()]


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)


def _reset_after_fork() -> None:
    global _shared
    if _shared.users:
        _set_blas_threads(_shared.blas_threads)
    _shared = _Shared()
    _current.stop = None


os.register_at_fork(after_in_child=_reset_after_fork)
