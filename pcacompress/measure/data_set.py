"""`sweep_many`, which measures many pictures at the same ranks and averages the results."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pcacompress.errors import ImageError, OptionError, PCACompressError
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.decomposition import decompose
from pcacompress.measure.eigen_images import pictures_in, source_name
from pcacompress.measure.sweep import spread_ranks
from pcacompress.measure.wording import result_text, table_of
from pcacompress.metrics.error import similarity
from pcacompress.settings.options import ReadSettings, check_whole
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.files import StrPath
from pcacompress.system.forks import fork_guard
from pcacompress.system.process import core_count
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.text import psnr_text
from pcacompress.system.threads import limited_threads, map_threads

_DEFAULT_TOP = 100  # the highest rank, if none is given


@dataclass(frozen=True)
class Measurement:
    """One picture at one rank, measured on a real archive."""

    file: str
    variant: str
    k: int
    ranks: tuple[int, ...]  # one for each matrix. With YCbCr they differ, and k is the highest.
    textbook_ratio: float
    size: int  # of the whole archive, in bytes
    bits_per_pixel: float
    mse: float
    psnr: float
    ssim: float
    estimated: bool  # `encode` computes this rank another way, and may differ slightly


@dataclass(frozen=True)
class MeanPoint:
    """The mean of the pictures' measurements at one rank."""

    k: int
    textbook_ratio: float
    bits_per_pixel: float
    psnr: float
    ssim: float

    def texts(self) -> dict[str, str]:
        """The numbers as text, by the heading of their column."""
        return {
            "k": str(self.k),
            "ratio": f"{self.textbook_ratio:#.3g}",
            "bpp": f"{self.bits_per_pixel:#.3g}",
            "PSNR": psnr_text(self.psnr),
            "SSIM": f"{self.ssim:.4f}",
        }


@dataclass(frozen=True, eq=False)
class DataSetSweep:
    """The result of `sweep_many`.

    `pictures` has each picture's measurements, by rising k. `failures` has a line for each file
    that could not be measured.
    """

    variant: str
    pictures: tuple[tuple[Measurement, ...], ...]
    mean: tuple[MeanPoint, ...]
    averaged: int  # how many of the pictures are in the mean
    notes: tuple[str, ...]
    failures: tuple[str, ...]

    @property
    def rows(self) -> list[Measurement]:
        return [row for rows in self.pictures for row in rows]

    def table(self) -> list[str]:
        """A line of headings, and one for each point of the mean curve."""
        return table_of([point.texts() for point in self.mean]) if self.mean else []

    def __repr__(self) -> str:
        heading = f"Mean of {self.averaged} of {len(self.pictures)} pictures, {self.variant}"
        return result_text(heading, self.table(), (*self.notes, *self.failures))


@fork_guard()
def sweep_many(
    pictures: StrPath | Iterable[ImageSource],
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> DataSetSweep:
    """Measure every picture of a data set at the same ranks.

    A picture that cannot be measured is named in the result's `failures`, and the rest go on.

    Args:
        pictures: a folder, or a list of folders and of anything that `encode` takes.
        settings: the ranks, which by default run from 1 to 100, and the variant of PCA.
        reading: which frame or array to read, and how.
        jobs: how many cores to use; all by default.
        progress: called with the number of pictures done and the total.

    Example:
        >>> import pcacompress
        >>> sweep = pcacompress.sweep_many("photos", pcacompress.SweepSettings(ranks=[2, 8]))
        >>> len(sweep.failures)
        0
    """
    chosen = settings or SweepSettings()
    sources = pictures_in(pictures)
    check_whole("jobs", jobs)
    if chosen.crop:
        raise OptionError("crop is for one picture's sheet; a data set is measured whole")
    if not sources:
        raise ImageError("there are no pictures to measure")

    def measure(index: int) -> tuple[tuple[Measurement, ...], tuple[str, ...]] | str:
        name = source_name(sources, index)
        try:
            return _measure_ranks(sources[index], name, chosen, reading)
        except PCACompressError as error:
            return str(error) if name in str(error) else f"{name}: {error}"

    with limited_threads(jobs or core_count()):
        results = map_threads(measure, range(len(sources)), progress)
    failures = tuple(one for one in results if isinstance(one, str))
    if not (measured := [one for one in results if not isinstance(one, str)]):
        raise ImageError(f"no picture could be measured; {failures[0]}")
    rows = tuple(picture_rows for picture_rows, _ in measured)
    notes = list(dict.fromkeys(note for _, picture_notes in measured for note in picture_notes))
    mean, averaged = _mean_curve(rows)
    if averaged < len(rows):
        left_out = f"{len(rows) - averaged} of the {len(rows)} pictures"
        notes.append(f"the mean leaves out {left_out}, which come back exactly at these ranks")
    variant = ", ".join(dict.fromkeys(picture_rows[0].variant for picture_rows in rows))
    return DataSetSweep(variant, rows, mean, averaged, tuple(notes), failures)


def _shared_ranks(settings: SweepSettings) -> list[int]:
    """The ranks at which every picture is measured."""
    top = settings.max_k or _DEFAULT_TOP
    return list(settings.ranks or spread_ranks(top, settings.count, settings.linear))


def _measure_ranks(
    image: ImageSource, name: str, settings: SweepSettings, reading: ReadSettings | None
) -> tuple[tuple[Measurement, ...], tuple[str, ...]]:
    """Measure one picture at each rank, up to its own full rank. Also return any notes."""
    picture = read_picture(image, reading)
    wanted = _shared_ranks(settings)
    decomposition = decompose(picture, replace(settings, max_k=wanted[-1], ranks=None))
    layout = picture.layout

    def row(k: int) -> Measurement:
        measured, decoded = decomposition.decoded(k)
        return Measurement(
            file=name,
            variant=decomposition.variant_name,
            k=k,
            ranks=measured.ranks,
            textbook_ratio=measured.textbook_ratio,
            size=measured.size,
            bits_per_pixel=layout.bits_per_pixel(measured.size),
            mse=layout.peak**2 * 10 ** (-measured.psnr / 10),
            psnr=measured.psnr,
            ssim=similarity(decomposition.reference.original, decoded, layout.peak, layout.kind),
            estimated=measured.estimated,
        )

    return tuple(
        decomposition.map_ranks(row, sorted({min(k, decomposition.top) for k in wanted}))
    ), decomposition.notes


def _mean_curve(pictures: Sequence[Sequence[Measurement]]) -> tuple[tuple[MeanPoint, ...], int]:
    """Average the pictures at each rank. Also return how many pictures were averaged.

    A picture that comes back exactly has an infinite PSNR, which cannot be averaged. So the curve
    has only the ranks at which at least half of the pictures lose something. Only the pictures that
    lose something at all of those ranks are averaged, so that every point covers the same pictures.
    """
    lossy = [{row.k: row for row in rows if math.isfinite(row.psnr)} for rows in pictures]
    ranks = sorted({k for by_rank in lossy for k in by_rank})
    ranks = [k for k in ranks if 2 * sum(k in by_rank for by_rank in lossy) >= len(lossy)]
    averaged = [by_rank for by_rank in lossy if by_rank.keys() >= set(ranks)] if ranks else []
    names = "textbook_ratio", "bits_per_pixel", "psnr", "ssim"
    points = tuple(
        MeanPoint(k, *(fmean(getattr(by_rank[k], name) for by_rank in averaged) for name in names))
        for k in (ranks if averaged else ())
    )
    return points, len(averaged)
