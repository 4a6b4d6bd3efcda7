"""Reading JPEG 2000. Pillow would cut deep colour to 8 bits."""

from dataclasses import replace

from PIL.ImageFile import ImageFile

from pcacompress.formats.boxes import JPEG2000_BLOCKS, boxes, find_box
from pcacompress.formats.pillow import (
    cut_to_8_bits,
    describe,
    from_pillow,
    select,
    widened,
)
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.settings.options import ReadSettings


def read_jpeg2000(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    image = select(Jpeg2KImageFile(file.stream), settings)
    data = file.content()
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
