"""Reading and writing HEIC files, through pillow-heif."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from pcacompress.formats.frames import pick_frame
from pcacompress.formats.heif.container import (
    coded_size,
    colour_space,
    with_colour_space,
    with_other_contents,
)
from pcacompress.formats.heif.items import read_items
from pcacompress.formats.jpeg.gain_map import APPLE_KIND, from_apple
from pcacompress.formats.output_quality import QualityTarget, coded_to_fit
from pcacompress.formats.pillow import (
    PREMULTIPLIED,
    widened,
    with_image_metadata,
    with_rgb_profile,
)
from pcacompress.formats.reader_results import Raw, unpremultiplied
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.samples.limits import check_pixel_limit
from pcacompress.settings.options import ReadSettings

_BT_601 = 6  # the matrix from RGB to YCbCr that libheif uses unless it is told another


def read_heic(file: SourceFile, settings: ReadSettings) -> Raw:
    import pillow_heif

    data = file.content()
    frames = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=True)
    items = read_items(data)
    has_map = any(item.type == b"tmap" for item in items.by_number.values())
    # A stereo partner or a gain map is part of one photo, and does not count as a frame.
    is_one_photo = settings.frame is None and (items.has_stereo_pair or has_map)
    index = frames.primary_index if is_one_photo else pick_frame(len(frames), settings.frame)
    frame = frames[index]
    check_pixel_limit(*frame.size, settings.max_pixels)
    holder = Image.Image()  # has no pixels, and only passes the metadata on
    holder.info.update(frame.info.items())
    # libheif has already turned the pixels upright.
    raw = replace(with_image_metadata(holder, np.array(frame)), orientation=1, lossy=True)
    if raw.pixels.dtype != np.uint8:
        bits = holder.info["bit_depth"]
        raw = widened(replace(raw, pixels=raw.pixels >> (16 - bits)), 2**bits - 1)
    if frame.premultiplied_alpha:
        raw = replace(raw, pixels=unpremultiplied(raw.pixels, np.iinfo(raw.pixels.dtype).max))
        raw = raw.with_conversion(PREMULTIPLIED)
    raw = with_other_contents(_with_apple_map(raw, frame), items, data, settings.frame is None)
    space = holder.info.get("nclx_profile", {"color_primaries": 0, "transfer_characteristics": 0})
    return with_colour_space(raw, space["color_primaries"], space["transfer_characteristics"])


def _with_apple_map(raw: Raw, frame: Any) -> Raw:
    if maps := frame.info.get("aux", {}).get(APPLE_KIND):
        # A map that is damaged, or has more than 8 bits, is left out.
        with suppress(NotImplementedError, ValueError, RuntimeError, EOFError):
            return raw.with_metadata(gain_map=from_apple(np.asarray(frame.get_aux_image(maps[0]))))
    return raw


def write_heic(picture: Picture, target: QualityTarget) -> bytes:
    import pillow_heif

    def coded(picture: Picture, quality: int) -> bytes:
        stream = io.BytesIO()
        options = picture.metadata.pillow_options()
        if space := colour_space(picture.metadata):
            options |= {"color_primaries": space[0], "transfer_characteristics": space[1]}
            options |= {"matrix_coefficients": _BT_601, "full_range_flag": 1}
        frames = pillow_heif.from_pillow(Image.fromarray(picture.to_array()))
        frames.save(stream, quality=quality, chroma=target.subsampling.replace(":", ""), **options)
        return stream.getvalue()

    return coded_to_fit(with_rgb_profile(picture), target, coded, coded_size)
