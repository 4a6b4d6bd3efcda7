"""Reading and writing as an archive would, without a codec between."""

import io
import json
from dataclasses import replace

import numpy as np
import tifffile

from pcacompress import ImageError, ReadSettings
from pcacompress.formats.frames import CubeFrame
from pcacompress.formats.metadata.scientific_headers import one_frame
from pcacompress.formats.read import read_picture
from pcacompress.formats.write import (
    PictureInfo,
    cannot_hold,
    default_suffix,
    named_format,
    new_files,
)
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.system.files import as_bytes


def tiff(pixels, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def stored(source, **settings):
    """The picture, with its science as it comes out of an archive."""
    picture = read_picture(source, ReadSettings(**settings))
    science = json.loads(json.dumps(picture.metadata.science))
    return replace(picture, metadata=replace(picture.metadata, science=science))


def facts(picture):
    return picture.layout, picture.alpha is not None, picture.metadata


def saved_as(picture, suffix=None):
    """The bytes of the file, by default in the picture's default format."""
    outline = PictureInfo(*facts(picture))
    row = named_format(suffix or default_suffix(outline))
    if cause := cannot_hold(row, outline):
        raise ImageError(f"{row.name} cannot hold {cause}")
    return as_bytes(new_files(row, picture)[MAIN_FILE])


def band(picture, index):
    """One band, as decoding a single frame gives it."""
    metadata = one_frame(picture.metadata, CubeFrame(picture.layout.cube, index))
    return replace(read_picture(picture.colour[..., index]), metadata=metadata)
