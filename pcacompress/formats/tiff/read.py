"""A TIFF as its arrays: one for each series, or for each page if they are unlike."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import BinaryIO

from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from pcacompress.formats.arrays import check_shape, check_type
from pcacompress.formats.blocks import blocks
from pcacompress.formats.frames import Pick
from pcacompress.formats.metadata.policy import from_camera
from pcacompress.formats.raw import Array, Dataset, Raw, unpremultiplied
from pcacompress.formats.science import one_frame
from pcacompress.formats.source import SourceFile
from pcacompress.formats.tiff import codes, segments
from pcacompress.formats.tiff import pixels as stored
from pcacompress.formats.tiff.coding import Coding
from pcacompress.formats.tiff.converted import read_converted, read_converted_cube
from pcacompress.formats.tiff.cut import cut_rest, is_strict
from pcacompress.formats.tiff.survey import Part, Survey, survey
from pcacompress.formats.tiff.tags import (
    read_compression,
    read_storage,
    read_tags,
    without_private_tags,
)
from pcacompress.picture.carried import ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings


def read_tiff(file: SourceFile, settings: ReadSettings) -> Dataset:
    stream = file.stream
    found = survey(stream, file.cleanup, settings.frame is not None, bool(file.sidecars))
    names = _names(found, settings)
    camera = cache(partial(_camera_tags, stream, found))

    def read(part: Part, own: ReadSettings) -> Raw:
        raw = replace(_read_part(stream, part, own), other_blocks=camera())
        is_picked = settings.frame is not None or (settings.array is not None and len(names) > 1)
        is_whole = not (is_picked or raw.conversions or raw.orientation != 1)
        if (not is_whole or part.is_measured) and not raw.conversions:
            raw = raw.having(science={**raw.metadata.science, **read_compression(part.key)})
        raw = raw.lacking(_left_out(found, part, is_whole and is_strict(found, settings)))
        if is_strict(found, settings) and found.private_tags:
            raw = raw.having(exif=without_private_tags(raw.metadata.exif))
            if not is_whole:  # otherwise they are named with the header's other keys
                raw = raw.lacking([f"its {tag.name} tag" for tag in found.private_tags])
        if found.contents.broken and not part.series.described:
            raw = raw.noting("its link to a further page leads nowhere")
        return raw

    arrays = [
        Array(ArrayInfo(name, part.shape), partial(read, part))
        for name, part in zip(names, found.parts, strict=True)
    ]
    return Dataset(arrays, partial(cut_rest, stream, found, names, settings))


def _names(found: Survey, settings: ReadSettings) -> list[str]:
    """Those of an OME file's images if each has its own, and otherwise their numbers."""
    names = [part.series.name for part in found.parts]
    if all(names) and len(set(names)) == len(names) and settings.metadata != "none":
        return names
    return [str(number) for number in range(len(names))]


def _camera_tags(stream: BinaryIO, found: Survey) -> tuple[Metadata, ...]:
    """Those with a camera's position or serial number, from pages of any kind."""
    return from_camera(read_tags(stream, page) for page in found.contents.with_camera_tags)


def _left_out(found: Survey, part: Part, is_scrubbed: bool) -> list[str]:
    """What only a skeleton holds. If that `is_scrubbed`, it lacks unknown tags, and says so."""
    contents = found.contents
    has_captions = len(contents.descriptions - {""}) > 1
    kinds = {
        "its mask of valid pixels": contents.has_mask,
        "its overviews": contents.previews,
        "the descriptions of its later pages": has_captions and part.series.count > 1,
    }
    names = [name for name, applies in kinds.items() if applies]
    if is_scrubbed:
        return names
    others = set(map(codes.describe, contents.tags - codes.TRANSLATED - codes.SERIALS))
    return [*names, *(part.untranslated or others)]


def _read_part(stream: BinaryIO, part: Part, settings: ReadSettings) -> Raw:
    key = part.key
    check_type(Coding.of(key).type)
    if part.is_picture or settings.frame is not None:
        pick = Pick(part.cube, settings.frame or 0, part.in_colour)
        raw = _read_frame(stream, part, pick, settings)
        is_measured = part.is_measured and (
            part.is_picture or not pick.colour or _is_calibrated(part)
        )
    else:
        raw, is_measured = _read_cube(stream, part, settings), True
    return replace(
        raw,
        lossy=segments.may_be_lossy(key),
        indexed=key.photometric == PHOTOMETRIC.PALETTE or part.bits in (1, 2, 4),
        measured=is_measured,
    )


def _is_calibrated(part: Part) -> bool:
    """Whether it has a sign of being a measurement that its metadata does not hold."""
    return bool(part.untranslated or part.is_on_map)


def _read_cube(stream: BinaryIO, part: Part, settings: ReadSettings) -> Raw:
    series, cube = part.series, part.cube
    check_shape(cube.shape, cube.axes, settings.max_pixels)
    _check_segment(part.key, settings)
    for page in (*series.pages, series.page(series.count - 1)):
        stored.check_length(page)
    if not part.is_plain:
        return read_converted_cube(stream, part, settings.max_pixels)
    science = {**part.metadata.science, **read_storage(part.first)}
    metadata = replace(read_tags(stream, part.first), nodata=part.metadata.nodata, science=science)
    return Raw(_stretched(stored.read_series(stream, series), part), metadata, axes=cube.axes)


def _read_frame(stream: BinaryIO, part: Part, pick: Pick, settings: ReadSettings) -> Raw:
    key, series = part.key, part.series
    if pick.cube.planes_shape[:2] != (key.imagelength, key.imagewidth):  # pages are not planes
        whole = _read_cube(stream, part, settings)
        return Raw(whole.pixels[pick.key].copy(), one_frame(whole.metadata, pick))
    check_shape((key.imagelength, key.imagewidth), None, settings.max_pixels)
    _check_segment(key, settings)
    index, depth, sample = _locate(key, pick)
    stored.check_length(series.page(index))
    page = series.page(index).aspage()
    if not part.is_plain:
        return read_converted(stream, page, part.metadata)
    pixels = _stretched(stored.read_plane(series.page(index), depth, sample), part)
    metadata = read_tags(stream, page)
    if part.is_measured:
        science = {**part.metadata.science, **read_storage(page)}
        metadata = replace(metadata, nodata=part.metadata.nodata, science=science)
    if math.prod(pick.cube.shape) > math.prod(pick.shape):
        metadata = one_frame(metadata, pick)
    if part.is_inverted:
        pixels[..., 0] = part.white - pixels[..., 0]
    raw = Raw(pixels if pixels.shape[2] > 1 else pixels[..., 0], metadata, part.orientation)
    if key.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,) and pixels.shape[2] > 1:
        unpremultiplied(pixels, part.white)
        return raw.converted("its premultiplied alpha was divided out")
    return raw


def _stretched(pixels: Pixels, part: Part) -> Pixels:
    if part.stretch > 1:
        for key in blocks(pixels.shape):
            pixels[key] *= part.stretch
    return pixels


def _check_segment(key: TiffPage, settings: ReadSettings) -> None:
    """A strip or a tile holds all of a pixel's samples, and may overhang its page."""
    limit = settings.max_pixels and max(4 * settings.max_pixels, 1 << 24)
    check_shape((*key.chunks, 1), "YX".ljust(len(key.chunks) + 1, "Q"), limit)


def _locate(key: TiffPage, pick: Pick) -> tuple[int, int, int | None]:
    """A frame's page, its slice there, and its sample; None for all of them."""
    if pick.colour:
        return *divmod(pick.frame, key.imagedepth), None
    index, plane = divmod(pick.frame, key.imagedepth * key.samplesperpixel)
    if key.shaped[0] > 1:
        sample, depth = divmod(plane, key.imagedepth)
    else:
        depth, sample = divmod(plane, key.samplesperpixel)
    return index, depth, sample
