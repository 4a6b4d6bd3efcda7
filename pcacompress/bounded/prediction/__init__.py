"""The arithmetic that the encoder and the decoder must do identically, as loops that Numba
compiles."""

from typing import Any

from numpy.typing import NDArray

Numbers = NDArray[Any]
