"""Read a TIFF as named arrays: one for each series of pages, or for each page if they differ."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import BinaryIO

from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from pcacompress.formats.array_io import blocks
from pcacompress.formats.arrays import check_shape, check_type
from pcacompress.formats.frames import CubeFrame
from pcacompress.formats.metadata.policy import camera_blocks
from pcacompress.formats.metadata.scientific_headers import one_frame
from pcacompress.formats.reader_results import Array, Dataset, Raw, unpremultiplied
from pcacompress.formats.source import SourceFile
from pcacompress.formats.tiff import codes, segments
from pcacompress.formats.tiff import pixels as stored
from pcacompress.formats.tiff.coding import Coding
from pcacompress.formats.tiff.converted import read_converted, read_converted_cube
from pcacompress.formats.tiff.cut import cut_rest, removes_unknown_tags
from pcacompress.formats.tiff.survey import Survey, TiffArray, survey_tiff
from pcacompress.formats.tiff.tags import (
    read_compression,
    read_storage,
    read_tags,
    without_private_tags,
)
from pcacompress.picture.carried import VALID_MASK, ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings


def read_tiff(file: SourceFile, settings: ReadSettings) -> Dataset:
    stream = file.stream
    survey = survey_tiff(stream, file.cleanup, settings.frame is not None, bool(file.sidecars))
    names = _names(survey, settings)
    camera_metadata = cache(partial(_camera_metadata, stream, survey))
    is_picked = settings.frame is not None or (settings.array is not None and len(names) > 1)

    def read(array: TiffArray, array_settings: ReadSettings) -> Raw:
        raw = replace(_read_array(stream, array, array_settings), other_blocks=camera_metadata())
        is_restorable = not (is_picked or raw.conversions or raw.orientation != 1)
        is_strict = removes_unknown_tags(survey, settings)
        if (not is_restorable or array.is_measured) and not raw.conversions:
            raw = raw.with_metadata(
                science={**raw.metadata.science, **read_compression(array.keyframe)}
            )
        raw = raw.with_left_out(_left_out(survey, array, is_restorable and is_strict))
        if is_strict and survey.private_tags:
            raw = raw.with_metadata(exif=without_private_tags(raw.metadata.exif))
            if not is_restorable:  # otherwise the note on the header's removed keys names them
                raw = raw.with_left_out([f"its {tag.name} tag" for tag in survey.private_tags])
        if survey.contents.has_broken_link and not array.series.is_described:
            raw = raw.with_notes("its link to a further page leads nowhere")
        return raw

    arrays = [
        Array(ArrayInfo(name, array.shape), partial(read, array))
        for name, array in zip(names, survey.arrays, strict=True)
    ]
    return Dataset(arrays, partial(cut_rest, stream, survey, names, settings))


def _names(survey: Survey, settings: ReadSettings) -> list[str]:
    """The arrays' names: those of an OME file's images if they are unique, or else numbers."""
    names = [array.series.name for array in survey.arrays]
    if all(names) and len(set(names)) == len(names) and settings.metadata != "none":
        return names
    return [str(number) for number in range(len(names))]


def _camera_metadata(stream: BinaryIO, survey: Survey) -> tuple[Metadata, ...]:
    """The EXIF and XMP, from any page, that hold a camera's position or serial number."""
    return camera_blocks(read_tags(stream, page) for page in survey.contents.with_camera_tags)


def _left_out(survey: Survey, array: TiffArray, is_scrubbed: bool) -> list[str]:
    """Name the parts of the file that only its skeleton holds.

    If the skeleton `is_scrubbed`, it loses the unknown tags, and its own note names them.
    """
    contents = survey.contents
    has_captions = len(contents.descriptions - {""}) > 1
    kinds = {
        VALID_MASK: contents.masks,
        "its overviews": contents.previews,
        "its sub-pages": contents.has_sub_pages,
        "the descriptions of its later pages": has_captions and array.series.count > 1,
    }
    names = [name for name, applies in kinds.items() if applies]
    if is_scrubbed:
        return names
    others = set(map(codes.describe, contents.tags - codes.KNOWN_TAGS - codes.SERIAL_TAGS))
    return [*names, *(array.untranslated or others)]


def _read_array(stream: BinaryIO, array: TiffArray, settings: ReadSettings) -> Raw:
    keyframe = array.keyframe
    check_type(Coding.of(keyframe).type)
    if array.is_picture or settings.frame is not None:
        pick = CubeFrame(array.cube, settings.frame or 0, array.in_colour)
        raw = _read_frame(stream, array, pick, settings)
        is_measured = array.is_measured
        if pick.colour and not array.is_picture:  # one colour frame of a series may be a photo
            is_measured = is_measured and bool(array.untranslated or array.has_companions)
    else:
        raw = _read_cube(stream, array, settings)
        is_measured = True
    return replace(
        raw,
        lossy=segments.may_be_lossy(keyframe),
        indexed=keyframe.photometric == PHOTOMETRIC.PALETTE or array.bits in (1, 2, 4),
        measured=is_measured,
    )


def _read_cube(stream: BinaryIO, array: TiffArray, settings: ReadSettings) -> Raw:
    series, cube = array.series, array.cube
    check_shape(cube.shape, cube.axes, settings.max_pixels)
    _check_segment_size(array.keyframe, settings)
    for page in (*series.pages, series.page(series.count - 1)):
        stored.check_length(page)
    if not array.is_plain:
        return read_converted_cube(stream, array, settings.max_pixels)
    science = {**array.metadata.science, **read_storage(array.first)}
    metadata = replace(
        read_tags(stream, array.first), nodata=array.metadata.nodata, science=science
    )
    return Raw(_stretched(stored.read_series(stream, series), array), metadata, axes=cube.axes)


def _read_frame(stream: BinaryIO, array: TiffArray, pick: CubeFrame, settings: ReadSettings) -> Raw:
    keyframe, series = array.keyframe, array.series
    if pick.cube.planes_shape[:2] != (keyframe.imagelength, keyframe.imagewidth):
        # The description gives the array other rows and columns than its pages have.
        full_array = _read_cube(stream, array, settings)
        return Raw(full_array.pixels[pick.key].copy(), one_frame(full_array.metadata, pick))
    check_shape((keyframe.imagelength, keyframe.imagewidth), None, settings.max_pixels)
    _check_segment_size(keyframe, settings)
    index, depth, sample = _locate(keyframe, pick)
    stored.check_length(series.page(index))
    page = series.page(index).aspage()
    if not array.is_plain:
        return read_converted(stream, page, array)
    pixels = _stretched(stored.read_plane(series.page(index), depth, sample), array)
    metadata = read_tags(stream, page)
    if array.is_measured:
        science = {**array.metadata.science, **read_storage(page)}
        metadata = replace(metadata, nodata=array.metadata.nodata, science=science)
    if math.prod(pick.cube.shape) > math.prod(pick.shape):
        metadata = one_frame(metadata, pick)
    if array.is_inverted:
        pixels[..., 0] = array.white - pixels[..., 0]
    raw = Raw(pixels if pixels.shape[2] > 1 else pixels[..., 0], metadata, array.orientation)
    if keyframe.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,) and pixels.shape[2] > 1:
        unpremultiplied(pixels, array.white)
        return raw.with_conversion("its premultiplied alpha was divided out")
    return raw


def _stretched(pixels: Pixels, array: TiffArray) -> Pixels:
    """Widen grey of 1, 2 or 4 bits to the range 0 to 255, in place."""
    if array.stretch > 1:
        for key in blocks(pixels.shape):
            pixels[key] *= array.stretch
    return pixels


def _check_segment_size(keyframe: TiffPage, settings: ReadSettings) -> None:
    """Refuse a strip or tile that claims a huge size.

    The limit is looser than a page's, since a segment holds all of a pixel's samples and may reach
    past the page's edge.
    """
    limit = max(4 * settings.max_pixels, 1 << 24) if settings.max_pixels else None
    check_shape((*keyframe.chunks, 1), "YX".ljust(len(keyframe.chunks) + 1, "Q"), limit)


def _locate(keyframe: TiffPage, pick: CubeFrame) -> tuple[int, int, int | None]:
    """A frame's page number, its depth in that page, and its sample (None for all samples)."""
    if pick.colour:
        return *divmod(pick.frame, keyframe.imagedepth), None
    index, plane = divmod(pick.frame, keyframe.imagedepth * keyframe.samplesperpixel)
    if keyframe.shaped[0] > 1:  # each sample has a plane of its own
        sample, depth = divmod(plane, keyframe.imagedepth)
    else:
        depth, sample = divmod(plane, keyframe.samplesperpixel)
    return index, depth, sample
