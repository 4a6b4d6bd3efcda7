"""NumPy's .npy files. `numpy.load` would allocate whatever a header claims."""

import io
import math
from functools import partial
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from pcacompress.formats.arrays import check_header, check_type, frame_axes
from pcacompress.formats.axes import name_axes
from pcacompress.formats.blocks import block_bytes, blocks, empty_array, file_bytes, mapped_array
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import Contents
from pcacompress.system.quiet import without_warnings


def read_npy(file: SourceFile, settings: ReadSettings) -> Raw:
    """Its array in native byte order, with the axes that `name_axes` gives it."""
    stream = file.stream
    # Version 3 differs from 2 only in the names of a record's fields, and records are refused.
    short = npy.read_magic(stream) == (1, 0)
    with without_warnings():  # about headers from Python 2
        header = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(stream)
    shape, fortran, dtype = header
    check_type(dtype)
    axes, notes = name_axes(shape, settings.band_axis)
    pick = check_header(shape, axes, settings)
    start, count = stream.tell(), math.prod(shape)
    end = start + count * dtype.itemsize
    if (size := stream.seek(0, io.SEEK_END)) < end:
        raise EOFError("its values run past its end")
    left_out = (f"the {size - end:,} bytes after its first array",) if size > end else ()
    if pick:
        stored = (
            file_bytes(stream)[start:end].view(dtype).reshape(shape, order="F" if fortran else "C")
        )
        return Raw(np.array(stored[pick.key]), notes=notes, axes=frame_axes(pick))
    mapped = mapped_array(stream, start, shape[::-1] if fortran else shape, dtype)
    if mapped is not None:
        return Raw(mapped.T if fortran else mapped, notes=notes, axes=axes, left_out=left_out)
    pixels = empty_array(shape, axes, dtype)
    stored = pixels.T if fortran else pixels
    stream.seek(start)
    for key in blocks(stored.shape):
        block = stored[key]
        block[...] = np.frombuffer(stream.read(block.nbytes), dtype).reshape(block.shape)
    return Raw(pixels, notes=notes, axes=axes, left_out=left_out)


def write_npy(picture: Picture) -> Contents:
    """The array that `decode` returns, in C order."""
    return partial(_write, picture.values())


def _write(array: Pixels, stream: BinaryIO) -> None:
    header = {"descr": array.dtype.newbyteorder("<").str, "fortran_order": False}
    npy.write_array_header_1_0(stream, {**header, "shape": array.shape})
    stream.writelines(block_bytes(array, "<"))
