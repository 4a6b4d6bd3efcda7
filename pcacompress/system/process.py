"""Settings for a process that runs this package alone: the program, or one of its workers."""

import atexit
import gc
import logging
import os
import warnings


def prepare_process() -> None:
    """Never call this in a caller's own process: it changes global state."""
    # What image libraries mutter about an odd file, the program says once, in its own words.
    logging.getLogger().addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", module="PIL")
    # Searching freshly imported modules for garbage would take a tenth of a typical run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def core_count() -> int:
    """How many cores this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1
