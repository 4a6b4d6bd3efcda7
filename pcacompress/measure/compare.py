"""One picture under several codecs at one size, or against one other file."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pcacompress.api.methods import encode_nearest
from pcacompress.api.reading import read_or_decode
from pcacompress.archive.results import Encoded
from pcacompress.errors import ImageError, OptionError
from pcacompress.formats.arrays import is_array
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.contenders import CONTESTS
from pcacompress.measure.entries import Comparison, Entry, Judge
from pcacompress.measure.wording import figure_notes
from pcacompress.metrics.error import ignoring, unchanged_special
from pcacompress.patch.method import default_tune
from pcacompress.picture import Picture, opaque
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import Crop, EncodeSettings, ReadSettings, Tune, check_crop
from pcacompress.settings.sizes import size_cap
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_overlapping

_FAIR_SPARE = 0.03


@fork_guard()
def compare_codecs(
    image: ImageSource,
    max_size: int | str | None = None,
    reading: ReadSettings | None = None,
    *,
    tune: Tune | None = None,
    crop: Crop = "auto",
    progress: Progress = no_progress,
) -> Comparison:
    """Fit several codecs into one size, and measure each. Alpha and metadata are left out.

    For a picture they are row PCA, block PCA, patch PCA, JPEG, WebP, AVIF and JPEG XL. For a cube
    they are band PCA, the bounded method, SZ3, SPERR, and PCA with JPEG 2000.

    Args:
        image: anything that `encode` takes.
        max_size: bytes, or text such as "20kB". By default it is about the size of quality 75, or
            for a cube that of a bound of 1%.
        reading: which frame or array to read, and how.
        tune: what the codecs optimise, if they can be told: "perceptual" or "psnr".
        crop: the window to show enlarged: "auto", a centre (x, y), or (x, y, width, height).
        progress: called with the steps done and the steps in all.

    Example:
        >>> import pcacompress
        >>> comparison = pcacompress.compare_codecs("small.png", "4kB")
        >>> "JPEG" in [entry.name for entry in comparison.entries]
        True
    """
    check_crop(crop)
    cap = None if max_size is None else size_cap(max_size)
    source = read_picture(image, reading)
    judge = Judge(replace(source, alpha=None, hidden=None, masked=None, metadata=Metadata()), crop)
    tune = EncodeSettings(tune=tune).tune or default_tune(source)
    progress(0, 1)
    most, usual = (cap.bytes_for(source.source_size), None) if cap else _usual(judge.picture, tune)
    codecs = CONTESTS[source.layout.kind].contenders(tune, usual)
    # The slowest are last in the list, and go first so that the threads finish together.
    results = map_overlapping(lambda codec: codec(judge, most), codecs[::-1], progress)[::-1]
    entries = [result for result in results if isinstance(result, Entry)]
    absent = [result for result in results if isinstance(result, str)]
    notes = [*figure_notes(source), *_caveats(source), *absent, *_misses(entries, most)]
    return judge.comparison(most, entries, notes)


@fork_guard()
def compare_with(
    image: ImageSource,
    other: ImageSource,
    reading: ReadSettings | None = None,
    *,
    crop: Crop = "auto",
    perceptual: bool = True,
) -> Comparison:
    """Measure an archive or a picture against its original. Alpha is left out.

    Args:
        image: the original: anything that `encode` takes.
        other: the archive or the picture to measure.
        reading: which frame or array to read, and how.
        crop: the window to show enlarged: "auto", a centre (x, y), or (x, y, width, height).
        perceptual: also compute SSIMULACRA 2, which is the slowest measure.

    Example:
        >>> import pcacompress
        >>> archive = pcacompress.encode("small.png", psnr=30)
        >>> pcacompress.compare_with("small.png", archive).entries[0].psnr >= 30
        True
    """
    check_crop(crop)
    reading = reading or ReadSettings()
    picture = read_picture(image, reading)
    judge, notes = Judge(picture, crop, perceptual), list(figure_notes(picture))
    second = _read_other(other, replace(reading, frame=None))
    colour = _in_layout(second, picture.layout)
    # A hole that has changed counts, as it would be the worst of errors.
    ignored = unchanged_special(picture.colour, colour, picture.special)
    if picture.hidden is not None:
        ignored = picture.hidden[..., None] | (
            np.zeros(colour.shape, bool) if ignored is None else ignored
        )
    entry = judge.entry(
        second.source_format or "picture",
        "",
        second.source_size,
        colour,
        ignoring(picture.colour, ignored),
    )
    if not _same_alpha(picture, second):
        entry = replace(entry, preview=judge.previews.of(colour, second.alpha))
        notes.append("their alpha differs, which these figures leave out")
    return judge.comparison(None, [entry], notes)


def _usual(picture: Picture, tune: Tune) -> tuple[int, Encoded]:
    """A size, and the archive that sets it by falling as far short as a search does on average."""
    encoded = encode_nearest(picture, CONTESTS[picture.layout.kind].usual(tune))
    return int(float(f"{len(encoded.data) * (1 + _FAIR_SPARE / 2):.3g}")), encoded


def _caveats(picture: Picture) -> Iterator[str]:
    if picture.alpha is not None:
        yield "the alpha is left out for every codec"
    if picture.special:
        yield "only our codecs store its no-data and extreme values; the others were spared them"
    if picture.layout.dtype != np.uint8 and CONTESTS[picture.layout.kind].peers_are_8_bit:
        yield "the other codecs were given its range in 8 bits, which limits their PSNR to 59 dB"


def _misses(entries: list[Entry], most: int) -> Iterator[str]:
    """Where the sizes are not as equal as they should be."""
    for entry in entries:
        spare = 1 - (entry.size or 0) / max(most, 1)
        if spare < 0:
            yield f"{entry.name} can go no smaller"
        elif spare > _FAIR_SPARE and math.isfinite(entry.psnr):
            yield f"{entry.name} is {spare:.0%} under the size, having no setting nearer to it"


def _read_other(source: ImageSource, reading: ReadSettings) -> Picture:
    """It may hold only the array that was picked from the first file, under no name."""
    if hasattr(source, "read") and not is_array(source):
        source = source.read()
    try:
        return read_or_decode(source, reading)
    except OptionError:
        if reading.array is None:
            raise
        return read_or_decode(source, replace(reading, array=None))


def _same_alpha(first: Picture, second: Picture) -> bool:
    if first.alpha is None or second.alpha is None:
        return first.alpha is second.alpha
    return np.array_equal(first.alpha, second.alpha)


def _in_layout(picture: Picture, layout: Layout) -> Pixels:
    """The planes as they compare with a picture of this layout, whose white may be another."""
    colour, own = picture.colour, picture.layout
    if own.shape[:2] != layout.shape[:2]:
        raise ImageError(
            f"cannot compare {own.width}x{own.height} pixels with {layout.width}x{layout.height}"
        )
    if Kind.CUBE in (own.kind, layout.kind) and own.channels != layout.channels:
        raise ImageError(f"cannot compare {own.channels:,} bands with {layout.channels:,}")
    if own.channels > layout.channels:  # grey that a format such as WebP gives back as RGB
        colour = colour.mean(axis=2, keepdims=True)
    if own.dtype != layout.dtype and not own.dtype.kind == layout.dtype.kind == "f":
        if {own.dtype.name, layout.dtype.name} != {"uint8", "uint16"}:
            raise ImageError(f"cannot compare {own.dtype} pixels with {layout.dtype}")
        colour = colour * (opaque(layout.dtype) / opaque(own.dtype))
    return np.broadcast_to(colour, layout.shape)
