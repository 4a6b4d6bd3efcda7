"""PGM, PPM and their relatives. Pillow would cut deep ones to 8 bits."""

import re
from dataclasses import replace

import numpy as np

from pcacompress.formats.pillow import (
    from_pillow,
    select,
    widened,
)
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.settings.options import ReadSettings


def read_pnm(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.PpmImagePlugin import PpmImageFile

    stream = file.stream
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


def write_pnm(picture: Picture) -> bytes:
    layout = picture.layout
    magic, white = "P5" if layout.channels == 1 else "P6", np.iinfo(layout.dtype).max
    header = f"{magic}\n{layout.width} {layout.height}\n{white}\n".encode()
    return header + picture.colour.astype(layout.dtype.newbyteorder(">"), copy=False).tobytes()
