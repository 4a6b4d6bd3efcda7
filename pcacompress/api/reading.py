"""Read a picture from either an ordinary file or an archive, for the measuring commands."""

import io
import os
from dataclasses import replace
from typing import cast

from PIL import Image

from pcacompress.api.decoding import decode_picture
from pcacompress.formats.arrays import is_array
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.picture import Picture
from pcacompress.picture.physical import surveyed
from pcacompress.settings.formats import ZIP
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import Source, open_source, status_of


def read_or_decode(source: ImageSource, reading: ReadSettings | None = None) -> Picture:
    """Like `read_picture`, but an archive is decoded. Its `source_format` is then "archive"."""
    reading = reading or ReadSettings()
    if is_array(source) or isinstance(source, Image.Image):
        return read_picture(source, reading)
    file = cast(Source, source)
    if isinstance(file, str | os.PathLike) and os.path.isdir(file):  # noqa: PTH112
        return read_picture(file, reading)
    if not (isinstance(file, str | os.PathLike) and status_of(file)):
        with open_source(file) as stream:
            file = stream.read()  # a pipe can be read only once
    with open_source(file) as stream:
        is_archive, size = stream.read(len(ZIP[0])) in ZIP, stream.seek(0, io.SEEK_END)
    if not is_archive:
        return read_picture(file, reading)
    decoded = decode_picture(
        file, frame=reading.frame, array=reading.array, max_pixels=reading.max_pixels
    )
    return replace(surveyed(decoded), source_size=size, source_format="archive")
