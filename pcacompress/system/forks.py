"""The fork guard, which makes the host program's `fork` wait until our calls have finished.

A forked child has only the thread that forked. If another thread was importing a module, holding a
lock or running BLAS, the child, or even the parent, would wait for that thread for ever.
"""

# This module and `logging`, which it imports, register fork hooks too. If they were first imported
# while a fork waited, their "after" hooks would run without their "before" hooks.
import concurrent.futures.thread  # noqa: F401
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The longest that a fork waits, in seconds. By then a call has done its imports, and its callback
# may be waiting for this very fork.
_LONGEST_WAIT = 5.0


class _Gate:
    """Counts the guarded calls on each thread (`inside`), and the forks under way (`forks`)."""

    def __init__(self) -> None:
        self.open()

    def open(self) -> None:
        self.changed = threading.Condition()
        self.inside = Counter[int]()
        self.forks = 0

    def before_fork(self) -> None:
        with self.changed:
            self.forks += 1
            if threading.get_ident() not in self.inside:
                self.changed.wait_for(lambda: not self.inside, _LONGEST_WAIT)

    def after_fork(self) -> None:
        with self.changed:
            self.forks -= 1
            self.changed.notify_all()


_gate = _Gate()


@contextmanager
def fork_guard() -> Iterator[None]:
    """Make a fork on another thread wait until this block ends. It also works as a decorator."""
    thread = threading.get_ident()
    with _gate.changed:
        _gate.changed.wait_for(lambda: thread in _gate.inside or not _gate.forks)
        _gate.inside[thread] += 1
    try:
        yield
    finally:
        with _gate.changed:
            _gate.inside -= Counter([thread])  # unlike `[thread] -= 1`, this drops a count of 0
            _gate.changed.notify_all()


def in_each_child(reset: Callable[[], object]) -> None:
    """Call `reset` in every forked child, to clear state left by a call that the fork cut short."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=reset)


in_each_child(_gate.open)
if sys.platform != "win32":
    os.register_at_fork(before=_gate.before_fork, after_in_parent=_gate.after_fork)
