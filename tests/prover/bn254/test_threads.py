import subprocess
import sys
import threading

import pytest

from covey.prover.bn254 import threads
from covey.prover.bn254.threads import available_cores, in_parallel, map_parallel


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
