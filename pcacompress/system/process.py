"""Set up a process that runs only this package, and count the cores that it may use."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings


def prepare_process() -> None:
    """Set up logging, warnings, garbage collection and standard output.

    These are global, so only the program and its workers call this, and never the library.
    """
    # Image libraries log and warn about odd files. The program reports those itself, in notes.
    logging.getLogger().addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", module="PIL")
    # Searching freshly imported modules for garbage would take a tenth of a typical run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    raw = getattr(sys.stdout, "buffer", None)
    if isinstance(raw, io.RawIOBase):  # unbuffered, as under `python -u`, it can lose text silently
        encoding, errors = sys.stdout.encoding, sys.stdout.errors
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=True)


def core_count() -> int:
    """How many cores this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1  # `os.cpu_count` gives None if it cannot tell
