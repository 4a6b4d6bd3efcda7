"""Read a NIfTI file's voxels as one array, and make its skeleton."""

import io
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import ImageError
from pcacompress.formats.array_io import blocks, mapped_array
from pcacompress.formats.arrays import check_header
from pcacompress.formats.frames import CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.nifti.header import (
    EXTENSION_FLAG_BYTES,
    LONGEST_HEADER,
    dialect_of,
    narrowed,
    parse_header,
    split_text,
)
from pcacompress.formats.reader_results import Array, Dataset, Raw, Rest
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.source import SourceFile
from pcacompress.picture.carried import ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import check_file_size
from pcacompress.picture.scaling import Scaling
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import MetadataPolicy, ReadSettings
from pcacompress.system import scratch

ARRAY_NAME = "data"
_LABEL_INTENTS = (1002, 1003)  # the intent codes of label images
_CIFTI_EXTENSION = 32  # this extension says what the rows and the columns are, so it is kept
_EXTENSIONS, _TRAILER = "extensions", "bytes after the voxels"  # names for a note
_PIECE_BYTES = 1 << 24


@dataclass(frozen=True)
class _Volume:
    """Where a file holds its voxels, and how."""

    header: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    """A voxel's type, in the file's byte order. A colour is a record of three or four bytes."""
    offset: int

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_colour(self) -> bool:
        return bool(self.dtype.names)

    @property
    def sample_type(self) -> np.dtype[Any]:
        return np.dtype(np.uint8) if self.is_colour else self.dtype

    @property
    def is_labels(self) -> bool:
        return int(self.header["intent_code"]) in _LABEL_INTENTS

    @property
    def array_shape(self) -> tuple[int, ...]:
        return (*self.shape, self.dtype.itemsize) if self.is_colour else self.shape

    @property
    def planes(self) -> list[int]:
        """The first two axes that are longer than 1.

        For a surface or CIFTI, they are not i and j.
        """
        longer_first = sorted(range(len(self.shape)), key=lambda axis: self.shape[axis] == 1)
        return sorted(longer_first[:2])

    @property
    def axes(self) -> str | None:
        if len(self.array_shape) == 2:
            return None
        named = {2: "Z", 3: "T", **dict(zip(self.planes, "YX", strict=True)), len(self.shape): "S"}
        return "".join(named.get(axis, "Q") for axis in range(len(self.array_shape)))


def in_file_order(array: Pixels, is_colour: bool) -> Pixels:
    """A view whose C order is the order in the file, where a voxel's colours lie together."""
    return np.moveaxis(array.T, 0, -1) if is_colour else array.T


def read_nifti(file: SourceFile, settings: ReadSettings) -> Dataset:
    volume = _volume(parse_header(file.stream.read(LONGEST_HEADER)))
    if not file.is_gzipped and file.stream.seek(0, io.SEEK_END) < volume.end:
        raise EOFError("it has fewer voxels than its header says")
    info = ArrayInfo(ARRAY_NAME, volume.array_shape, is_data=not volume.is_labels)
    arrays = [Array(info, partial(_read_array, file.stream, volume))] if volume.shape[1:] else []
    return Dataset(arrays, partial(_rest, file.stream, volume, settings.max_pixels))


def _volume(header: Any) -> _Volume:
    dtype = header.get_data_dtype()
    if not 0 < dtype.itemsize <= (16 if dtype.kind == "c" else 8):
        name = header.get_value_label("datatype")
        raise ImageError(f"its voxels are of the type {name}, which pcacompress does not read")
    # The standard says that a smaller offset means the first byte after the header.
    offset = max(header.get_data_offset(), header.sizeof_hdr + EXTENSION_FLAG_BYTES)
    return _Volume(header, tuple(map(int, header.get_data_shape())), dtype, offset)


def _read_array(stream: BinaryIO, volume: _Volume, settings: ReadSettings) -> Raw:
    pick = check_header(volume.array_shape, volume.axes, settings)
    stream.seek(volume.header.sizeof_hdr)
    keeps_extensions = any(stream.read(1)) and settings.metadata in (None, "all")
    left_out = ("the NIfTI extensions",) if keeps_extensions else ()
    pixels = _read_slice(stream, volume, pick) if pick else _read_all(stream, volume)
    dialect = dialect_of(volume.header, volume.planes)
    science = {"nifti": narrowed(dialect, pick, 1) if pick else dialect}
    metadata = Metadata(science=science, scaling=_scaling(volume))
    axes = None if pick else volume.axes
    return Raw(pixels, metadata, axes=axes, indexed=volume.is_labels, left_out=left_out)


def _read_all(stream: BinaryIO, volume: _Volume) -> Pixels:
    """Read every voxel, laid out in memory so that the planes can be viewed without a copy.

    The file's own layout allows that only if there is at most one other axis. Then it is mapped.
    """
    shape, dtype = volume.array_shape, volume.sample_type
    others = [size for axis, size in enumerate(shape) if axis not in volume.planes]
    if not volume.is_colour and sum(size > 1 for size in others) < 2:
        mapped = mapped_array(stream, volume.offset, shape[::-1], dtype)
        if mapped is not None:
            return mapped.T
    rows, columns = (shape[axis] for axis in volume.planes)
    slices = scratch.large_array((*others, columns, rows), dtype.newbyteorder("="))
    pixels = np.moveaxis(slices, (-1, -2), volume.planes)
    _fill(in_file_order(pixels, volume.is_colour), stream, volume.offset, dtype)
    return pixels


def _read_slice(stream: BinaryIO, volume: _Volume, pick: CubeFrame) -> Pixels:
    first = [pick.position.get(axis, 0) for axis in range(len(volume.shape))]
    skipped = int(np.ravel_multi_index(first, volume.shape, order="F")) * volume.dtype.itemsize
    colours = volume.array_shape[len(volume.shape) :]
    pixels = np.empty((*pick.shape[:2], *colours), volume.sample_type)
    _fill(in_file_order(pixels, volume.is_colour), stream, volume.offset + skipped, pixels.dtype)
    return pixels[..., pick.key[-1]] if colours else pixels


def _fill(array: Pixels, stream: BinaryIO, offset: int, dtype: np.dtype[Any]) -> None:
    stream.seek(offset)
    for key in blocks(array.shape):
        block = array[key]
        if len(data := stream.read(block.nbytes)) < block.nbytes:
            raise EOFError("it has fewer voxels than its header says")
        block[...] = np.frombuffer(data, dtype).reshape(block.shape)


def _scaling(volume: _Volume) -> Scaling | None:
    """The scaling, to float64 as in nibabel's `get_fdata`. The standard never scales colours."""
    slope, intercept = volume.header.get_slope_inter()
    if slope is None or (slope, intercept) == (1, 0) or volume.is_colour:
        return None
    float_bytes = volume.dtype.itemsize // 2 if volume.dtype.kind == "c" else 8
    return Scaling(slope, intercept, np.dtype(f"f{float_bytes}"))


def _rest(
    stream: BinaryIO, volume: _Volume, max_pixels: int | None, keys: KeyFilter, _: MetadataPolicy
) -> Rest:
    # Read the end first. The stream is there already, and gzip would unpack everything to return.
    after = _bytes_from(stream, volume.end, max_pixels)
    stream.seek(0)
    header = stream.read(volume.header.sizeof_hdr)
    extensions = stream.read(volume.offset - len(header))
    cifti = _cifti_extension(extensions, volume.header.endianness)
    private = {_EXTENSIONS: extensions[EXTENSION_FLAG_BYTES:].replace(cifti, b""), _TRAILER: after}
    keys.found.update(name for name, data in private.items() if data.strip(b"\0"))
    data = header + extensions + after
    if keys.policy != "all":
        cleared, _text = split_text(volume.header)
        cleared += _only_extension(cifti, extensions, volume.header.endianness)
        data = cleared.ljust(len(data), b"\0")
    instructions = {"order": volume.header.endianness, "colour": volume.is_colour}
    return Rest(Skeleton(data, ((volume.offset, volume.end - volume.offset),), instructions))


def _bytes_from(stream: BinaryIO, start: int, max_pixels: int | None) -> bytes:
    """Read to the end of the file.

    The size is checked on the way, since gzip can hide any amount.
    """
    check_file_size(stream.seek(start), max_pixels)
    pieces = []
    while piece := stream.read(_PIECE_BYTES):
        check_file_size(stream.tell(), max_pixels)
        pieces.append(piece)
    return b"".join(pieces)


def _cifti_extension(extensions: bytes, order: str) -> bytes:
    """The CIFTI extension, including its size and code; empty if there is none."""
    at = EXTENSION_FLAG_BYTES
    while extensions[0] and at + 8 <= len(extensions):
        size, code = np.frombuffer(extensions, f"{order}u4", 2, at).tolist()
        if code == _CIFTI_EXTENSION:
            return extensions[at : at + size]
        at += max(size, 8)
    return b""


def _only_extension(extension: bytes, extensions: bytes, order: str) -> bytes:
    """What replaces `extensions` if only this one is kept; empty if `extension` is empty.

    Its size is raised to cover the room of them all, so that the voxels need not move.
    """
    if not extension:
        return b""
    size = np.array(len(extensions) - EXTENSION_FLAG_BYTES, f"{order}u4").tobytes()
    return extensions[:EXTENSION_FLAG_BYTES] + size + extension[len(size) :]
