"""GIF files."""

from pcacompress.formats.pillow import (
    from_pillow,
    select,
    write_pillow,
)
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.settings.options import ReadSettings


def read_gif(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.GifImagePlugin import GifImageFile

    return from_pillow(select(GifImageFile(file.stream), settings))


def write_gif(picture: Picture) -> bytes:
    return write_pillow("GIF", picture)
