"""How long work tells a caller where it is."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # called with the steps done and the steps in all


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller who is not watching."""
