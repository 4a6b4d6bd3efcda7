"""Many pictures at the same ranks: a row of figures for each, and their mean curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.ranks import ranks_of
from pcacompress.measure.sweep import spread_ranks
from pcacompress.measure.wording import result_text, table_of
from pcacompress.metrics.error import similarity
from pcacompress.settings.options import ReadSettings
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.text import psnr_text

_DEFAULT_TOP = 100


@dataclass(frozen=True)
class Measurement:
    """One picture at one rank, measured on a real archive."""

    file: str
    variant: str
    k: int
    ranks: tuple[int, ...]  # of each matrix. With YCbCr they differ, and k is the highest.
    textbook_ratio: float
    size: int  # of the whole archive, in bytes
    bits_per_pixel: float
    mse: float
    psnr: float
    ssim: float
    estimated: bool  # `encode` takes another route to this rank, and may differ slightly


@dataclass(frozen=True)
class MeanPoint:
    """The means of the pictures' figures at one rank."""

    k: int
    textbook_ratio: float
    bits_per_pixel: float
    psnr: float
    ssim: float

    def texts(self) -> dict[str, str]:
        """The figures as a table gives them."""
        return {
            "k": str(self.k),
            "ratio": f"{self.textbook_ratio:#.3g}",
            "bpp": f"{self.bits_per_pixel:#.3g}",
            "PSNR": psnr_text(self.psnr),
            "SSIM": f"{self.ssim:.4f}",
        }


@dataclass(frozen=True, eq=False)
class DataSetSweep:
    """`pictures` has each picture's rows, by rising k. `failures` has a line for each file that
    could not be measured."""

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


def shared_ranks(settings: SweepSettings) -> list[int]:
    """The ranks at which every picture is measured."""
    top = settings.max_k or _DEFAULT_TOP
    return list(settings.ranks or spread_ranks(top, settings.count, settings.linear))


def measure_ranks(
    image: ImageSource, name: str, settings: SweepSettings, reading: ReadSettings | None
) -> tuple[tuple[Measurement, ...], tuple[str, ...]]:
    """One picture's rows, which end at its own rank, and any notes on its variant."""
    picture, wanted = read_picture(image, reading), shared_ranks(settings)
    ranks = ranks_of(picture, replace(settings, max_k=wanted[-1], ranks=None))
    layout = picture.layout

    def row(k: int) -> Measurement:
        figures, decoded = ranks.decoded(k)
        return Measurement(
            file=name,
            variant=ranks.variant_name,
            k=k,
            ranks=figures.ranks,
            textbook_ratio=figures.textbook_ratio,
            size=figures.size,
            bits_per_pixel=layout.bits_per_pixel(figures.size),
            mse=layout.peak**2 * 10 ** (-figures.psnr / 10),
            psnr=figures.psnr,
            ssim=similarity(ranks.reference.original, decoded, layout.peak, layout.kind),
            estimated=figures.estimated,
        )

    return tuple(ranks.each(row, sorted({min(k, ranks.top) for k in wanted}))), ranks.notes


def mean_curve(pictures: Sequence[Sequence[Measurement]]) -> tuple[tuple[MeanPoint, ...], int]:
    """The mean at each rank, and how many pictures it is of.

    An exact picture has no finite PSNR. So the curve has the ranks at which at least half of the
    pictures lose something, and every point is of the same pictures: those that do at all of them.
    """
    lossy = [{row.k: row for row in rows if math.isfinite(row.psnr)} for rows in pictures]
    ranks = sorted({k for own in lossy for k in own})
    ranks = [k for k in ranks if 2 * sum(k in own for own in lossy) >= len(lossy)]
    averaged = [own for own in lossy if own.keys() >= set(ranks)] if ranks else []
    names = "textbook_ratio", "bits_per_pixel", "psnr", "ssim"
    points = tuple(
        MeanPoint(k, *(fmean(getattr(own[k], name) for own in averaged) for name in names))
        for k in (ranks if averaged else ())
    )
    return points, len(averaged)
