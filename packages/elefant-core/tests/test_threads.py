import multiprocessing
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from elefant.core.threads import checkpoint, parallel_map, thread_count


@pytest.fixture(autouse=True)
def two_threads():
    thread_count()
    with threadpool_limits(2):
        yield


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_results_keep_their_order_and_threads_really_overlap():
    meeting = threading.Barrier(2, timeout=30)
    assert parallel_map(lambda n: (meeting.wait(), n * n)[1], range(6)) == [0, 1, 4, 9, 16, 25]


def test_blas_has_one_thread_inside_and_its_own_count_afterwards():
    assert parallel_map(blas_threads, range(2)) == [{1}, {1}]
    assert blas_threads() == {2}


def test_a_limit_on_blas_limits_the_pool():
    with threadpool_limits(1):
        assert set(parallel_map(lambda _: threading.get_ident(), range(50))) == {
            threading.get_ident()
        }


def test_a_nested_call_runs_inline():
    def outer(_):
        return set(parallel_map(lambda _: threading.get_ident(), range(9))) == {
            threading.get_ident()
        }

    assert all(parallel_map(outer, range(20)))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_stops_a_long_sibling_and_reaches_the_caller(error):
    started = threading.Event()

    def task(number):
        if number == 0:
            started.wait(30)
            raise error
        started.set()
        while True:
            checkpoint()
            time.sleep(0.001)

    with pytest.raises(error):
        parallel_map(task, range(2))
    assert blas_threads() == {2}


def _squares(count):
    return parallel_map(lambda n: n * n, range(count))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_pool_works_after_fork():
    _squares(4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_squares, (4,)).get(60) == [0, 1, 4, 9]
