"""Reading and writing NumPy's .npy files.

`numpy.load` is not used, because it allocates whatever size a header claims.
"""

import io
import math
from functools import partial
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from pcacompress.formats.array_io import (
    block_bytes,
    empty_array,
    file_bytes,
    mapped_array,
    read_samples,
)
from pcacompress.formats.arrays import check_header, check_type, frame_axes
from pcacompress.formats.axes import name_axes
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import Contents
from pcacompress.system.quiet import without_warnings


def read_npy(file: SourceFile, settings: ReadSettings) -> Raw:
    """Read the array, or one frame of it. A large array is mapped from the file instead."""
    stream = file.stream
    # Version 3 differs from 2 only in the names of a record's fields, and records are refused.
    is_version_1 = npy.read_magic(stream) == (1, 0)
    with without_warnings():  # about headers from Python 2
        header = (npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0)(stream)
    shape, is_fortran_order, dtype = header
    check_type(dtype)
    axes, notes = name_axes(shape, settings.band_axis)
    pick = check_header(shape, axes, settings)
    start = stream.tell()
    count = math.prod(shape)
    end = start + count * dtype.itemsize
    size = stream.seek(0, io.SEEK_END)
    if size < end:
        raise EOFError("its values run past its end")
    left_out = (f"the {size - end:,} bytes after its first array",) if size > end else ()
    if pick:
        stored = (
            file_bytes(stream)[start:end]
            .view(dtype)
            .reshape(shape, order="F" if is_fortran_order else "C")
        )
        return Raw(np.array(stored[pick.key]), notes=notes, axes=frame_axes(pick))
    mapped = mapped_array(stream, start, shape[::-1] if is_fortran_order else shape, dtype)
    if mapped is not None:
        return Raw(
            mapped.T if is_fortran_order else mapped, notes=notes, axes=axes, left_out=left_out
        )
    pixels = empty_array(shape, axes, dtype)
    read_samples(stream, start, dtype, pixels.T if is_fortran_order else pixels)
    return Raw(pixels, notes=notes, axes=axes, left_out=left_out)


def write_npy(picture: Picture) -> Contents:
    """Write the array that `decode` returns, little-endian and in C order."""
    return partial(_write, picture.values())


def _write(array: Pixels, stream: BinaryIO) -> None:
    header = {"descr": array.dtype.newbyteorder("<").str, "fortran_order": False}
    npy.write_array_header_1_0(stream, {**header, "shape": array.shape})
    stream.writelines(block_bytes(array, "<"))
