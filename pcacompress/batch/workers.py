"""Run jobs in parallel, on a caller's executor or on worker processes of our own.

Our workers exit as soon as the batch stops, however it stops. A worker imports this module first,
so the module imports nothing heavy.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing import connection, resource_tracker
from typing import Any, TypeVar

from pcacompress.errors import PCACompressError
from pcacompress.system.files import writing
from pcacompress.system.process import prepare_process

Item = TypeVar("Item")
Result = TypeVar("Result")

_WAKE_SECONDS = 0.2  # on Windows, Ctrl-C cannot break an endless wait
_DIED = "its worker died, perhaps for lack of memory; try a lower --jobs"


def as_finished(
    executor: Executor,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    most: int,
    lost: Callable[[Item, BaseException], Result],
) -> Generator[Result, None, None]:
    """Run `function` on each item on an executor, and yield the results as they finish.

    At most `most` items are submitted at a time. If the executor gives an item up, as Dask does
    when workers die, `lost(item, error)` supplies its result.
    """
    waiting = iter(items)
    running: dict[Future[Result], Item] = {}
    try:
        while True:
            for item in islice(waiting, most - len(running)):
                running[executor.submit(function, item)] = item
            if not running:
                return
            for future in wait(running, _WAKE_SECONDS, FIRST_COMPLETED).done:
                item = running.pop(future)
                error = future.exception()
                yield lost(item, _given_up(error)) if error else future.result()
    except BrokenExecutor as error:
        raise PCACompressError(
            "the executor takes no more work, as a worker died; go on with --skip-existing"
        ) from error
    finally:
        for future in running:
            future.cancel()


def _given_up(error: BaseException) -> PCACompressError:
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return PCACompressError(f"the executor gave it up ({cause})")


def on_processes(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    count: int,
    lost: Callable[[Item, BaseException], Result],
) -> Generator[Result, None, None]:
    """Like `as_finished`, but on `count` new processes.

    They exit when the generator is closed, or when this process is killed. Each works on one item
    at a time, so its death loses only that item. `ProcessPoolExecutor` would fail all the items,
    and not say which one was to blame.
    """
    context = multiprocessing.get_context("spawn")  # forking a process with threads can deadlock
    # Nothing is sent down this pipe. The workers watch one end, and exit when the other closes.
    watched, lifeline = context.Pipe(duplex=False)
    waiting = list(items)[::-1]
    processes = []
    held: dict[Any, list[Item]] = {}  # each worker's pipe -> its item, or [] while it starts up

    def start() -> None:
        ours, theirs = context.Pipe()
        process = context.Process(target=_worker_main, args=(theirs, watched, function))
        with theirs, _interrupts_blocked():
            process.start()
            processes.append(process)
        held[ours] = []

    try:
        for _ in range(count):
            start()
        while held:
            pipe: Any
            for pipe in connection.wait(list(held), _WAKE_SECONDS):
                done = held.pop(pipe)
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    if not done:
                        raise PCACompressError("a worker could not start") from None
                    result = lost(done[0], PCACompressError(_DIED))
                    if waiting:
                        start()
                else:
                    if waiting:
                        held[pipe] = [waiting.pop()]
                        with suppress(OSError):  # its death shows when its pipe is read
                            pipe.send(held[pipe][0])
                if pipe not in held:
                    pipe.close()
                if done:
                    yield result
    finally:
        for pipe in lifeline, watched, *held:
            pipe.close()
        for process in processes:
            process.join()


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Block Ctrl-C while a worker is started. It would print a traceback during its imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _worker_main(pipe: Any, watched: Any, function: Callable[[Any], object]) -> None:
    """Tell the parent that we are ready, and then answer each item that it sends with a result."""

    def leave() -> None:
        with writing:  # wait until any output has been renamed, so that no draft is left
            os._exit(1)

    def watch() -> None:
        with suppress(EOFError, OSError):
            watched.recv_bytes()
        leave()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=leave).start())
    threading.Thread(target=watch, daemon=True).start()
    prepare_process()
    with suppress(EOFError, OSError):  # the parent has no more to give, or has gone
        pipe.send(None)
        while True:
            pipe.send(function(pipe.recv()))
