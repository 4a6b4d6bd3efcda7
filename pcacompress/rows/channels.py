"""Run a function on each of a picture's channels, making the best use of the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import limited_threads, map_in_turn, map_threads, thread_count

Result = TypeVar("Result")

_SMALL_PIXELS = 1 << 22


def map_channels(
    function: Callable[[int], Result], shape: tuple[int, ...], progress: Progress = no_progress
) -> list[Result]:
    """Call `function` with each channel's number, for matrices of shape (channels, M, N).

    Small matrices get a thread each and share any further cores. LAPACK gains little from threads
    on them, and `map_threads` would leave one of two cores idle during the third channel. Large
    matrices are taken in turn instead: each keeps the cores busy by itself, in a third of the
    memory.
    """
    cores = thread_count()
    channels = shape[0]
    if shape[1] * shape[2] > _SMALL_PIXELS:
        return map_in_turn(function, range(channels), progress)
    if 1 in (cores, channels):
        return map_threads(function, range(channels), progress)

    def run(channel: int) -> Result:
        with limited_threads(max(1, round(cores / channels))):
            return function(channel)

    with ThreadPoolExecutor(channels) as pool:
        futures = [pool.submit(run, channel) for channel in range(channels)]
        return map_in_turn(lambda future: future.result(), futures, progress)
