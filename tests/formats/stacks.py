"""Reading and writing as an archive would, without a codec between."""

import io
import json
from dataclasses import replace

import numpy as np
import tifffile

from pcacompress import ReadSettings
from pcacompress.formats.read import read_picture
from pcacompress.formats.science import one_band
from pcacompress.formats.write import default_suffix, file_contents, output_format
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
    suffix = suffix or default_suffix(*facts(picture))
    return as_bytes(file_contents(picture, output_format(suffix, *facts(picture))))


def band(picture, index):
    """One band, as decoding a single frame gives it."""
    metadata = one_band(picture.metadata, picture.layout.stack, index)
    return replace(read_picture(picture.colour[..., index]), metadata=metadata)
