"""The size, type and value range of a picture's colour planes: all that a codec is told."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import ImageError, LimitError

Pixels = NDArray[Any]

# An archive names a type by its position here, so this may only grow at the end.
DTYPES = tuple(
    np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
)
# Within these, float64 arithmetic holds every integer level and every sum of squares.
_LARGEST_INTEGER = 2**32
_FLOAT_MAGNITUDES = (1e-100, 1e100)


@dataclass(frozen=True)
class Layout:
    """(height, width, channels) planes of `dtype` with values from `low` to `high`.

    `channels` is 1 or 3. uint8 always counts as 0 to 255; any other type has the range that
    its data really uses, so `low` may equal `high`.
    """

    height: int
    width: int
    channels: int
    dtype: np.dtype[Any]
    low: float = 0.0
    high: float = 255.0
    ordinary: tuple[float, float] | None = None  # if it is not the whole range

    @classmethod
    def of(cls, colour: Pixels) -> "Layout":
        """Describe (H, W, C) planes, and refuse values that no codec can take."""
        height, width, channels = colour.shape
        if colour.dtype == np.uint8:
            return cls(height, width, channels, colour.dtype)
        low, high = float(colour.min()), float(colour.max())
        if fault := range_fault(colour.dtype, low, high):
            raise ImageError(f"the picture holds {fault}, which cannot be compressed")
        return cls(height, width, channels, colour.dtype, low, high)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def span(self) -> float:
        """The width of the whole range, by which a codec scales its values."""
        return self.high - self.low or 1.0

    @property
    def peak(self) -> float:
        """The width of the ordinary range: the peak of PSNR and SSIM, and the scale of quality."""
        low, high = self.ordinary or (self.low, self.high)
        return high - low or 1.0

    def bits_per_pixel(self, size: int) -> float:
        """Of a file of `size` bytes."""
        return 8 * size / (self.height * self.width)


def range_fault(dtype: np.dtype[Any], low: float, high: float) -> str | None:
    """What keeps `low` to `high` from being the range of `dtype` planes, if anything."""
    if np.isnan([low, high]).any():
        return "NaN (not a number)"
    magnitude = max(abs(low), abs(high))
    if magnitude == np.inf:
        return "infinite values"
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    if not float(limits.min) <= low <= high <= float(limits.max):
        return f"a range that {dtype} cannot hold"
    if dtype.kind != "f":
        return "integers beyond 32 bits" if magnitude > _LARGEST_INTEGER else None
    smallest, largest = _FLOAT_MAGNITUDES
    if magnitude > largest:
        return f"values beyond {largest:g}"
    return f"only values below {smallest:g}" if 0 < magnitude < smallest else None


def check_pixel_limit(width: int, height: int, max_pixels: int) -> None:
    """Refuse a size that a header declares, before anything is allocated for it."""
    if width * height > max_pixels:
        raise LimitError(
            f"{width}x{height} is {width * height:,} pixels, over the limit of {max_pixels:,}; "
            "raise it with --max-pixels"
        )
