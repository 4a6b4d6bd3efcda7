"""What an encode or a decode did, as data. Sizes are whole files, in bytes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pcacompress.samples.layout import Layout
from pcacompress.settings.options import Method, Solver


@dataclass(frozen=True)
class RowReport:
    """The part of a report that only row PCA has."""

    k: int
    variance_kept: float  # over all channels together
    solver: Solver


@dataclass(frozen=True)
class EncodeReport:
    """`psnr` and `max_error` compare the colour planes with what `decode` returns, if measured."""

    source: Path
    output: Path
    method: Method
    layout: Layout
    has_alpha: bool
    size: int
    source_size: int
    psnr: float | None  # infinite when lossless; the peak is `layout.peak`
    max_error: float | None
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
        return self.layout.bits_per_pixel(self.size)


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


@dataclass(frozen=True)
class Outcome:
    """What became of one file. `reason` is one line, naming the file, on why it has no output."""

    source: Path
    status: Literal["written", "skipped", "failed"]
    report: EncodeReport | DecodeReport | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Totals:
    """A whole batch. The sizes, in bytes, are of the files that were written and their sources."""

    written: int
    skipped: int
    failures: tuple[Outcome, ...]
    passed_over: int  # files in the folders that are not for this command
    source_size: int
    size: int
