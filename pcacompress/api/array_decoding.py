"""Decode one array of an archive, or a part of it, whether or not it is in chunks.

The samples are as the source stored them: no scale or offset is applied here.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pcacompress.api.chunk_decoding import ChunkReader, gather, read_chunk, read_window
from pcacompress.api.methods import codec_of
from pcacompress.archive import Archive
from pcacompress.archive.chunks import Key
from pcacompress.archive.results import DecodeRequest
from pcacompress.formats.frames import Crop
from pcacompress.picture import Masked, Picture
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.methods import METHODS
from pcacompress.settings.options import highest_rank
from pcacompress.system.progress import Progress, no_progress


class PictureAndRank(NamedTuple):
    """A decoded picture, and the number of components that made it, if it was made from any."""

    picture: Picture
    rank: int | None


def decode_array(
    archive: Archive,
    k: int | tuple[int, ...] | None,
    progress: Progress = no_progress,
    crop: Crop | None = None,
) -> PictureAndRank:
    """Decode all the bands, from their first `k` components and inside `crop` if those are
    given."""
    if not _goes_by_chunks(archive, k):
        picture, rank_used = _decode_in_one_piece(archive, DecodeRequest(k), progress)
        return PictureAndRank(cropped(picture, crop), rank_used)
    read, rank_used = _chunk_reader(archive, highest_rank(k))
    key = _window_key(archive.header.layout, crop)
    samples = read_window(archive, key, read, progress)
    return PictureAndRank(_as_picture(archive, samples, rank_used), rank_used)


def decode_reduced(
    archive: Archive, k: int | tuple[int, ...] | None, size: tuple[int, int], progress: Progress
) -> PictureAndRank:
    """Decode all the bands for a caller that will reduce them to `size`, a height and a width.

    A method may save time by giving smaller colour planes, but never smaller than `size`.
    """
    if _goes_by_chunks(archive, k) or not can_average(archive):
        return decode_array(archive, k, progress)
    return _decode_in_one_piece(archive, DecodeRequest(k, least_size=size), progress)


def can_average(archive: Archive) -> bool:
    """Whether it is safe to reduce the picture by averaging its samples, judging by the header.

    Special values must not be averaged. Nor must exact samples, which may be class numbers, unless
    they are 8-bit colours. Types wider than float32 would lose digits.
    """
    header = archive.header
    layout = archive.header.layout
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
) -> PictureAndRank:
    """Decode some bands of a cube as the channels of one picture.

    Their positions in the cube may differ along only one axis, as the colours of a frame do.
    """
    layout = archive.header.layout
    if not _goes_by_chunks(archive, k):
        decoded = [
            _decode_in_one_piece(archive, DecodeRequest(k, band), progress) for band in bands
        ]
        joined = _joined([band.picture for band in decoded])
        return PictureAndRank(cropped(joined, crop), decoded[0].rank)
    read, rank_used = _chunk_reader(archive, highest_rank(k))
    indices = [np.arange(part.start, part.stop) for part in _window_key(layout, crop)]
    others = [axis for axis, letter in enumerate(layout.axes) if letter not in "YX"]
    places = np.unravel_index(bands, [layout.array_shape[axis] for axis in others])
    for axis, wanted in zip(others, places, strict=True):
        indices[axis] = np.unique(wanted)
    samples = gather(archive, indices, read, progress)
    return PictureAndRank(_as_picture(archive, samples, rank_used), rank_used)


def _goes_by_chunks(archive: Archive, k: int | tuple[int, ...] | None) -> bool:
    """Whether to decode through `chunk_decoding.py`. A low rank of a bounded cube always goes that
    way, since an archive without chunks counts as one chunk."""
    return bool(archive.header.chunk or (k and archive.header.method == "bounded"))


def _chunk_reader(archive: Archive, k: int | None) -> tuple[ChunkReader, int | None]:
    """A function that decodes a chunk at rank `k`, and the rank that it really uses."""
    if k is None:
        return partial(read_chunk, archive), None
    from pcacompress.api.low_rank import cube_components, low_rank_chunk

    components = cube_components(archive, k)
    return partial(low_rank_chunk, archive, components), len(components.spectra)


def _window_key(layout: Layout, crop: Crop | None) -> Key:
    """A slice for each axis of the array, which together cut out the crop, or else everything."""
    window = dict(zip("YX", _slices(crop), strict=True)) if crop else {}
    sizes = zip(layout.axes, layout.array_shape, strict=True)
    return tuple(window.get(letter, slice(0, size)) for letter, size in sizes)


def _slices(crop: Crop) -> tuple[slice, slice]:
    return slice(crop.top, crop.top + crop.height), slice(crop.left, crop.left + crop.width)


def _as_picture(archive: Archive, array: Pixels, k: int | None) -> Picture:
    """Wrap a part of the archive's array, which still has the array's own axes, in a `Picture`."""
    header = archive.header
    cube = Cube(array.shape, archive.header.layout.axes)
    colour = cube.planes(array)
    height, width, channels = colour.shape
    layout = replace(
        header.layout,
        height=height,
        width=width,
        channels=channels,
        cube=header.layout.cube and cube,
    )
    is_boolean = header.is_boolean and not k
    loss = _describe_loss(archive, k)
    return Picture(colour, None, layout, header.metadata, is_boolean=is_boolean, loss=loss)


def _decode_in_one_piece(
    archive: Archive, request: DecodeRequest, progress: Progress
) -> PictureAndRank:
    decoded = codec_of(archive.header.method).decode(archive, request, progress)
    picture = archive.picture(decoded.colour, request.band)
    return PictureAndRank(replace(picture, loss=_describe_loss(archive, decoded.k)), decoded.k)


def _describe_loss(archive: Archive, k: int | None) -> str | None:
    """Words for how the decoded picture differs from its source, or None if it is exact."""
    guarantee = archive.header.stated_guarantee
    if k:
        return f"PCA, k = {k}"
    if guarantee:
        return None if guarantee.exact else str(guarantee)
    return METHODS[archive.header.method].title


def _joined(bands: Sequence[Picture]) -> Picture:
    """Join pictures of one band each into the channels of one picture."""
    first = bands[0]
    if len(bands) == 1:
        return first
    masks = [band.masked.mask for band in bands if band.masked]
    masked = first.masked and Masked(np.dstack(masks), first.masked.fill_value)
    return replace(first, colour=np.dstack([band.colour for band in bands]), masked=masked)


def cropped(picture: Picture, crop: Crop | None) -> Picture:
    """Cut a picture's planes to a window. The caller must update the layout and the metadata."""
    if not crop:
        return picture
    window = _slices(crop)
    masked = picture.masked
    return replace(
        picture,
        colour=picture.colour[window].copy("K"),
        alpha=None if picture.alpha is None else picture.alpha[window].copy(),
        masked=masked and Masked(masked.mask[window], masked.fill_value),
    )
