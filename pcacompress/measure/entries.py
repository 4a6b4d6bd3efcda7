"""Measure decoded pictures against their original, and hold the results of a comparison."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pcacompress.archive.guarantee import Guarantee
from pcacompress.measure.previews import Previews, View
from pcacompress.measure.wording import picture_text, result_text, table_of
from pcacompress.metrics.error import distortion, similarity
from pcacompress.metrics.ssimulacra import ssimulacra2
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import CropOption
from pcacompress.system.text import psnr_text

_CROP_SIZE = (96, 144)  # the height and width of the detail that is shown, in pixels


@dataclass(frozen=True, eq=False)
class Entry:
    """One codec's, or one file's, size and error. `size` is None for an array or a Pillow image."""

    name: str
    setting: str
    size: int | None  # of the whole file, in bytes
    psnr: float
    ssim: float
    preview: NDArray[np.uint8] = field(repr=False)  # (height, width, 3), for showing only
    max_error: float = 0
    ssimulacra2: float = math.nan  # only for 8-bit pictures, which are taken to be sRGB

    def texts(self) -> dict[str, str]:
        """The numbers as text, by the heading of their column."""
        return {
            "": f"{self.name}, {self.setting}" if self.setting else self.name,
            "bytes": "" if self.size is None else f"{self.size:,}",
            "PSNR": psnr_text(self.psnr),
            "SSIM": f"{self.ssim:.4f}",
            "largest error": f"{self.max_error:.{4 if self.max_error < 1e4 else 10}g}",
            **({} if math.isnan(self.ssimulacra2) else {"SSIMULACRA 2": f"{self.ssimulacra2:.1f}"}),
        }


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare_codecs` or `compare_with`.

    An entry is larger than `max_size` only if its codec cannot make a smaller file.
    """

    layout: Layout
    view: View
    original: NDArray[np.uint8]  # a preview of the original, to show beside those of the entries
    max_size: int | None
    entries: tuple[Entry, ...]
    notes: tuple[str, ...]
    guarantee: Guarantee | None = None  # what the archive given to `compare_with` promises
    guarantee_held: bool | None = None  # whether it kept that promise, if it made one

    def fits(self, entry: Entry) -> bool:
        return self.max_size is None or (entry.size or 0) <= self.max_size

    def table(self) -> list[str]:
        """A line of headings, and one for each entry. Then a line on any guarantee."""
        lines = table_of([entry.texts() for entry in self.entries])
        if self.guarantee:
            verdict = "holds" if self.guarantee_held else "does NOT hold for this original"
            lines.append(f"  the archive's guarantee {verdict}: {self.guarantee}")
        return lines

    def __repr__(self) -> str:
        return result_text(f"Comparison of {picture_text(self.layout)}", self.table(), self.notes)


class Original:
    """The original picture of a comparison, prepared for measuring decoded pictures against it."""

    def __init__(self, picture: Picture, crop: CropOption, perceptual: bool = True) -> None:
        self.perceptual = perceptual
        self.picture = picture
        self.reference = Reference.of(picture)
        self.previews = Previews(picture, self.reference, crop, _CROP_SIZE)

    def entry(
        self,
        name: str,
        setting: str,
        size: int | None,
        decoded: Pixels,
        original: Pixels | None = None,
    ) -> Entry:
        """Measure the (H, W, C) planes `decoded`.

        By default the original's special values are ignored. To ignore other samples, pass the
        original's planes as a masked array.
        """
        layout = self.picture.layout
        if original is None:
            original = self.reference.original
        error = distortion(original, decoded)
        ssim = similarity(original, decoded, layout.peak, layout.kind)
        psnr = error.psnr(layout.peak)
        preview = self.previews.of(decoded)
        score = self._ssimulacra2(original, decoded)
        return Entry(name, setting, size, psnr, ssim, preview, error.max_error, score)

    def _ssimulacra2(self, original: Pixels, decoded: Pixels) -> float:
        layout = self.picture.layout
        if not self.perceptual or layout.dtype != np.uint8 or layout.kind is not Kind.PICTURE:
            return math.nan
        if decoded.dtype != np.uint8:
            decoded = np.rint(decoded).astype(np.uint8)
        if np.ma.is_masked(original):  # the metric has no mask, so ignored samples are made equal
            decoded = np.where(np.ma.getmaskarray(original), np.asarray(original), decoded)
        return ssimulacra2(np.asarray(original), decoded)

    def comparison(self, most: int | None, entries: list[Entry], notes: list[str]) -> Comparison:
        shown = self.previews.of(self.reference.colour)
        return Comparison(
            self.picture.layout, self.previews.view, shown, most, tuple(entries), tuple(notes)
        )
