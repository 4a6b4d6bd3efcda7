"""What an encode or a decode did, as data. Sizes are whole files, in bytes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.results import RowReport
from pcacompress.samples.layout import Layout
from pcacompress.settings.methods import Method
from pcacompress.settings.options import PLAIN, Variant


@dataclass(frozen=True)
class ArrayReport:
    """One of the named arrays in an archive. A stored file's have no `dtype` or `size`."""

    name: str
    shape: tuple[int, ...]
    units: str | None
    guarantee: Guarantee | None
    dtype: str | None = None  # of what `decode` returns
    size: int | None = None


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
    quality: float | None  # for the patch method and band PCA
    rows: RowReport | None
    notes: tuple[str, ...]
    written: bool  # unless `skip_if_larger` held it back
    guarantee: Guarantee | None = None  # of the main array
    arrays: tuple[ArrayReport, ...] = ()  # if there are several
    mse: float | None = None  # the mean squared error of a sample, if measured
    variant: Variant = PLAIN  # of row PCA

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
    """`k` is the number of components used, for row or band PCA."""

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
    status: Literal["written", "copied", "skipped", "failed"]
    report: EncodeReport | DecodeReport | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()  # beside those of the report
    moved_aside: Mapping[Path, Path] = field(default_factory=dict)  # old names and new ones


@dataclass(frozen=True)
class Totals:
    """A whole batch. The sizes, in bytes, are of the files that were written and their sources."""

    written: int
    skipped: int
    failures: tuple[Outcome, ...]
    passed_over: int  # files in the folders that are not for this command
    source_size: int
    size: int
    copied: int = 0
    passed_over_kinds: Mapping[str, int] = field(default_factory=dict)  # such as {".mov": 3}
    moved_aside: Mapping[Path, Path] = field(default_factory=dict)  # old names and new ones
