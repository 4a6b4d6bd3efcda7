"""Compare several codecs on one picture at one size, or compare a picture with another file."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from pcacompress.api.decoding import read_or_decode, rereadable
from pcacompress.api.methods import encode_nearest
from pcacompress.archive.results import Encoded
from pcacompress.errors import ImageError, OptionError
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.contenders import CONTESTS
from pcacompress.measure.entries import Comparison, Entry, Original
from pcacompress.measure.guarantees import band_bounds, header_of, is_within_bound
from pcacompress.measure.wording import figure_notes
from pcacompress.metrics.error import ignoring, unchanged_special
from pcacompress.patch.method import default_tune
from pcacompress.picture import Picture, opaque
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import CropOption, EncodeSettings, ReadSettings, Tune, check_crop
from pcacompress.settings.sizes import size_cap
from pcacompress.system.files import Source
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_overlapping

_MOST_UNUSED = 0.03  # a codec that leaves more than this share of the size unused gets a note


@fork_guard()
def compare_codecs(
    image: ImageSource,
    max_size: int | str | None = None,
    reading: ReadSettings | None = None,
    *,
    tune: Tune | None = None,
    crop: CropOption = "auto",
    progress: Progress = no_progress,
) -> Comparison:
    """Compress a picture to one size with several codecs, and measure the error of each.

    For a picture, the codecs are row PCA, block PCA, patch PCA, JPEG, WebP, AVIF and JPEG XL. For a
    cube they are band PCA, the bounded method, SZ3, SPERR, and PCA with JPEG 2000. Alpha and
    metadata are left out.

    Args:
        image: anything that `encode` takes.
        max_size: bytes, or text such as "20kB". By default it is about the size of quality 75, or
            for a cube that of a bound of 1%.
        reading: which frame or array to read, and how.
        tune: what to optimise, in the codecs that have the choice: "perceptual" or "psnr".
        crop: the window to show enlarged: "auto", a centre (x, y), or (x, y, width, height).
        progress: called with the number of steps done and the total.

    Example:
        >>> import pcacompress
        >>> comparison = pcacompress.compare_codecs("small.png", "4kB")
        >>> "JPEG" in [entry.name for entry in comparison.entries]
        True
    """
    check_crop(crop)
    cap = None if max_size is None else size_cap(max_size)
    source = read_picture(image, reading)
    original = Original(
        replace(source, alpha=None, hidden=None, masked=None, metadata=Metadata()), crop
    )
    tune = EncodeSettings(tune=tune).tune or default_tune(source)
    progress(0, 1)
    if cap:
        most = cap.bytes_for(source.source_size)
        usual = None
    else:
        most, usual = _default_size(original.picture, tune)
    codecs = CONTESTS[source.layout.kind].contenders(tune, usual)
    # The slowest are last in the list, and go first so that the threads finish together.
    results = map_overlapping(lambda codec: codec(original, most), codecs[::-1], progress)[::-1]
    entries = [result for result in results if isinstance(result, Entry)]
    absent = [result for result in results if isinstance(result, str)]
    notes = [*figure_notes(source), *_caveats(source), *absent, *_size_notes(entries, most)]
    return original.comparison(most, entries, notes)


@fork_guard()
def compare_with(
    image: ImageSource,
    other: ImageSource,
    reading: ReadSettings | None = None,
    *,
    crop: CropOption = "auto",
    perceptual: bool = True,
) -> Comparison:
    """Measure an archive or a picture against its original. Alpha is left out.

    If the archive guarantees an error bound, `guarantee_held` in the result says whether it holds.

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
    original = Original(picture, crop, perceptual)
    notes = list(figure_notes(picture))
    other = rereadable(other)
    second, other_reading = _read_other(other, replace(reading, frame=None))
    colour = _in_layout(second, picture.layout)
    # A special value is ignored only if it is unchanged. A changed one is the worst kind of error.
    ignored = unchanged_special(picture.colour, colour, picture.special)
    if picture.hidden is not None:
        ignored = picture.hidden[..., None] | (
            np.zeros(colour.shape, bool) if ignored is None else ignored
        )
    entry = original.entry(
        second.source_format or "picture",
        "",
        second.source_size,
        colour,
        ignoring(picture.colour, ignored),
    )
    is_same_alpha = _same_alpha(picture, second)
    if not is_same_alpha:
        entry = replace(entry, preview=original.previews.of(colour, second.alpha))
        notes.append("their alpha differs, but these numbers measure only the colour")
    comparison = original.comparison(None, [entry], notes)
    if second.source_format != "archive":
        return comparison
    header = header_of(cast(Source, other), other_reading)
    if not header.guarantee:
        return comparison
    bounds, are_own = band_bounds(header)
    held = is_same_alpha and is_within_bound(header, bounds, picture.colour, colour, ignored)
    if not are_own:
        note = (
            "bands whose bound came from the noise or a percentage were checked against the "
            "largest bound only"
        )
        comparison = replace(comparison, notes=(*comparison.notes, note))
    return replace(comparison, guarantee=header.stated_guarantee, guarantee_held=held)


def _default_size(picture: Picture, tune: Tune) -> tuple[int, Encoded]:
    """Encode with the default settings. Return a size for all the codecs, and that archive.

    The size is a little above the archive's, because the other codecs' searches also end a little
    short of it on average.
    """
    encoded = encode_nearest(picture, CONTESTS[picture.layout.kind].usual(tune))
    return int(float(f"{len(encoded.data) * (1 + _MOST_UNUSED / 2):.3g}")), encoded


def _caveats(picture: Picture) -> Iterator[str]:
    if picture.alpha is not None:
        yield "the alpha is left out for every codec"
    if picture.special:
        yield "only our codecs store its no-data values and outliers; the others had them filled in"
    if picture.layout.dtype != np.uint8 and CONTESTS[picture.layout.kind].peers_are_8_bit:
        yield "the other codecs were given it in 8 bits, which limits their PSNR to 59 dB"


def _size_notes(entries: list[Entry], most: int) -> Iterator[str]:
    """A note for each codec whose file is over the size, or well under it."""
    for entry in entries:
        unused = 1 - (entry.size or 0) / max(most, 1)
        if unused < 0:
            yield f"{entry.name} can go no smaller"
        elif unused > _MOST_UNUSED and math.isfinite(entry.psnr):
            yield f"{entry.name} is {unused:.0%} under the size, as no setting comes closer"


def _read_other(source: ImageSource, reading: ReadSettings) -> tuple[Picture, ReadSettings]:
    """Read the second file, and also return the settings that it was read with.

    The file may hold just the chosen array, without that array's name.
    """
    try:
        return read_or_decode(source, reading), reading
    except OptionError:
        if reading.array is None:
            raise
        return _read_other(source, replace(reading, array=None))


def _same_alpha(first: Picture, second: Picture) -> bool:
    if first.alpha is None or second.alpha is None:
        return first.alpha is second.alpha
    return np.array_equal(first.alpha, second.alpha)


def _in_layout(picture: Picture, layout: Layout) -> Pixels:
    """Convert a picture's (H, W, C) colour to the channels and the bit depth of `layout`."""
    colour = picture.colour
    its_layout = picture.layout
    if its_layout.shape[:2] != layout.shape[:2]:
        its_size = f"{its_layout.width}x{its_layout.height}"
        raise ImageError(f"cannot compare {its_size} pixels with {layout.width}x{layout.height}")
    if Kind.CUBE in (its_layout.kind, layout.kind) and its_layout.channels != layout.channels:
        raise ImageError(f"cannot compare {its_layout.channels:,} bands with {layout.channels:,}")
    if its_layout.channels > layout.channels:  # grey that a format such as WebP gives back as RGB
        colour = colour.mean(axis=2, keepdims=True)
    if its_layout.dtype != layout.dtype and not its_layout.dtype.kind == layout.dtype.kind == "f":
        if {its_layout.dtype.name, layout.dtype.name} != {"uint8", "uint16"}:
            raise ImageError(f"cannot compare {its_layout.dtype} pixels with {layout.dtype}")
        colour = colour * (opaque(layout.dtype) / opaque(its_layout.dtype))
    return np.broadcast_to(colour, layout.shape)
