"""NIfTI-1 and NIfTI-2 files, whose headers nibabel reads.

The array has nibabel's shape and index order, (i, j, k, t, ...). The file holds it with the first
index running fastest, so the planes that are coded, (i, j), are the slices.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import ImageError, damaged
from pcacompress.formats.arrays import check_header
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.raw import Array, Dataset, Raw, Rest
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.source import SourceFile
from pcacompress.picture.carried import ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import check_file_size
from pcacompress.picture.scaling import Scaling
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import MetadataPolicy, ReadSettings

TEXT_FIELDS = ("descrip", "aux_file", "db_name")
"""The header's free text, in which scanners and converters may name the patient."""

_ARRAY = "data"
_LABEL_INTENTS = (1002, 1003)
_CIFTI_EXTENSION = 32  # it says what the rows and the columns are
_EXTENSION_FLAG_BYTES = 4
_PIECE_BYTES = 1 << 24


@dataclass(frozen=True)
class _Volume:
    """Where a file holds its voxels, and how."""

    header: Any
    """nibabel's, with every field as the file has it."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    """Of one voxel, in the file's byte order. A colour is a record of three or four bytes."""
    offset: int

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_colour(self) -> bool:
        return bool(self.dtype.names)

    @property
    def is_labels(self) -> bool:
        return int(self.header["intent_code"]) in _LABEL_INTENTS

    @property
    def array_shape(self) -> tuple[int, ...]:
        return (*self.shape, self.dtype.itemsize) if self.is_colour else self.shape

    @property
    def axes(self) -> str | None:
        """The planes span the first two axes that are longer than 1. In a surface or a CIFTI
        file, those are not i and j."""
        if len(self.array_shape) == 2:
            return None
        letters = list("QQZTQQQ"[: len(self.shape)])
        rows, columns = sorted(sorted(range(len(letters)), key=lambda n: self.shape[n] == 1)[:2])
        letters[rows], letters[columns] = "Y", "X"
        return "".join(letters) + ("S" if self.is_colour else "")


def read_nifti(file: SourceFile, settings: ReadSettings) -> Dataset:
    volume = _read_header(file.stream)
    info = ArrayInfo(_ARRAY, volume.array_shape, is_data=not volume.is_labels)
    arrays = [Array(info, partial(_read_array, file, volume))] if len(volume.shape) > 1 else []
    return Dataset(arrays, partial(_rest, file.stream, volume, settings.max_pixels))


def _read_header(stream: BinaryIO) -> _Volume:
    from nibabel.nifti1 import Nifti1Header
    from nibabel.nifti2 import Nifti2Header

    head = stream.read(Nifti2Header.sizeof_hdr)
    kind: Any = Nifti2Header if head.startswith(b"n+2", 4) else Nifti1Header
    header = kind(head[: kind.sizeof_hdr], check=False)  # the check would change fields
    dtype = header.get_data_dtype()
    if not dtype.itemsize or dtype.itemsize > (16 if dtype.kind == "c" else 8):
        name = header.get_value_label("datatype")
        raise ImageError(f"its voxels are of the type {name}, which pcacompress does not read")
    # The standard says that a smaller offset means the first byte after the header.
    offset = max(header.get_data_offset(), header.sizeof_hdr + _EXTENSION_FLAG_BYTES)
    return _Volume(header, tuple(map(int, header.get_data_shape())), dtype, offset)


def _read_array(file: SourceFile, volume: _Volume, settings: ReadSettings) -> Raw:
    axes, shape, offset = volume.axes, volume.shape, volume.offset
    pick = check_header(volume.array_shape, axes, settings)
    if pick:
        first = [pick.position.get(axis, 0) for axis in range(len(shape))]
        offset += int(np.ravel_multi_index(first, shape, order="F")) * volume.dtype.itemsize
        axes, shape = None, pick.shape[:2]
    pixels = _read_voxels(file.stream, offset, shape, volume.dtype)
    if volume.is_colour:
        pixels = pixels[..., None].view(np.uint8)
        pixels = pixels[..., pick.key[-1]] if pick else pixels
    raw = Raw(pixels, Metadata(scaling=_scaling(volume)), axes=axes, indexed=volume.is_labels)
    return raw.lacking({"the affine and the rest of the NIfTI header"})


def _read_voxels(
    stream: BinaryIO, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Pixels:
    """It grows as it is read, since under gzip nothing tells whether the file is that long."""
    size, data = math.prod(shape) * dtype.itemsize, bytearray()
    stream.seek(offset)
    while piece := stream.read(min(size - len(data), _PIECE_BYTES)):
        data += piece
    if len(data) < size:
        raise EOFError("it has fewer voxels than its header says")
    return np.frombuffer(data, dtype).reshape(shape, order="F")


def _scaling(volume: _Volume) -> Scaling | None:
    """In float64, as `get_fdata` has it. The standard says that colours are never scaled."""
    slope, intercept = volume.header.get_slope_inter()
    if slope is None or (slope, intercept) == (1, 0) or volume.is_colour:
        return None
    part = np.finfo(volume.dtype).dtype if volume.dtype.kind == "c" else np.float64
    return Scaling(slope, intercept, np.dtype(part).newbyteorder("="))


def _rest(
    stream: BinaryIO, volume: _Volume, max_pixels: int | None, keys: KeyFilter, _: MetadataPolicy
) -> Rest:
    stream.seek(volume.end)  # the end comes first, so that gzip need not unpack the voxels again
    after = bytearray()
    while piece := stream.read(_PIECE_BYTES):
        check_file_size(volume.end + len(after) + len(piece), max_pixels)
        after += piece
    check_file_size(volume.end, max_pixels)
    stream.seek(0)
    before = stream.read(volume.offset)
    cleared, names = _without_text(before, volume.header)
    keys.found.update([*names, "the bytes after the voxels"] if any(after) else names)
    data = before + after if keys.policy == "all" else cleared + bytes(len(after))
    plan = {"order": volume.header.endianness, "colour": volume.is_colour}
    return Rest(Skeleton(data, ((volume.offset, volume.end - volume.offset),), plan))


def _without_text(before: bytes, header: Any) -> tuple[bytes, list[str]]:
    """All that precedes the voxels, with zeros for the free text and for the extensions; and the
    names of what went. A CIFTI extension stays."""
    header = header.copy()
    names = [name for name in TEXT_FIELDS if name in header and any(header[name].tobytes())]
    for name in names:
        header[name] = b""
    extensions = before[header.sizeof_hdr :]
    kept = _cifti_extension(extensions, "little" if header.endianness == "<" else "big")
    if any(extensions[_EXTENSION_FLAG_BYTES:].replace(kept, b"", 1)):
        names.append("extensions")
    if kept:  # it takes up the room of the others, so that the voxels stay where they are
        room = np.array(len(extensions) - _EXTENSION_FLAG_BYTES, f"{header.endianness}i4")
        kept = extensions[:_EXTENSION_FLAG_BYTES] + room.tobytes() + kept[room.itemsize :]
    return header.binaryblock + kept.ljust(len(extensions), b"\0"), names


def _cifti_extension(extensions: bytes, order: Any) -> bytes:
    """With its size and its code, or nothing if there is none."""
    at = _EXTENSION_FLAG_BYTES
    while extensions[0] and (size := int.from_bytes(extensions[at : at + 4], order)) >= 8:
        if int.from_bytes(extensions[at + 4 : at + 8], order) == _CIFTI_EXTENSION:
            return extensions[at : at + size]
        at += size
    return b""


def restore_nifti(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    """The plan gives the byte order, and says whether the last axis holds a voxel's colours."""
    order, values = skeleton.plan.get("order"), decoded(_ARRAY).values()
    if order not in ("<", ">") or [length for _, length in skeleton.gaps] != [values.nbytes]:
        raise damaged("its voxels do not fit its NIfTI header")
    in_file_order = np.moveaxis(values.T, 0, -1) if skeleton.plan.get("colour") else values.T
    skeleton.write(stream)
    skeleton.put(stream, skeleton.gaps[0][0], in_file_order, order)
