"""The reports that encoding and decoding return. Sizes are of whole files, in bytes."""

import math
from collections.abc import Mapping, Sequence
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
    """One of the named arrays in an archive. In a stored archive, `dtype` and `size` are None."""

    name: str
    shape: tuple[int, ...]
    units: str | None
    guarantee: Guarantee | None
    dtype: str | None = None  # of what `decode` returns
    size: int | None = None


def archive_bits_per_pixel(size: int, layout: Layout, arrays: Sequence[ArrayReport]) -> float:
    """The bits that an archive of `size` bytes takes for each pixel of the array with this layout.

    If the archive holds several arrays, its bits are shared equally among all of their samples.
    """
    if len(arrays) < 2:
        return layout.bits_per_pixel(size)
    samples = sum(math.prod(array.shape) for array in arrays)
    return 8 * size / max(samples, 1) * layout.channels


@dataclass(frozen=True)
class EncodeReport:
    """What `encode_file` did. `psnr`, `max_error` and `mse` compare the source's colour planes with
    what `decode` returns, and are None if they were not measured."""

    source: Path
    output: Path
    method: Method
    layout: Layout
    has_alpha: bool
    size: int
    source_size: int
    raw_size: int  # of the uncompressed samples of all the arrays, alpha included
    psnr: float | None  # infinite when lossless; the peak is `layout.peak`
    max_error: float | None
    quality: float | None  # for the patch method and band PCA
    rows: RowReport | None
    notes: tuple[str, ...]
    written: bool  # False if `skip_if_larger` kept it from being written
    guarantee: Guarantee | None = None  # of the main array
    arrays: tuple[ArrayReport, ...] = ()  # if there are several
    mse: float | None = None  # the mean squared error of a sample, if measured
    variant: Variant = PLAIN  # of row PCA
    main_array: str | None = None  # the name of the array that was measured, if there are several

    @property
    def bits_per_pixel(self) -> float:
        return archive_bits_per_pixel(self.size, self.layout, self.arrays)


@dataclass(frozen=True)
class DecodeReport:
    """What `decode_file` did. `k` is the number of components used, if the picture came from
    any."""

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
    """What became of one file in a batch. If it has no output, `reason` is one line that names the
    file and says why."""

    source: Path
    status: Literal["written", "copied", "skipped", "failed"]
    report: EncodeReport | DecodeReport | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()  # in addition to the report's notes
    moved_aside: Mapping[Path, Path] = field(default_factory=dict)  # old names and new ones


@dataclass(frozen=True)
class Totals:
    """The totals of a batch. The sizes are of the files that were written, and of their sources."""

    written: int
    skipped: int
    failures: tuple[Outcome, ...]
    passed_over: int  # files in the folders that are not for this command
    source_size: int
    size: int
    copied: int = 0
    passed_over_kinds: Mapping[str, int] = field(default_factory=dict)  # such as {".mov": 3}
    moved_aside: Mapping[Path, Path] = field(default_factory=dict)  # old names and new ones
