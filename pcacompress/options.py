"""Choices and defaults that the command line shares with the library, free of heavy imports."""

from typing import Literal

Solver = Literal["auto", "covariance", "gram", "svd", "krylov"]

DEFAULT_VARIANCE = 0.95
