"""Read an ENVI file as one cube.

Its shape is (bands, lines, samples) whatever the interleave, as in GDAL.
"""

import io
from functools import partial
from typing import BinaryIO

import numpy as np

from pcacompress.errors import ImageError
from pcacompress.formats.array_io import empty_array, mapped_array, read_part, read_samples
from pcacompress.formats.arrays import check_header
from pcacompress.formats.envi.header import STORAGE, Fields, fields_of, filtered_text, miscounted
from pcacompress.formats.envi.storage import Storage, nodata_of
from pcacompress.formats.envi.text import single_value
from pcacompress.formats.envi.write import ARRAY_NAME, restore_instructions
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.scientific_headers import one_frame
from pcacompress.formats.reader_results import Array, Dataset, Raw, Rest
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.source import SourceFile
from pcacompress.picture.carried import ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings


def read_envi(file: SourceFile, settings: ReadSettings) -> Dataset:
    """The file has one array. If it has a single band, its shape is (lines, samples)."""
    fields, *others = map(fields_of, _headers(file).values())
    storage = Storage.of(fields)
    if any(Storage.of(other) != storage for other in others):
        raise ImageError("the two ENVI headers beside it disagree; remove the wrong one")
    needed = storage.offset + storage.data_bytes
    size = file.stream.seek(0, io.SEEK_END)
    if size < needed:
        bands, lines, samples = storage.shape
        raise ImageError(
            f"it has {size:,} bytes, but its ENVI header needs {needed:,}, for {bands:,} bands of "
            f"{samples}x{lines} {storage.dtype.name}; it is cut short, or the header is wrong"
        )
    is_label_image = "classification" in single_value(fields.get("file type", ""))
    info = ArrayInfo(ARRAY_NAME, _shape(storage), is_data=not is_label_image)
    array = Array(info, partial(_read, file.stream, fields, storage, size - needed))
    return Dataset([array], lambda keys, _: _rest(file, storage, keys))


def _headers(file: SourceFile) -> dict[str, bytes]:
    """The file's headers, by their sidecar patterns. a.img may have both a.hdr and a.img.hdr."""
    file_format = file.format
    return {
        pattern: file.sidecars[pattern]
        for pattern in reversed(file_format.headers)
        if file_format.matches(file.sidecars.get(pattern, b""))
    }


def _shape(storage: Storage) -> tuple[int, ...]:
    return storage.shape if storage.shape[0] > 1 else storage.shape[1:]


def _read(
    stream: BinaryIO, fields: Fields, storage: Storage, trailing_bytes: int, settings: ReadSettings
) -> Raw:
    shape = _shape(storage)
    axes = "QYX" if storage.shape[0] > 1 else None
    science = {key: value for key, value in fields.items() if not STORAGE.fullmatch(key)}
    science["interleave"] = storage.interleave
    metadata = Metadata(nodata=nodata_of(fields), science={"envi": science})
    if pick := check_header(shape, axes, settings):
        key = tuple(pick.key[axis] for axis in storage.order)
        pixels = read_part(stream, storage.offset, storage.dtype, storage.stored_shape, key)
        metadata = one_frame(metadata, pick)
        axes = None
    else:
        cube = _read_cube(stream, storage)
        pixels = cube if axes else cube[0]
    notes = [
        f"'{key}' in its ENVI header does not have one item for each band"
        for key in miscounted(fields, storage.shape[0])
    ]
    if trailing_bytes:
        notes.append(f"it is {trailing_bytes:,} bytes longer than its ENVI header says")
    outside = {"before": storage.offset, "after": trailing_bytes}
    left_out = [f"the {size:,} bytes {side} its samples" for side, size in outside.items() if size]
    return Raw(pixels, metadata, notes=tuple(notes), axes=axes, left_out=tuple(left_out))


def _read_cube(stream: BinaryIO, storage: Storage) -> Pixels:
    """All the samples, as (bands, lines, samples)."""
    mapped = mapped_array(stream, storage.offset, storage.stored_shape, storage.dtype)
    if mapped is not None:
        return mapped.transpose(np.argsort(storage.order))
    cube = empty_array(storage.shape, "QYX", storage.dtype)
    read_samples(stream, storage.offset, storage.dtype, cube.transpose(storage.order))
    return cube


def _rest(file: SourceFile, storage: Storage, keys: KeyFilter) -> Rest:
    gap = storage.offset, storage.data_bytes
    headers = {pattern: filtered_text(text, keys) for pattern, text in _headers(file).items()}
    changed = {pattern: text for pattern, text in headers.items() if text != file.sidecars[pattern]}
    return Rest(Skeleton.cut(file.stream, [gap], restore_instructions(storage)), changed)
