"""Write a new NIfTI file, or restore one from its skeleton."""

from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import damaged
from pcacompress.formats.array_io import block_bytes, copy_into
from pcacompress.formats.nifti.header import EXTENSION_FLAG_BYTES, header_for
from pcacompress.formats.nifti.read import ARRAY_NAME, in_file_order
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Skeleton
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.system import scratch
from pcacompress.system.files import Contents

_COLOUR_TYPES = {3: "RGB", 4: "RGBA"}
_LONGEST_AXIS = 32767  # in NIfTI-1


def restore_nifti(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    """The restore instructions give the byte order, and whether the last axis is colours."""
    order = skeleton.instructions.get("order")
    values = decoded(ARRAY_NAME).values()
    if order not in ("<", ">") or [length for _, length in skeleton.gaps] != [values.nbytes]:
        raise damaged("its voxels do not fit its NIfTI header")
    skeleton.write(stream)
    voxels = _reordered(values, bool(skeleton.instructions.get("colour")))
    skeleton.put(stream, skeleton.gaps[0][0], voxels, order)


def _reordered(values: Pixels, is_colour: bool) -> Pixels:
    """Copy the array into the file's order. Otherwise, writing each slice would read all of it."""
    view = in_file_order(values, is_colour)
    voxels = scratch.large_array(view.shape, view.dtype)
    copy_into(voxels, view)
    return voxels


def write_nifti(picture: Picture) -> Contents:
    """Write the picture's physical values. The file has an affine only if the source was NIfTI."""
    values = picture.values()
    cube = picture.layout.cube
    values = values.view(np.uint8) if picture.is_boolean else values
    has_colours = cube.axes.endswith("S") if cube else values.ndim == 3
    is_colour = has_colours and values.dtype == np.uint8 and values.shape[-1] in _COLOUR_TYPES
    shape = values.shape[:-1] if is_colour else values.shape
    dialect = picture.metadata.science.get("nifti")
    header = header_for(dialect, shape) if dialect else _plain_header(shape)
    header.set_data_dtype(_COLOUR_TYPES[values.shape[-1]] if is_colour else values.dtype)
    header.set_slope_inter(1, 0)  # the values are physical already
    header.set_data_offset(header.sizeof_hdr + EXTENSION_FLAG_BYTES)
    return partial(_write, header, values, is_colour)


def _plain_header(shape: tuple[int, ...]) -> Any:
    from nibabel.nifti1 import Nifti1Header
    from nibabel.nifti2 import Nifti2Header

    kind: Any = Nifti1Header if max(shape) <= _LONGEST_AXIS else Nifti2Header
    header = kind()
    header.set_data_shape(shape)
    return header


def _write(header: Any, values: Pixels, is_colour: bool, stream: BinaryIO) -> None:
    stream.write(header.binaryblock + bytes(EXTENSION_FLAG_BYTES))
    stream.writelines(block_bytes(_reordered(values, is_colour), header.endianness))
