import os
import subprocess
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pcacompress.system.helpers import helped_by, kept_threads
from pcacompress.system.threads import (
    drain,
    map_overlapping,
    map_threads,
    serial_blas,
    single_thread,
    strips,
    thread_count,
)
from tests.pictures import SAMPLES


def numpy_blas_threads(_=None):
    pools = [pool for pool in threadpool_info() if "numpy" in pool["filepath"]]
    return {pool["num_threads"] for pool in pools}


def test_results_keep_their_order():
    assert map_threads(lambda n: n * n, range(200)) == [n * n for n in range(200)]


def test_blas_is_serial_inside_and_restored_after():
    with threadpool_limits(2):
        before = numpy_blas_threads()
        assert all(counts <= {1} for counts in map_threads(numpy_blas_threads, range(2)))
        assert numpy_blas_threads() == before


def test_single_thread_and_nesting_start_no_threads():
    with single_thread():
        assert set(map_threads(lambda _: threading.get_ident(), range(9))) == {
            threading.get_ident()
        }
    assert map_threads(lambda _: thread_count(), range(4)) == [1] * 4


def test_an_interrupt_drops_the_waiting_items():
    started = []

    def work(item):
        started.append(item)
        if item == 0:
            raise KeyboardInterrupt
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        map_threads(work, range(2000))
    assert len(started) < 2000


def test_helpers_last_until_their_block_ends():
    seen = []
    with kept_threads():
        for _ in range(3):
            with helped_by(lambda: seen.append(threading.current_thread()), 1):
                pass
    assert len(seen) == 3
    assert len(set(seen)) == 1
    assert not seen[0].is_alive()


def test_overlapping_items_keep_all_the_threads():
    def nested(n):
        return thread_count(), map_threads(abs, [-n, n])

    with kept_threads():
        assert map_overlapping(nested, range(5)) == [(thread_count(), [n, n]) for n in range(5)]


def test_strips_cover_each_row_once():
    assert strips(5, 10, strip_size=20) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert strips(2, 100, strip_size=20) == [slice(0, 1), slice(1, 2)]


def test_any_thread_may_set_and_restore_the_limit():
    """Even while the host's main thread holds a limit of its own, and when calls overlap."""
    with threadpool_limits(2), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before = numpy_blas_threads()
        first.submit(serial_blas.__enter__).result()
        assert numpy_blas_threads() <= {1}
        second.submit(serial_blas.__enter__).result()
        first.submit(serial_blas.__exit__).result()
        assert numpy_blas_threads() <= {1}
        second.submit(serial_blas.__exit__).result()
        assert numpy_blas_threads() == before
    assert numpy_blas_threads() <= {1}  # the host could restore its own


START = """
import faulthandler, os, sys, threading, time
import pcacompress
faulthandler.dump_traceback_later(100, exit=True)
def work():
    for options in {}, {"k": 20}, {"max_error": 2}:
        pcacompress.decode(pcacompress.encode(sys.argv[1], **options))
"""
FORKS = """
thread, children = threading.Thread(target=work), []
thread.start()
while thread.is_alive() and len(children) < 3:
    time.sleep(0.02)
    if not (child := os.fork()):
        import signal
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(40)
        work()
        os._exit(0)
    children.append(child)
print({os.waitpid(child, 0)[1] for child in children})
"""
OUTLIVES = """
def late():
    threading.main_thread().join()
    work()
    print("done")
threading.Thread(target=late).start()
"""


def output_of(script):
    command = [sys.executable, "-c", START + script, SAMPLES / "chelsea.png"]
    return subprocess.check_output(command, text=True).strip()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_forked_during_an_encode_can_encode():
    output_of("work()")  # so that no child has to compile before its alarm
    assert output_of(FORKS) == "{0}"


def test_a_thread_may_outlive_the_main_one():
    assert output_of(OUTLIVES) == "done"


def test_draining_does_each_item_once_and_passes_errors_on():
    waiting, done = deque(), []

    def add_and_drain(first):
        waiting.extend(range(first, first + 50))
        drain(waiting, done.append)

    map_threads(add_and_drain, (0, 50, 100))
    assert sorted(done) == list(range(150))
    with pytest.raises(IndexError):
        drain(deque([0]), [].pop)


def test_a_helper_s_error_reaches_its_caller_and_the_helper_goes_on():
    with kept_threads():
        with pytest.raises(IndexError), helped_by([].pop, 1):
            pass
        assert map_threads(abs, [-1, -2]) == [1, 2]
