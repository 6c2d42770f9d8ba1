import subprocess
import sys
import threading

import pytest
from threadpoolctl import threadpool_limits

from covey.prover.bn254 import blas, threads
from covey.prover.bn254.threads import (
    available_cores,
    in_parallel,
    map_by_work,
    map_overlapping,
    map_parallel,
    one_thread,
    share_out,
)


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(threads, "CORES", 4)
    monkeypatch.setattr(threads, "_thread", threading.local())
    threads._pool.cache_clear()
    yield
    threads._pool.cache_clear()


def test_nested_jobs_share_the_cores_and_keep_their_order():
    found = map_parallel(lambda _: in_parallel(range, 10), "ab")
    assert found == [[range(5), range(5, 10)]] * 2
    assert map_parallel(lambda _: available_cores(), range(9)) == [1] * 9
    assert available_cores() == 4


@pytest.mark.parametrize("run_all", [map_parallel, map_overlapping])
def test_blas_has_one_thread_for_as_long_as_jobs_run_side_by_side(run_all):
    def blas_threads(_=None):
        return {library["num_threads"] for library in blas._libraries().info()}

    with threadpool_limits(2, "blas"):
        assert [*run_all(blas_threads, range(9))] == [{1}] * 9
        assert blas_threads() == {2}


def test_a_failure_stops_the_items_that_have_not_started():
    started, failed = [], threading.Event()

    def job(item):
        started.append(item)
        if item == 0:
            threading.Timer(0.05, failed.set).start()
            raise KeyError(item)
        failed.wait()

    with pytest.raises(KeyError):
        map_parallel(job, range(100))
    assert len(started) <= 4


def test_a_failure_on_another_thread_reaches_the_caller():
    both = threading.Barrier(2)

    def job(_):
        both.wait()
        if threading.current_thread() is not threading.main_thread():
            raise KeyError

    with pytest.raises(KeyError):
        map_parallel(job, range(2))


def test_a_thread_that_outlives_the_main_one_still_gets_its_results(monkeypatch):
    program = """
import threading
from covey.prover.bn254.threads import map_parallel
def late():
    threading.main_thread().join()
    print(map_parallel(abs, [-1, -2]))
threading.Thread(target=late).start()
"""
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1, 2]\n"


def test_work_gets_only_the_threads_that_it_is_worth():
    slices = [len(share_out(range, 1000, 1 << bits)) for bits in (0, 14, 15, 17, 19, 30)]
    assert slices == [1, 1, 2, 4, 8, 16]
    assert share_out(range, 3, 1 << 30) == [range(1), range(1, 2), range(2, 3)]
    with one_thread():
        assert share_out(range, 1000, 1 << 30) == [range(1000)]


def test_the_largest_items_get_all_cores_and_results_keep_their_order():
    sizes = [5, 1 << 15, 1 << 25, 0, 1 << 16, 1 << 15]
    found = map_by_work(lambda size: (size, available_cores()), sizes, int)
    assert found == [(size, 4 if size == 1 << 25 else 1) for size in sizes]
    assert {*map_by_work(lambda _: threading.get_ident(), [1 << 13] * 3, int)} == {
        threading.get_ident()
    }


def test_long_jobs_overlap_in_pairs_and_a_failure_ends_them():
    both, started = threading.Barrier(2, timeout=60), []

    def job(item):
        started.append(item)
        if item < 2:
            both.wait()
        return 1 // (3 - item), available_cores()

    results = map_overlapping(job, range(100))
    assert [next(results) for _ in range(3)] == [(0, 4), (0, 4), (1, 4)]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert max(started) <= 4
