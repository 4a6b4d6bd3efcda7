"""Decoding one array of an archive, with the values that its source stored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pcacompress.api.methods import codec_of
from pcacompress.api.parts import ChunkReader, gather, read_chunk, read_window
from pcacompress.archive import Archive
from pcacompress.archive.chunks import Key
from pcacompress.archive.results import Wanted
from pcacompress.formats.frames import Crop
from pcacompress.picture import Masked, Picture
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.methods import METHODS
from pcacompress.settings.options import highest_rank
from pcacompress.system.progress import Progress, no_progress

Decoded = tuple[Picture, int | None]
"""A picture, and the number of components that made it."""


def decode_array(
    archive: Archive,
    k: int | tuple[int, ...] | None,
    progress: Progress = no_progress,
    crop: Crop | None = None,
) -> Decoded:
    """All of its bands."""
    if not _is_by_chunks(archive, k):
        picture, used = _decode(archive, Wanted(k), progress)
        return cropped(picture, crop), used
    (read, used), key = _reader(archive, highest_rank(k)), _key(archive.header.layout, crop)
    return _picture(archive, read_window(archive, key, read, progress), used), used


def decode_reduced(
    archive: Archive, k: int | tuple[int, ...] | None, size: tuple[int, int], progress: Progress
) -> Decoded:
    """All of its bands, with colour planes that may be as small as (height, width) `size`."""
    if _is_by_chunks(archive, k) or not can_average(archive):
        return decode_array(archive, k, progress)
    return _decode(archive, Wanted(k, least_size=size), progress)


def can_average(archive: Archive) -> bool:
    """Whether a mean of its samples means something, as far as the archive shows.

    Exact samples may be labels, unless they are 8-bit colours. Deep integers overflow float32.
    """
    header, layout = archive.header, archive.header.layout
    if header.special or header.masked or header.metadata.nodata or header.chunk:
        return False
    is_exact = header.guarantee is not None and header.guarantee.exact
    is_colour = layout.dtype == np.uint8 and layout.channels == 3 and not layout.cube
    return (is_colour or not is_exact) and (
        layout.dtype.itemsize <= 2 or layout.dtype == np.float32
    )


def decode_bands(
    archive: Archive,
    k: int | tuple[int, ...] | None,
    bands: Sequence[int],
    crop: Crop | None,
    progress: Progress,
) -> Decoded:
    """Only these bands, which are all that differ along one axis, as the picture's channels."""
    layout = archive.header.layout
    if not _is_by_chunks(archive, k):
        decoded = [_decode(archive, Wanted(k, band), progress) for band in bands]
        return cropped(_joined([picture for picture, _ in decoded]), crop), decoded[0][1]
    read, used = _reader(archive, highest_rank(k))
    indices = [np.arange(part.start, part.stop) for part in _key(layout, crop)]
    others = [axis for axis, letter in enumerate(layout.axes) if letter not in "YX"]
    places = np.unravel_index(bands, [layout.array_shape[axis] for axis in others])
    for axis, wanted in zip(others, places, strict=True):
        indices[axis] = np.unique(wanted)
    return _picture(archive, gather(archive, indices, read, progress), used), used


def _is_by_chunks(archive: Archive, k: int | tuple[int, ...] | None) -> bool:
    """The low ranks of a bounded cube are made chunk by chunk too."""
    return bool(archive.header.chunk or (k and archive.header.method == "bounded"))


def _reader(archive: Archive, k: int | None) -> tuple[ChunkReader, int | None]:
    if k is None:
        return partial(read_chunk, archive), None
    from pcacompress.api.low_rank import cube_components, low_rank_chunk

    components = cube_components(archive, k)
    return partial(low_rank_chunk, archive, components), len(components.spectra)


def _key(layout: Layout, crop: Crop | None) -> Key:
    window = dict(zip("YX", _slices(crop), strict=True)) if crop else {}
    sizes = zip(layout.axes, layout.array_shape, strict=True)
    return tuple(window.get(letter, slice(0, size)) for letter, size in sizes)


def _slices(crop: Crop) -> tuple[slice, slice]:
    return slice(crop.top, crop.top + crop.height), slice(crop.left, crop.left + crop.width)


def _picture(archive: Archive, array: Pixels, k: int | None) -> Picture:
    header, cube = archive.header, Cube(array.shape, archive.header.layout.axes)
    colour = cube.planes(array)
    height, width, channels = colour.shape
    layout = replace(
        header.layout,
        height=height,
        width=width,
        channels=channels,
        cube=header.layout.cube and cube,
    )
    is_boolean, loss = header.is_boolean and not k, _loss(archive, k)
    return Picture(colour, None, layout, header.metadata, is_boolean=is_boolean, loss=loss)


def _decode(archive: Archive, wanted: Wanted, progress: Progress) -> Decoded:
    decoded = codec_of(archive.header.method).decode(archive, wanted, progress)
    picture = archive.picture(decoded.colour, wanted.band)
    return replace(picture, loss=_loss(archive, decoded.k)), decoded.k


def _loss(archive: Archive, k: int | None) -> str | None:
    """How the decoded picture differs from its source, in words, if it does."""
    guarantee = archive.header.stated_guarantee
    if k:
        return f"PCA, k = {k}"
    if guarantee:
        return None if guarantee.exact else str(guarantee)
    return METHODS[archive.header.method].title


def _joined(bands: Sequence[Picture]) -> Picture:
    first = bands[0]
    if len(bands) == 1:
        return first
    masks = [band.masked.mask for band in bands if band.masked]
    masked = first.masked and Masked(np.dstack(masks), first.masked.fill_value)
    return replace(first, colour=np.dstack([band.colour for band in bands]), masked=masked)


def cropped(picture: Picture, crop: Crop | None) -> Picture:
    """Its planes cut to a window. Its layout and its metadata are left to the caller."""
    if not crop:
        return picture
    window, masked = _slices(crop), picture.masked
    return replace(
        picture,
        colour=picture.colour[window].copy("K"),
        alpha=None if picture.alpha is None else picture.alpha[window].copy(),
        masked=masked and Masked(masked.mask[window], masked.fill_value),
    )
