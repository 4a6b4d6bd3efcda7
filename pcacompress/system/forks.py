"""Keeping a host's `fork` from cutting a call in half.

A child has only the thread that forked. If another was importing a module, holding a lock or inside
BLAS, the child or even the parent would wait for it for ever. So a fork waits for calls to finish.
"""

# These hook `fork` too. Loaded during the wait, they would get only the second half of their hooks.
import concurrent.futures.thread  # noqa: F401
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE = 5.0
"""Seconds. A longer call has done its imports, or its callback is waiting for this very fork."""


class _Gate:
    def __init__(self) -> None:
        self.open()

    def open(self) -> None:
        self.changed, self.inside, self.forks = threading.Condition(), Counter[int](), 0

    def before_fork(self) -> None:
        with self.changed:
            self.forks += 1
            if threading.get_ident() not in self.inside:
                self.changed.wait_for(lambda: not self.inside, _PATIENCE)

    def after_fork(self) -> None:
        with self.changed:
            self.forks -= 1
            self.changed.notify_all()


_gate = _Gate()


@contextmanager
def fork_guard() -> Iterator[None]:
    """A block, or as a decorator a function, that another thread's fork waits for."""
    thread = threading.get_ident()
    with _gate.changed:
        _gate.changed.wait_for(lambda: thread in _gate.inside or not _gate.forks)
        _gate.inside[thread] += 1
    try:
        yield
    finally:
        with _gate.changed:
            _gate.inside -= Counter([thread])
            _gate.changed.notify_all()


def in_each_child(reset: Callable[[], object]) -> None:
    """Have a forked child start afresh, for when the fork could not wait."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=reset)


in_each_child(_gate.open)
if sys.platform != "win32":
    os.register_at_fork(before=_gate.before_fork, after_in_parent=_gate.after_fork)
