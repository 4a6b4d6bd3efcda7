"""Running jobs on any executor, and a pool of processes that ends the moment it is left.

A worker imports this module first, so it loads nothing heavy.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from pcacompress.system.files import writing
from pcacompress.system.process import prepare_process

Item = TypeVar("Item")
Result = TypeVar("Result")

_WAKE_SECONDS = 0.2  # on Windows, Ctrl-C cannot break an endless wait


def as_finished(
    executor: Executor,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    most: int,
    cancel: bool = True,
) -> Generator[Result, None, None]:
    """The results in the order they finish, with at most `most` items submitted at a time.

    With `cancel`, leaving early withdraws the items that have not started.
    """
    waiting = iter(items)
    running: set[Future[Result]] = set()
    try:
        while True:
            for item in islice(waiting, most - len(running)):
                running.add(executor.submit(function, item))
            if not running:
                return
            finished, running = wait(running, _WAKE_SECONDS, FIRST_COMPLETED)
            for future in finished:
                yield future.result()
    finally:
        for future in running if cancel else ():
            future.cancel()


class _Pool(ProcessPoolExecutor):
    """Its workers start deaf to Ctrl-C, which would give a traceback while they are loading."""

    if sys.platform != "win32":

        def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                return super().submit(fn, *args, **kwargs)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Workers that drop their jobs and exit when the block is left or this process is killed."""
    context = multiprocessing.get_context("spawn")  # forking a process with threads can deadlock
    watched, lifeline = context.Pipe(duplex=False)
    pool = _Pool(count, context, _start_worker, (watched,))
    try:
        yield pool
    except BaseException:
        lifeline.close()
        raise
    finally:
        pool.shutdown()
        lifeline.close()
        watched.close()


def _start_worker(watched: Any) -> None:
    def leave() -> None:
        with writing:  # never between making a temporary file and renaming it
            os._exit(1)

    def watch() -> None:
        with suppress(EOFError, OSError):
            watched.recv_bytes()
        leave()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    # Once one worker has gone, the pool terminates the others.
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=leave).start())
    threading.Thread(target=watch, daemon=True).start()
    prepare_process()
