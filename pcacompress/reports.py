"""What an encode or a decode did, as data. Sizes are whole files, in bytes."""

from dataclasses import dataclass
from pathlib import Path

from pcacompress.layout import Layout
from pcacompress.options import Method, Solver


@dataclass(frozen=True)
class RowReport:
    """The part of a report that only row PCA has."""

    k: int
    variance_kept: float  # over all channels together
    solver: Solver


@dataclass(frozen=True)
class EncodeReport:
    """`psnr` and `max_error` compare the colour planes with what `decode` returns."""

    source: Path
    output: Path
    method: Method
    layout: Layout
    has_alpha: bool
    size: int
    source_size: int
    psnr: float  # infinite when lossless; the peak is `layout.peak`
    max_error: float
    quality: float | None  # for the patch method
    rows: RowReport | None
    notes: tuple[str, ...]
    written: bool  # unless `skip_if_larger` held it back

    @property
    def raw_size(self) -> int:
        """Of the bare pixels, alpha included."""
        height, width, channels = self.layout.shape
        return height * width * (channels + self.has_alpha) * self.layout.dtype.itemsize

    @property
    def bits_per_pixel(self) -> float:
        return 8 * self.size / (self.layout.height * self.layout.width)


@dataclass(frozen=True)
class DecodeReport:
    """`k` is the number of components used, for a row archive."""

    source: Path
    output: Path
    method: Method
    layout: Layout
    has_alpha: bool
    size: int
    source_size: int
    k: int | None
    notes: tuple[str, ...]
