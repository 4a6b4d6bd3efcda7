"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # called with the steps done and the steps in all


def no_progress(done: int, total: int) -> None:
    """The default `Progress`, which does nothing."""
