"""The arithmetic that the encoder and the decoder must do alike, as compiled loops."""

from typing import Any

from numpy.typing import NDArray

Numbers = NDArray[Any]
