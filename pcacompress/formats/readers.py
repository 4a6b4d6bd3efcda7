"""The readers that need no file of their own, and the steps that all readers share.

Pillow reads the headers. It opens deep PNM, AVIF and JPEG 2000 as 8 bits, so those pixels go to
imagecodecs. Its plugins are called directly, since `Image.open` applies Pillow's pixel limit.
"""

import io
import logging
import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from pcacompress.errors import ImageError
from pcacompress.formats.boxes import JPEG2000_BLOCKS, boxes, find_box
from pcacompress.formats.frames import pick_frame
from pcacompress.formats.metadata.clip import find_clip
from pcacompress.formats.pillow import describe, from_pillow
from pcacompress.formats.raw import Raw, unpremultiplied
from pcacompress.samples.layout import Pixels, check_pixel_limit
from pcacompress.settings.options import ReadSettings

# H.273 code points that mean sRGB, or nothing at all.
_PLAIN_PRIMARIES = {0, 1, 2}
_PLAIN_TRANSFERS = {0, 1, 2, 6, 13}

# libpng warns about every valid interlaced file, which would reach a caller's standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_pnm(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.PpmImagePlugin import PpmImageFile

    image = select(PpmImageFile(stream), settings)
    if image.mode in ("1", "F"):
        return from_pillow(image)
    start = image.tile[0].offset
    stream.seek(0)
    magic, *_, last = re.sub(rb"#[^\r\n]*", b"", stream.read(start)).split()
    if int(last) < 256:
        return replace(from_pillow(image), indexed=int(last) < 16)
    shape = image.height, image.width, len(image.getbands())
    count = shape[0] * shape[1] * shape[2]
    if magic in (b"P5", b"P6"):
        values = np.frombuffer(stream.read(2 * count), ">u2", count)
    else:
        values = np.fromstring(re.sub(rb"#[^\r\n]*", b"", stream.read()), np.uint16, sep=" ")
    return widened(Raw(values[:count].reshape(shape)), int(last))


def read_jpeg2000(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    image = select(Jpeg2KImageFile(stream), settings)
    data = content(stream)
    start = data.index(b"\xff\x4f\xff\x51")
    signed, bits = divmod(data[start + 42] + 1, 128)  # from SIZ
    raw = _jpeg2000_pixels(image, data, bool(signed), bits)
    colour = find_box(data, b"jp2h", b"colr")
    if colour and data[colour.body] in (2, 3):  # a profile, and not the number of a colour space
        raw = raw.having(icc=data[colour.body + 3 : colour.end])
    for box in boxes(data) if start else ():
        kind, body = data[box.body : box.body + 16], slice(box.body + 16, box.end)
        if box.kind == b"uuid" and kind in JPEG2000_BLOCKS:
            raw = raw.having(**{JPEG2000_BLOCKS[kind]: data[body].removeprefix(b"Exif\0\0")})
        elif box.kind in (b"uuid", b"xml ", b"asoc"):
            raw = raw.lacking({"other programs' boxes"})
    return replace(raw, lossy=_is_irreversible(data, start), indexed=raw.indexed or bits < 8)


def _is_irreversible(data: bytes, start: int) -> bool:
    """Whether the codestream at `start` uses the 9/7 wavelet, by its COD segment."""
    at = start + 2
    while data[at] == 0xFF and data[at + 1] != 0x52:
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return data[at + 13] == 0


def _jpeg2000_pixels(image: ImageFile, data: bytes, signed: bool, bits: int) -> Raw:
    if bits <= 8 and not signed:
        return from_pillow(image)
    if image.mode == "CMYK":
        return cut_to_8_bits(from_pillow(image), bits)
    import imagecodecs

    raw = describe(image, imagecodecs.jpeg2k_decode(data))
    return raw if signed or bits > 16 else widened(raw, 2**bits - 1)


def read_avif(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.AvifImagePlugin import AvifImageFile

    image = select(AvifImageFile(stream), settings)
    data = content(stream)
    head = data.partition(b"mdat")[0] if data.find(b"av1C") < data.find(b"mdat") else data
    if any(flags[0] & 0x40 for flags in re.findall(rb"av1C\x81.(.)", head, re.DOTALL)):
        import imagecodecs

        # Asked for one frame of a deep animation, imagecodecs writes past the end of its buffer.
        count = getattr(image, "n_frames", 1)
        check_pixel_limit(image.width, image.height * count, settings.max_pixels)
        pixels = imagecodecs.avif_decode(data)
        pixels = pixels[image.tell()].copy() if count > 1 else pixels
        twelve = re.search(rb"av1C\x81.[\x60-\x7f\xe0-\xff]", head, re.DOTALL)
        raw = describe(image, pixels)
        raw = raw if pixels.dtype == np.uint8 else widened(raw, 4095 if twelve else 1023)
    else:
        raw = from_pillow(image)
    raw = _with_extras(raw, data)
    space = re.search(rb"colrnclx\0(.)\0(.)", head, re.DOTALL)
    return _with_colour_space(raw, space[1][0], space[2][0]) if space else raw


def read_heic(stream: BinaryIO, settings: ReadSettings) -> Raw:
    try:
        import pillow_heif
    except ImportError:
        raise missing_extra("HEIC", "pillow-heif") from None
    data = content(stream)
    frames = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=True)
    frame = frames[pick_frame(len(frames), settings.frame)]
    check_pixel_limit(*frame.size, settings.max_pixels)
    holder = Image.Image()
    holder.info.update(frame.info.items())
    # libheif has turned it.
    raw = replace(describe(holder, np.array(frame)), orientation=1, lossy=True)
    if raw.pixels.dtype != np.uint8:
        bits = holder.info["bit_depth"]
        raw = widened(replace(raw, pixels=raw.pixels >> (16 - bits)), 2**bits - 1)
    if frame.premultiplied_alpha:
        raw = replace(raw, pixels=unpremultiplied(raw.pixels, np.iinfo(raw.pixels.dtype).max))
    raw = _with_extras(_with_apple_map(raw, frame), data)
    space = holder.info.get("nclx_profile", {"color_primaries": 0, "transfer_characteristics": 0})
    return _with_colour_space(raw, space["color_primaries"], space["transfer_characteristics"])


def _with_apple_map(raw: Raw, frame: Any) -> Raw:
    from pcacompress.formats.jpeg.gain_map import APPLE_KIND, from_apple

    others = dict(frame.info.get("aux", {}))
    if maps := others.pop(APPLE_KIND, None):
        try:
            raw = raw.having(gain_map=from_apple(np.asarray(frame.get_aux_image(maps[0]))))
        except (NotImplementedError, ValueError, RuntimeError, EOFError):  # deep, or damaged
            raw = raw.lacking({"its HDR gain map"})
    has_more = others or frame.info.get("depth_images")
    return raw.lacking({"a depth map or a matte"} if has_more else set())


def _with_extras(raw: Raw, data: bytes) -> Raw:
    """A HEIC's or an AVIF's motion clip. No library of ours gives their ISO gain map."""
    if box := find_box(data, b"mpvd"):
        raw = raw.having(clip=find_clip(data, box.body, raw.metadata.xmp)[0])
    has_map = b"tmap" in data[: int.from_bytes(data[:4])] and not raw.metadata.gain_map
    return raw.lacking({"its HDR gain map"} if has_map else set())


def read_webp(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.WebPImagePlugin import WebPImageFile

    raw = from_pillow(select(WebPImageFile(stream), settings))
    return replace(raw, lossy=is_lossy_webp(stream))


def is_lossy_webp(stream: BinaryIO | None) -> bool:
    """By its first frame's chunk. Once Pillow has let go of the file, it is taken to be lossy."""
    if stream is None or stream.closed:
        return True
    stream.seek(12)
    while len(head := stream.read(8)) == 8 and head[:4] not in (b"VP8 ", b"VP8L"):
        length = int.from_bytes(head[4:], "little")
        stream.seek(16 if head[:4] == b"ANMF" else length + length % 2, io.SEEK_CUR)
    return head[:4] != b"VP8L"


def read_gif(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.GifImagePlugin import GifImageFile

    return from_pillow(select(GifImageFile(stream), settings))


def missing_extra(kind: str, package: str) -> ImageError:
    """The error for a format whose extra, which has its name, is not installed."""
    return ImageError(
        f'reading {kind} needs an extra: run pip install ".[{kind.lower()}]" in the pcacompress '
        f"folder, or pip install {package}"
    )


def cut_to_8_bits(raw: Raw, bits: int) -> Raw:
    """Own up to the one loss of depth: deep CMYK and Lab become RGB through Pillow."""
    return replace(raw, notes=(*raw.notes, f"its {bits} bits were cut to 8 on the way to RGB"))


def select(image: ImageFile, settings: ReadSettings) -> ImageFile:
    """Check the header against the settings, and move to the frame that they ask for."""
    check_pixel_limit(*image.size, settings.max_pixels)
    image.seek(pick_frame(getattr(image, "n_frames", 1), settings.frame))
    check_pixel_limit(*image.size, settings.max_pixels)  # a GIF may grow as it plays
    return image


def content(stream: BinaryIO) -> bytes:
    stream.seek(0)
    return stream.read()


def widened(raw: Raw, white: int) -> Raw:
    """Stretch 0..white over 16 bits, without which it would look almost black."""
    if white == 65535:
        return raw
    table: Pixels = np.rint(np.minimum(np.arange(65536) / white, 1) * 65535).astype(np.uint16)
    note = f"its levels 0 to {white} were scaled to 16 bits, 0 to 65535"
    return replace(raw, pixels=table[raw.pixels], notes=(*raw.notes, note))


def _with_colour_space(raw: Raw, primaries: int, transfer: int) -> Raw:
    """Carry a wide-gamut or HDR colour space that is given by H.273 numbers, not by a profile."""
    if raw.metadata.icc or (primaries in _PLAIN_PRIMARIES and transfer in _PLAIN_TRANSFERS):
        return raw
    return raw.having(png_colour={"cICP": bytes([primaries, transfer, 0, 1])})  # RGB, full range
