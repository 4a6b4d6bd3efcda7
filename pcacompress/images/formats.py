"""A reader for each file format. Pillow reads the headers, and the pixels where it is right.

Pillow opens deep PNG, PNM, AVIF and JPEG 2000 as 8 bits without a word, so those go to
imagecodecs. Its plugins are called directly, since `Image.open` applies Pillow's pixel limit.
"""

import io
import logging
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from pcacompress.errors import ImageError
from pcacompress.images.frames import pick_frame
from pcacompress.images.picture import Raw
from pcacompress.images.pillow import describe, from_pillow
from pcacompress.samples.layout import Pixels, check_pixel_limit
from pcacompress.settings.options import ReadSettings

_JPEG_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB}
_LOSSLESS_JPEG_MARKERS = {0xC3, 0xCB}
# H.273 code points that mean sRGB, or nothing at all.
_PLAIN_PRIMARIES = {0, 1, 2}
_PLAIN_TRANSFERS = {0, 1, 2, 6, 13}

# libpng warns about every valid interlaced file, which would reach a caller's standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_jpeg(stream: BinaryIO, settings: ReadSettings) -> Raw:
    """The first picture: a camera's others are previews and depth maps."""
    marker, bits, position = _jpeg_frame(stream)
    raw = _jpeg_pixels(stream, settings, bits, position)
    return replace(raw, lossy=marker not in _LOSSLESS_JPEG_MARKERS)


def _jpeg_pixels(stream: BinaryIO, settings: ReadSettings, bits: int, position: int) -> Raw:
    from PIL.JpegImagePlugin import JpegImageFile

    if bits == 8:
        stream.seek(0)
        return from_pillow(_select(JpegImageFile(stream), settings))
    import imagecodecs

    data = _content(stream)
    if b"\xff\xd9" not in data[position:]:  # libjpeg would fill in the rest with grey
        raise EOFError("it has no end marker")
    as_8_bit = io.BytesIO(data[:position] + b"\x08" + data[position + 1 :])
    image = _select(JpegImageFile(as_8_bit), settings)
    return _widened(describe(image, imagecodecs.jpeg8_decode(data)), 2**bits - 1)


def _jpeg_frame(stream: BinaryIO) -> tuple[int, int, int]:
    """The frame's marker, its bits per sample, and where the file gives those."""
    stream.seek(2)
    while len(segment := stream.read(5)) == 5 and segment[0] == 0xFF != segment[1]:
        if segment[1] in _JPEG_FRAME_MARKERS:
            return segment[1], segment[4], stream.tell() - 1
        stream.seek(int.from_bytes(segment[2:4]) - 3, io.SEEK_CUR)
    return 0xC0, 8, 0  # an untidy file, which Pillow may still make sense of


def read_png(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.PngImagePlugin import PngImageFile

    image = _select(PngImageFile(stream), settings)
    position = stream.tell()
    chunks = dict(_png_chunks(stream, b"IHDR", b"cICP", b"eXIf"))
    stream.seek(position)
    bits = chunks[b"IHDR"][8]
    # Pillow also misreads a transparent grey at fewer than 8 bits.
    if bits == 16 or (image.mode in ("1", "L") and "transparency" in image.info):
        import imagecodecs

        if b"eXIf" in chunks:
            image.info["exif"] = chunks[b"eXIf"]
        data = _content(stream)
        if getattr(image, "is_animated", False):
            raw = describe(image, imagecodecs.apng_decode(data, index=image.tell()))
        else:
            raw = describe(image, imagecodecs.png_decode(data))
    else:
        raw = from_pillow(image)
    return _with_code_points(replace(raw, indexed=raw.indexed or bits < 8), chunks.get(b"cICP"))


def _png_chunks(stream: BinaryIO, *names: bytes) -> Iterator[tuple[bytes, bytes]]:
    stream.seek(8)
    while len(head := stream.read(8)) == 8 and head[4:] != b"IEND":
        length, name = struct.unpack(">I4s", head)
        end = stream.tell() + length + 4
        if name in names:
            yield name, stream.read(length)
        stream.seek(end)


def read_pnm(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.PpmImagePlugin import PpmImageFile

    image = _select(PpmImageFile(stream), settings)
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
    return _widened(Raw(values[:count].reshape(shape)), int(last))


def read_jpeg2000(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    image = _select(Jpeg2KImageFile(stream), settings)
    data = _content(stream)
    start = data.index(b"\xff\x4f\xff\x51")
    signed, bits = divmod(data[start + 42] + 1, 128)  # from SIZ
    raw = _jpeg2000_pixels(image, data, bool(signed), bits)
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
    return raw if signed or bits > 16 else _widened(raw, 2**bits - 1)


def read_avif(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.AvifImagePlugin import AvifImageFile

    image = _select(AvifImageFile(stream), settings)
    data = _content(stream)
    boxes = data.partition(b"mdat")[0] if data.find(b"av1C") < data.find(b"mdat") else data
    if any(flags[0] & 0x40 for flags in re.findall(rb"av1C\x81.(.)", boxes, re.DOTALL)):
        import imagecodecs

        pixels = imagecodecs.avif_decode(data, index=image.tell())
        twelve = re.search(rb"av1C\x81.[\x60-\x7f\xe0-\xff]", boxes, re.DOTALL)
        raw = describe(image, pixels)
        raw = raw if pixels.dtype == np.uint8 else _widened(raw, 4095 if twelve else 1023)
    else:
        raw = from_pillow(image)
    space = re.search(rb"colrnclx\0(.)\0(.)", boxes, re.DOTALL)
    return _with_colour_space(raw, space[1][0], space[2][0]) if space else raw


def read_heic(stream: BinaryIO, settings: ReadSettings) -> Raw:
    try:
        import pillow_heif
    except ImportError:
        raise missing_extra("HEIC", "pillow-heif") from None
    frames = pillow_heif.open_heif(stream, convert_hdr_to_8bit=False, hdr_to_16bit=True)
    frame = frames[pick_frame(len(frames), settings.frame)]
    check_pixel_limit(*frame.size, settings.max_pixels)
    holder = Image.Image()
    holder.info.update(frame.info.items())
    # libheif has turned it.
    raw = replace(describe(holder, np.array(frame)), orientation=1, lossy=True)
    if raw.pixels.dtype != np.uint8:
        bits = holder.info["bit_depth"]
        raw = _widened(replace(raw, pixels=raw.pixels >> (16 - bits)), 2**bits - 1)
    space = holder.info.get("nclx_profile", {"color_primaries": 0, "transfer_characteristics": 0})
    return _with_colour_space(raw, space["color_primaries"], space["transfer_characteristics"])


def read_webp(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.WebPImagePlugin import WebPImageFile

    raw = from_pillow(_select(WebPImageFile(stream), settings))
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

    return from_pillow(_select(GifImageFile(stream), settings))


def read_bmp(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from PIL.BmpImagePlugin import BmpImageFile

    return from_pillow(_select(BmpImageFile(stream), settings))


def missing_extra(kind: str, package: str) -> ImageError:
    """The error for a format whose extra, which has its name, is not installed."""
    return ImageError(
        f'reading {kind} needs an extra: run pip install ".[{kind.lower()}]" in the pcacompress '
        f"folder, or pip install {package}"
    )


def cut_to_8_bits(raw: Raw, bits: int) -> Raw:
    """Own up to the one loss of depth: deep CMYK and Lab become RGB through Pillow."""
    return replace(raw, notes=(*raw.notes, f"its {bits} bits were cut to 8 on the way to RGB"))


def _select(image: ImageFile, settings: ReadSettings) -> ImageFile:
    """Check the header against the settings, and move to the frame that they ask for."""
    check_pixel_limit(*image.size, settings.max_pixels)
    image.seek(pick_frame(getattr(image, "n_frames", 1), settings.frame))
    check_pixel_limit(*image.size, settings.max_pixels)  # a GIF may grow as it plays
    return image


def _content(stream: BinaryIO) -> bytes:
    stream.seek(0)
    return stream.read()


def _widened(raw: Raw, white: int) -> Raw:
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
    return _with_code_points(raw, bytes([primaries, transfer, 0, 1]))  # RGB, full range


def _with_code_points(raw: Raw, cicp: bytes | None) -> Raw:
    if not cicp:
        return raw
    chunks = {**raw.metadata.png_colour, "cICP": cicp}
    return replace(raw, metadata=replace(raw.metadata, png_colour=chunks))
