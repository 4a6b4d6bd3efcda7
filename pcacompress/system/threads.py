"""Run array work on all cores: one thread for each core, with BLAS held to a single thread in
each."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from typing import Generic, TypeVar

import numpy  # noqa: F401 (threadpoolctl sees only the BLAS libraries that are loaded)
from threadpoolctl import OpenBLASController, ThreadpoolController

from pcacompress.system.forks import in_each_child
from pcacompress.system.helpers import helped_by, kept_threads
from pcacompress.system.process import core_count
from pcacompress.system.progress import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds its own scratch arrays, and beyond this many they mostly wait for the GIL.
_MOST_THREADS = 8
_limit: ContextVar[int] = ContextVar("limit", default=_MOST_THREADS)


class _SerialBlas:
    """A context that holds BLAS to one thread. The setting is process-wide, so the last thread to
    leave restores it."""

    def __init__(self) -> None:
        self._controller = ThreadpoolController().select(user_api="blas")
        self._lock, self._holders = threading.Lock(), Counter[int]()
        in_each_child(self._forget_other_threads)

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                with _from_any_thread():
                    self._limit = self._controller.limit(limits=1)
            self._holders[threading.get_ident()] += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._leave(Counter([threading.get_ident()]))

    def _leave(self, leaving: Counter[int]) -> None:
        self._holders -= leaving
        if leaving and not self._holders:
            with _from_any_thread():
                self._limit.restore_original_limits()

    def _forget_other_threads(self) -> None:
        self._lock, others = threading.Lock(), self._holders.copy()
        del others[threading.get_ident()]
        self._leave(others)


@contextmanager
def _from_any_thread() -> Iterator[None]:
    """Let any thread change OpenBLAS's limit.

    threadpoolctl lets only the first thread that set the limit set it again. Here one thread may
    set it and another restore it, and the host program must stay free to do either.
    """
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread(force=True)


serial_blas = _SerialBlas()


def thread_count() -> int:
    """How many threads `map_threads` would use here."""
    # Once the main thread has ended, Python refuses the pools that libraries would start.
    return min(core_count(), _limit.get()) if threading.main_thread().is_alive() else 1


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
    """`[function(item) for item in items]` on this thread and some more.

    Nested calls stay on their thread, unless there are cores to spare for every item.
    An error or Ctrl-C drops the items not yet started and waits only for those under way.
    """
    items = list(items)
    count = min(thread_count(), len(items))

    with serial_blas:
        if count <= 1:
            return map_in_turn(function, items, progress)
        return _Shared(function, items, progress, thread_count() // count).run(count)


def map_overlapping(
    function: Callable[[Item], Result], items: Iterable[Item], progress: Progress = no_progress
) -> list[Result]:
    """Like `map_threads`, but two items run at a time and each may use all the threads. One fills
    the cores that the other leaves idle."""
    threads = thread_count()
    with serial_blas:
        return _Shared(function, list(items), progress, threads).run(min(threads, 2))


def drain(waiting: deque[Item], function: Callable[[Item], object]) -> None:
    """Call `function` on each item of a queue until it is empty. Other threads may add items, or
    take them too."""

    def work(_: int) -> None:
        while job := _taken(waiting):
            function(*job)

    map_threads(work, range(thread_count()))


def _taken(waiting: deque[Item]) -> tuple[Item] | None:
    try:
        return (waiting.popleft(),)
    except IndexError:
        return None


class _Shared(Generic[Item, Result]):
    """A list of items that several threads take in turn. The calling thread is one of them, which
    saves a hand-over."""

    def __init__(
        self,
        function: Callable[[Item], Result],
        items: list[Item],
        progress: Progress,
        threads_each: int,
    ) -> None:
        self._threads_each = threads_each
        self._function, self._progress, self._total = function, progress, len(items)
        self._waiting, self._lock = deque(enumerate(items)), threading.Lock()
        self._results: dict[int, Result] = {}
        self._errors: dict[int, BaseException] = {}

    def run(self, count: int) -> list[Result]:
        with kept_threads():  # whose end waits for the helpers, so the items are dropped first
            try:
                with helped_by(self._work, count - 1):
                    copy_context().run(self._work)
            finally:
                self._waiting.clear()
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._results[index] for index in range(self._total)]

    def _work(self) -> None:
        _limit.set(self._threads_each)
        while taken := _taken(self._waiting):
            (job,) = taken
            try:
                result = self._function(job[1])
                with self._lock:
                    self._results[job[0]] = result
                    self._progress(len(self._results), self._total)
            except BaseException as error:
                self._waiting.clear()
                self._errors[job[0] if isinstance(error, Exception) else -1] = error


def map_in_turn(
    function: Callable[[Item], Result], items: Iterable[Item], progress: Progress = no_progress
) -> list[Result]:
    """Like `map_threads`, but one item at a time: for items that each use all the cores, or much
    memory."""
    items, results = list(items), []
    for item in items:
        results.append(function(item))
        progress(len(results), len(items))
    return results


def strips(rows: int, row_size: int, strip_size: int = 1 << 18) -> list[slice]:
    """Cut `rows` rows of `row_size` numbers into runs of about `strip_size`, to stay in cache."""
    height = max(1, strip_size // row_size)
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]
