"""Helper threads that are reused from one parallel step of a job to the next.

Linux may leave a new thread on its parent's core for longer than a short step takes, so threads are
worth keeping. The standard pool will not do, since it refuses work once the main thread begins to
exit.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue


class _Helper(threading.Thread):
    def __init__(self) -> None:
        super().__init__()
        self.jobs, self.idle = SimpleQueue[Callable[[], object] | None](), threading.Event()
        self.error: BaseException | None = None
        self.idle.set()

    def run(self) -> None:
        while job := self.jobs.get():
            try:
                job()
            except BaseException as error:
                self.error = error
            finally:
                del job  # it may hold large arrays
                self.idle.set()


class _ThreadHelpers(threading.local):
    """The helpers that belong to one calling thread."""

    helpers: list[_Helper] | None = None


_own = _ThreadHelpers()


@contextmanager
def kept_threads() -> Iterator[list[_Helper]]:
    """Keep the helper threads alive for this block, or for a decorated function, so that all its
    steps share them."""
    if _own.helpers is not None:
        yield _own.helpers
        return
    helpers = _own.helpers = []
    try:
        yield helpers
    finally:
        _own.helpers = None
        for helper in helpers:
            helper.jobs.put(None)
        for helper in filter(_Helper.is_alive, helpers):
            helper.join()


@contextmanager
def helped_by(job: Callable[[], object], count: int) -> Iterator[None]:
    """Run `job` on so many other threads during this block, and wait for them at its end.

    An error in one of them is raised there.
    """
    with kept_threads() as helpers:
        # After a fork, the child's are dead.
        free = [one for one in helpers if one.idle.is_set() and one.is_alive()][:count]
        while len(free) < count:
            helpers.append(_Helper())
            helpers[-1].start()
            free.append(helpers[-1])
        for helper in free:
            helper.error = None
            helper.idle.clear()
            helper.jobs.put(job)
        yield
        for helper in free:
            helper.idle.wait()
        for helper in free:
            if helper.error:
                raise helper.error
