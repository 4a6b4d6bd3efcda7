"""Reading and writing AVIF files.

Pillow would cut 10-bit and 12-bit files to 8 bits, so imagecodecs decodes those.
"""

import math
import re
import struct
from dataclasses import replace

import numpy as np
from PIL import Image

from pcacompress.formats.heif.container import (
    coded_size,
    colour_space,
    with_colour_space,
    with_other_contents,
)
from pcacompress.formats.heif.items import read_items
from pcacompress.formats.output_quality import QualityTarget, coded_to_fit
from pcacompress.formats.pillow import (
    PREMULTIPLIED,
    from_pillow,
    select_frame,
    widened,
    with_image_metadata,
    with_rgb_profile,
    write_pillow,
)
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.samples.limits import check_pixel_limit
from pcacompress.settings.options import ReadSettings


def read_avif(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.AvifImagePlugin import AvifImageFile

    image = select_frame(AvifImageFile(file.stream), settings)
    data = file.content()
    # The av1C boxes give the bit depth. They are usually before the coded pixels, which are in
    # mdat and could match by chance.
    head = data.partition(b"mdat")[0] if data.find(b"av1C") < data.find(b"mdat") else data
    # In a box's third byte, 0x40 means more than 8 bits, and 0x20 then means 12 and not 10.
    is_deep = any(flags[0] & 0x40 for flags in re.findall(rb"av1C\x81.(.)", head, re.DOTALL))
    # Pillow's decoder fails on a picture of over half its own limit.
    if is_deep or 2 * image.width * image.height > (Image.MAX_IMAGE_PIXELS or math.inf):
        import imagecodecs

        # Asked for one frame of a deep animation, imagecodecs writes past the end of its buffer.
        count = getattr(image, "n_frames", 1)
        check_pixel_limit(image.width, image.height * count, settings.max_pixels)
        pixels = imagecodecs.avif_decode(data)
        pixels = pixels[image.tell()].copy() if count > 1 else pixels
        is_12_bit = re.search(rb"av1C\x81.[\x60-\x7f\xe0-\xff]", head, re.DOTALL)
        raw = with_image_metadata(image, pixels)
        if pixels.dtype != np.uint8:
            raw = widened(raw, 4095 if is_12_bit else 1023)
    else:
        raw = from_pillow(image)
    items = read_items(data)
    if crop := items.property(items.primary, b"clap"):
        raw = replace(raw, pixels=_cropped(raw.pixels, data[crop.body : crop.end]))
    if any(b"prem" in item.references for item in items.by_number.values()):
        raw = raw.with_conversion(PREMULTIPLIED)
    raw = with_other_contents(raw, items, data, settings.frame is None)
    # The colour box gives the primaries and then the transfer curve, in two bytes each.
    space = re.search(rb"colrnclx\0(.)\0(.)", head, re.DOTALL)
    return with_colour_space(raw, space[1][0], space[2][0]) if space else raw


def _cropped(pixels: Pixels, crop: bytes) -> Pixels:
    """Apply the crop box (clap), which gives a size and the offset of its centre as fractions."""
    fractions = struct.iter_unpack(">iI", crop[:32])
    width, height, across, down = (numerator / denominator for numerator, denominator in fractions)
    spans = []
    for full_size, size, shift in (pixels.shape[0], height, down), (pixels.shape[1], width, across):
        start = math.floor((full_size - size) / 2 + shift)
        spans.append(slice(max(start, 0), max(start + round(size), 0)))
    return pixels[tuple(spans)]


def write_avif(picture: Picture, target: QualityTarget) -> bytes:
    def coded(picture: Picture, quality: int) -> bytes:
        options = {"quality": quality, "subsampling": target.subsampling, "speed": 8}
        return write_pillow("AVIF", picture, **options)

    data = coded_to_fit(with_rgb_profile(picture), target, coded, coded_size)
    if not (space := colour_space(picture.metadata)):
        return data
    # Pillow always writes sRGB into the colour box, so patch it. The samples do not depend on it.
    at = data.index(b"colrnclx") + 8
    return data[:at] + struct.pack(">2H", *space) + data[at + 4 :]
