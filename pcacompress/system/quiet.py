"""Silencing a library's warnings from any thread, and leaving the host's filters as they were."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def without_warnings() -> Iterator[None]:
    """One thread at a time: of two that overlap, the second would put back the first's filter."""
    with _lock, warnings.catch_warnings(action="ignore"):
        yield
