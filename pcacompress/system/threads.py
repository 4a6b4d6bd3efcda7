"""Array work on all cores: one thread per core, each with a single BLAS thread."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy  # noqa: F401 (threadpoolctl sees only the BLAS libraries that are loaded)
from threadpoolctl import ThreadpoolController

from pcacompress.system.process import core_count
from pcacompress.system.progress import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds its own scratch arrays, and beyond this many they mostly wait for the GIL.
_MOST_THREADS = 8
_limit: ContextVar[int] = ContextVar("limit", default=_MOST_THREADS)


class _SerialBlas:
    """Holds BLAS to one thread. The setting is process-wide, so the last to leave restores it."""

    def __init__(self) -> None:
        self._controller = ThreadpoolController().select(user_api="blas")
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = self._controller.limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def thread_count() -> int:
    """How many threads `map_threads` would use here."""
    return min(core_count(), _limit.get())


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Inside this block, `map_threads` uses at most `count` threads, and BLAS none of its own."""
    token = _limit.set(min(count, _MOST_THREADS))
    try:
        with serial_blas:
            yield
    finally:
        _limit.reset(token)


def single_thread() -> AbstractContextManager[None]:
    """Inside this block, `map_threads` and BLAS use the calling thread alone."""
    return limited_threads(1)


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], progress: Progress = no_progress
) -> list[Result]:
    """`[function(item) for item in items]` on a thread pool.

    Nested calls stay on their thread, unless there is only one item and so cores to spare.
    An error or Ctrl-C drops the items not yet started and waits only for those under way.
    """
    items = list(items)
    count = min(thread_count(), len(items))

    with serial_blas:
        if count <= 1:
            return map_in_turn(function, items, progress)
        pool = ThreadPoolExecutor(count, initializer=_limit.set, initargs=(1,))
        try:
            return _collect(pool.map(function, items), len(items), progress)
        finally:
            pool.shutdown(cancel_futures=True)


def map_in_turn(
    function: Callable[[Item], Result], items: Iterable[Item], progress: Progress = no_progress
) -> list[Result]:
    """Like `map_threads`, for items that each keep the cores busy and need much memory."""
    items = list(items)
    return _collect(map(function, items), len(items), progress)


def _collect(results: Iterator[Result], count: int, progress: Progress) -> list[Result]:
    found = []
    for result in results:
        found.append(result)
        progress(len(found), count)
    return found


def strips(rows: int, row_size: int, strip_size: int = 1 << 18) -> list[slice]:
    """Cut `rows` rows of `row_size` numbers into runs of about `strip_size`, to stay in cache."""
    height = max(1, strip_size // row_size)
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]
