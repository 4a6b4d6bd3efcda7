"""The steps that formats share when they read or write through Pillow.

Readers call Pillow's plugins directly, because `Image.open` applies Pillow's own pixel limit.
"""

import io
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from PIL.ImageFile import ImageFile

from pcacompress.formats.frames import pick_frame
from pcacompress.formats.jpeg.segments import APP0, Segment, makers_own
from pcacompress.formats.metadata import iptc, profiles
from pcacompress.formats.metadata.exif import descriptive_block, marks_adobe_rgb
from pcacompress.formats.metadata.private_text import decoded
from pcacompress.formats.palette import indexed_image
from pcacompress.formats.reader_results import Raw
from pcacompress.picture import Picture
from pcacompress.picture.metadata import METADATA_NAMES, Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.samples.limits import check_pixel_limit
from pcacompress.settings.options import ReadSettings
from pcacompress.system.threads import strips

PREMULTIPLIED = "its colour was stored multiplied by its alpha, and was divided by it"
# The modes whose samples need no conversion.
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N"}
_GREY_MODES = {"1", "L", "La"}
_LOSSY_FORMATS = {"JPEG", "MPO", "AVIF", "HEIF"}


def from_pillow(image: Image.Image) -> Raw:
    """Load the image's current frame as grey or RGB, with alpha if it has any transparency."""
    # Grey of 2 or 4 bits shows only in the decoder's arguments, which loading discards.
    few_bits = any(re.search(r"\bL;[24]", str(tile.args)) for tile in getattr(image, "tile", ()))
    raw = _load(image)
    return replace(raw, indexed=True) if few_bits else raw


def _load(image: Image.Image) -> Raw:
    image.load()  # first, since a TIFF turns itself upright here
    if image.mode == "CMYK":
        plain, note = _from_cmyk(image)
        return with_image_metadata(image, _array(plain)).with_conversion(note)
    has_colour_key = image.mode in _GREY_MODES | {"RGB"} and "transparency" in image.info
    if image.mode in _PLAIN_MODES and not has_colour_key:
        return with_image_metadata(image, _array(image))
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    plain = image.convert(f"{mode}A" if image.has_transparency_data else mode)
    raw = with_image_metadata(image, _array(plain))
    if image.mode in ("La", "RGBa"):
        return raw.with_conversion(PREMULTIPLIED)
    is_other_space = image.mode in ("YCbCr", "LAB", "HSV")
    return raw.with_conversion(f"{image.mode} was converted to RGB") if is_other_space else raw


def with_image_metadata(image: Image.Image, pixels: Pixels) -> Raw:
    """A `Raw` of these pixels, with the orientation and the metadata of a Pillow image."""
    info = image.info
    exif = info.get("exif")
    orientation = 1
    dpi = info.get("dpi")
    icc = info.get("icc_profile") or None
    with suppress(Exception):  # damaged EXIF is no reason to refuse a picture
        # The PNG plugin's own `getexif` would decode the pixels, to look for EXIF after them.
        tags = Image.Image.getexif(image)
        orientation = int(tags.get(Base.Orientation, 1))
        exif = exif or descriptive_block(tags)
        has_unit = info.get("jfif_unit") in (1, 2) or Base.XResolution in tags
        if image.format in ("JPEG", "MPO", "TIFF") and not has_unit:
            dpi = None  # Pillow has made one up
        if not icc and pixels.shape[2:] in ((3,), (4,)) and marks_adobe_rgb(tags):
            icc = profiles.adobe_rgb()
    xmp = info.get("xmp")
    metadata = Metadata(
        icc=icc,
        exif=exif.removeprefix(b"Exif\0\0") if isinstance(exif, bytes) else None,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        dpi=(float(dpi[0]), float(dpi[1])) if dpi else None,
        png_colour=_png_colour(image),
        iptc=info.get("photoshop", {}).get(iptc.PHOTOSHOP_RESOURCE),
        text=_text(image),
    )
    lossy = image.format in _LOSSY_FORMATS or info.get("compression") in ("jpeg", "tiff_jpeg")
    indexed = image.mode in ("1", "P", "PA") or image.format == "GIF"
    raw = Raw(pixels, metadata, orientation, lossy=lossy, indexed=indexed)
    other_resources = info.get("photoshop", {}).keys() - iptc.PLAIN_RESOURCES
    return raw.with_left_out({iptc.PHOTOSHOP_OTHERS} if other_resources else set())


def with_other_parts(raw: Raw, image: Image.Image) -> Raw:
    """Record as left out the other pictures and the JPEG segments that Pillow saw in the file.

    This is for an image that the caller opened, whose file we cannot read ourselves.
    """
    listed = (pair for pair in getattr(image, "applist", ()) if pair[0].startswith("APP"))
    parts = (Segment(APP0 + int(name.removeprefix("APP")), body, 0) for name, body in listed)
    has_pictures = image.format == "MPO" or image.info.get("depth_images") or image.info.get("aux")
    raw = raw.with_left_out({"its other pictures"} if has_pictures else set())
    return raw.with_left_out({METADATA_NAMES["jpeg_segments"]} if makers_own(parts) else set())


def _text(image: Image.Image) -> dict[str, str]:
    """A PNG's text without its embedded XMP and profiles, or another format's comment."""
    if image.format == "PNG":
        texts = {str(key): str(text) for key, text in image.info.items() if isinstance(text, str)}
        return {
            key: text for key, text in texts.items() if not key.startswith(("XML:", "Raw prof"))
        }
    comments = [body for name, body in getattr(image, "applist", ()) if name == "COM"]
    comment = b"".join(comments) or image.info.get("comment")
    comment = decoded(comment) if isinstance(comment, bytes) else comment
    return {"Comment": comment.rstrip("\0")} if comment else {}


def _png_colour(image: Image.Image) -> dict[str, bytes]:
    """Rebuild the bodies of PNG's colour chunks from the values that Pillow parsed."""

    def fixed_point(*values: float) -> bytes:
        return b"".join(round(value * 100_000).to_bytes(4) for value in values)

    chunks = {}
    if "gamma" in image.info:
        chunks["gAMA"] = fixed_point(image.info["gamma"])
    if "chromaticity" in image.info:
        chunks["cHRM"] = fixed_point(*image.info["chromaticity"])
    if "srgb" in image.info:
        chunks["sRGB"] = bytes([image.info["srgb"]])
    return chunks


def _from_cmyk(image: Image.Image) -> tuple[Image.Image, str]:
    """The image in RGB, and a note on how it was converted."""
    from PIL import ImageCms

    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            if rgb := ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB"):
                return rgb, "CMYK was converted to sRGB through its profile"
    return image.convert(
        "RGB"
    ), "CMYK was converted to RGB without a profile, so colours may be off"


def _array(image: Image.Image) -> Pixels:
    """Like `numpy.asarray(image)`, but in strips, which is quicker and needs no second copy."""
    corner = np.asarray(image.crop((0, 0, 1, 1)))
    pixels = np.empty((image.height, image.width, *corner.shape[2:]), corner.dtype)
    for rows in strips(image.height, image.width, 1 << 14):
        strip = image.crop((0, rows.start, image.width, rows.stop)).tobytes()
        pixels[rows].reshape(-1)[:] = np.frombuffer(strip, pixels.dtype)
    return pixels


def select_frame(image: ImageFile, settings: ReadSettings) -> ImageFile:
    """Check the image's size against the limit, and move to the frame that the settings pick."""
    check_pixel_limit(*image.size, settings.max_pixels)
    image.seek(pick_frame(getattr(image, "n_frames", 1), settings.frame))
    check_pixel_limit(*image.size, settings.max_pixels)  # a GIF may grow as it plays
    return image


def widened(raw: Raw, white: int) -> Raw:
    """Scale samples from 0..white to 0..65535. As 16-bit values they would look almost black."""
    if white == 65535:
        return raw
    table: Pixels = np.rint(np.minimum(np.arange(65536) / white, 1) * 65535).astype(np.uint16)
    note = f"its levels 0 to {white} were scaled to 16 bits, 0 to 65535"
    return replace(raw, pixels=table[raw.pixels]).with_conversion(note)


def with_rgb_profile(picture: Picture) -> Picture:
    """Turn a grey picture with a grey profile into RGB, for formats that store only RGB.

    Viewers ignore a grey profile on RGB pixels, or refuse the file.
    """
    icc = picture.metadata.icc
    if not icc or not profiles.is_grey(icc) or picture.layout.channels != 1:
        return picture
    return replace(
        picture,
        colour=picture.colour.repeat(3, axis=2),
        layout=replace(picture.layout, channels=3),
        metadata=replace(picture.metadata, icc=profiles.as_rgb(icc)),
    )


def write_pillow(name: str, picture: Picture, **options: Any) -> bytes:
    """The picture as a file in the format that Pillow knows by this name."""
    options |= picture.metadata.pillow_options()
    stream = io.BytesIO()
    indexed = indexed_image(picture) if name in ("GIF", "BMP") else None
    (indexed or Image.fromarray(picture.to_array())).save(stream, name, **options)
    return stream.getvalue()
