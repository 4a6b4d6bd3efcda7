"""Settings for a process that runs this package alone: the program, or one of its workers."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings


def prepare_process() -> None:
    """Never call this in a caller's own process: it changes global state."""
    # What image libraries mutter about an odd file, the program says once, in its own words.
    logging.getLogger().addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", module="PIL")
    # Searching freshly imported modules for garbage would take a tenth of a typical run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    raw = getattr(sys.stdout, "buffer", None)
    if isinstance(raw, io.RawIOBase):  # text written to it may be cut short without an error
        encoding, errors = sys.stdout.encoding, sys.stdout.errors
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=True)


def core_count() -> int:
    """How many cores this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1
