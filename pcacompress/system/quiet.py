"""Silence a library's warnings for a moment, and then restore the host program's filters.

The filters are global, so other threads' warnings are lost meanwhile. Keep the block short.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def without_warnings() -> Iterator[None]:
    """Ignore all warnings inside this block.

    Only one thread is in such a block at a time. `catch_warnings` saves and restores global state,
    so two blocks that overlapped could leave the warnings off for good.
    """
    with _lock, warnings.catch_warnings(action="ignore"):
        yield
