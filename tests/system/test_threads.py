import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pcacompress.system.threads import map_threads, single_thread, strips, thread_count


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


def test_strips_cover_each_row_once():
    assert strips(5, 10, strip_size=20) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert strips(2, 100, strip_size=20) == [slice(0, 1), slice(1, 2)]
