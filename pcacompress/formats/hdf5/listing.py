"""Listing an HDF5 file with h5py. Only hard links are followed, and no other file is opened."""

import math
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5o, h5r, h5t, h5z

from pcacompress.formats.blocks import copy_into
from pcacompress.formats.hdf5.chunk_index import Declared, locate
from pcacompress.formats.hdf5.conventions import Attributes, is_bare_dimension, text
from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.hdf5.filters import KNOWN_FILTERS, Pipeline
from pcacompress.formats.hdf5.storage import Chunked, Key
from pcacompress.formats.hdf5.structure import Cursor, Superblock, check_lengths
from pcacompress.formats.hdf5.variables import Listing, Variable
from pcacompress.samples.layout import DTYPES, Pixels

_LIBRARY_FILTERS = frozenset(range(1, 7)) | {h5z.FILTER_LZF}
"""h5py has these built in."""
_SPARSE_SAMPLES, _SPARSE_FACTOR = 1 << 24, 64


def objects(file: h5py.File) -> Iterator[tuple[bytes, int, Any]]:
    """The path, the address and the low-level handle of each object, once."""
    found = [(b"/", h5o.get_info(file.id).addr)]
    h5o.visit(file.id, lambda path, info: found.append((path, info.addr)), info=True)
    return ((path, address, h5o.open(file.id, path)) for path, address in found)


def is_elsewhere(dataset: h5d.DatasetID) -> bool:
    """Ask this first: even the shape of a virtual dataset is looked up in other files."""
    creation = dataset.get_create_plist()
    return bool(creation.get_layout() == h5d.VIRTUAL or creation.get_external_count())


def list_file(file: h5py.File, data: FileBytes) -> Listing:
    """`data` is the bytes of the same file."""
    superblock = Superblock.find(data)
    every = [(path_name(path), address, handle) for path, address, handle in objects(file)]
    names = {address: posixpath.basename(name) for name, address, _ in every}
    variables, groups, reasons = [], {}, dict[str, list[str]]()
    for name, address, handle in every:
        header = partial(Cursor, data, superblock, address + superblock.start)
        check_lengths(header())
        attributes = _attributes(handle)
        if not isinstance(handle, h5d.DatasetID):
            groups[name] = attributes
        elif is_elsewhere(handle):
            variables.append(Variable(name, (), None, attributes))
            reasons.setdefault(
                "the data of {} lies in other files, which are not included", []
            ).append(name)
        else:
            dataset = h5py.Dataset(handle)
            variable, reason = _variable(name, dataset, attributes, header(), data)
            variable = variable if variable.read else _uncoded(variable, dataset)
            variables.append(replace(variable, dimensions=_dimensions(dataset, names)))
            if reason and len(variable.shape) > 1:
                reasons.setdefault(reason, []).append(name)
    if links := _external_links(file):
        reasons["it links to other files, which are not included, from {}"] = links
    notes = [reason.format(_some(own)) for reason, own in reasons.items()]
    return Listing(
        _with_numbered_dimensions(variables), groups, notes, {"superblock": superblock.start}
    )


def path_name(path: bytes) -> str:
    return path.decode(errors="backslashreplace").strip("/")


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def _external_links(file: h5py.File) -> list[str]:
    found = list[str]()

    def note(path: bytes, link: Any) -> None:
        if link.type == h5py.h5l.TYPE_EXTERNAL:
            found.append(path_name(path))

    file.id.links.visit(note, info=True)
    return found


def _attributes(handle: Any) -> Attributes:
    manager = h5py.AttributeManager(h5py.HLObject(handle))
    attributes = dict[str, Any]()
    for key in manager:
        name = key if isinstance(key, str) else path_name(key)
        attributes[name] = None
        with suppress(TypeError):  # NumPy has no such type
            dtype = manager.get_id(key).dtype
            if dtype.kind in "iuf" or h5py.check_string_dtype(dtype):
                attributes[name] = _plain(manager[key])
    return attributes


def _plain(value: Any) -> Any:
    """An attribute's value, as `Attributes` holds it."""
    if isinstance(value, h5py.Empty):
        return "" if value.dtype.kind in "SO" else None
    values = np.ravel(value)
    if values.dtype.kind in "iuf":
        return values.astype(values.dtype.newbyteorder("=")) if values.itemsize <= 8 else None
    encoded = (
        one.encode(errors="surrogateescape") if isinstance(one, str) else one for one in values
    )
    texts = [one.decode(errors="replace") for one in encoded]
    return texts[0] if len(texts) == 1 else texts


def _dimensions(dataset: h5py.Dataset, names: dict[int, str]) -> tuple[str, ...]:
    """The name of each axis's dimension scale, or else its label. A NetCDF coordinate is the
    scale of its own axis."""
    attributes, rank = dataset.attrs, len(dataset.shape or ())
    found = [""] * rank
    if rank == 1 and _plain(attributes.get("CLASS", "")) == "DIMENSION_SCALE":
        return (names[h5o.get_info(dataset.id).addr],)
    # The names are optional, so attributes that are not what they should be are passed over.
    with suppress(TypeError, ValueError, LookupError, OSError, AttributeError):
        for axis, label in enumerate(attributes.get("DIMENSION_LABELS", ())):
            found[axis] = _plain(label)
        for axis, scales in enumerate(attributes.get("DIMENSION_LIST", ())):
            if len(scales):
                found[axis] = names[h5o.get_info(h5r.dereference(scales[0], dataset.id)).addr]
    return tuple(found) if any(found) else ()


def _with_numbered_dimensions(variables: list[Variable]) -> list[Variable]:
    """A dimension scale cannot have scales itself, so NetCDF gives its axes by their numbers."""
    names = {
        int(number[0]): posixpath.basename(own.name)
        for own in variables
        if text(own.attributes, "CLASS") == "DIMENSION_SCALE"
        if isinstance(number := own.attributes.get("_Netcdf4Dimid"), np.ndarray) and len(number)
    }

    def named(own: Variable) -> Variable:
        numbers = own.attributes.get("_Netcdf4Coordinates")
        if own.dimensions or not isinstance(numbers, np.ndarray) or len(numbers) != len(own.shape):
            return own
        return replace(own, dimensions=tuple(names.get(number, "") for number in numbers.tolist()))

    return list(map(named, variables))


def _uncoded(variable: Variable, dataset: h5py.Dataset) -> Variable:
    """With the library's reader, unless that would load a plugin or give references."""
    if dataset.shape is None:
        return replace(variable, dtype=None)
    try:
        dtype = dataset.dtype
    except (TypeError, ValueError):
        return variable
    if dataset.id.get_type().detect_class(h5t.REFERENCE) or dtype.subdtype:
        return variable
    is_text = h5py.check_string_dtype(dtype) and dtype != "S1"
    if is_text:
        dtype = np.dtype(object, metadata={"element_type": str})
    if not {number for number, _ in _pipeline(dataset)} <= _LIBRARY_FILTERS:
        return replace(variable, other_type=dtype)

    def read(key: Key, out: Pixels) -> None:
        out[...] = dataset.asstr("utf-8", "replace")[key] if is_text else dataset[key]

    return replace(variable, other_type=dtype, read_other=read)


def _pipeline(dataset: h5py.Dataset) -> Pipeline:
    creation = dataset.id.get_create_plist()
    filters = map(creation.get_filter, range(creation.get_nfilters()))
    return [(number, list(settings)) for number, _, settings, _ in filters]


def _number_type(dataset: h5py.Dataset) -> np.dtype[Any] | None:
    """The type of its samples, if NumPy lays them out just as the file does."""
    stored = dataset.id.get_type()
    if stored.get_class() == h5t.ENUM:
        stored = stored.get_super()
    try:
        dtype = stored.dtype
    except (TypeError, ValueError):
        return None
    is_number = dtype.newbyteorder("=") in DTYPES or dtype.str[1:] in ("c8", "c16")
    if not is_number or stored.get_size() != dtype.itemsize:
        return None
    if stored.get_class() == h5t.INTEGER:  # HDF5 gives even a single byte a byte order
        return dtype if stored.get_precision() == 8 * dtype.itemsize else None
    return dtype if stored == h5t.py_create(dtype) else None


def _variable(
    name: str, dataset: h5py.Dataset, attributes: Attributes, header: Cursor, data: FileBytes
) -> tuple[Variable, str | None]:
    """The variable, and what the user should know of it, with {} for its name."""
    shape, dtype = dataset.shape or (), _number_type(dataset)
    variable = Variable(name, shape, dtype, attributes)
    if dtype is None or dataset.shape is None or is_bare_dimension(attributes):
        return variable, None
    creation, pipeline = dataset.id.get_create_plist(), _pipeline(dataset)
    numbers = {number for number, _ in pipeline}
    if not (numbers <= KNOWN_FILTERS or numbers <= _LIBRARY_FILTERS):
        unknown = min(numbers - KNOWN_FILTERS)
        return variable, f"HDF5 filter {unknown} is not supported, so {{}} stayed as stored"
    fill = _fill_value(dataset, dtype)
    variable = replace(variable, fill=fill)
    unwritten = fill if creation.get_fill_time() != h5d.FILL_TIME_NEVER else b""
    declared = Declared(shape, dataset.maxshape, unwritten or bytes(dtype.itemsize), pipeline)
    storage, checksummed = locate(header, declared)
    if storage is None:
        is_written = dataset.id.get_storage_size()
        return variable, "{} stayed as stored, in an unusual layout" if is_written else None
    if max(map(sum, storage.ranges(shape or (1,), dtype))) > len(data):
        raise EOFError(f"{name} runs past its end")
    if isinstance(storage, Chunked) and _is_mostly_empty(storage, shape, dtype):
        return variable, "{} stayed as stored, being mostly empty"
    read, reason = partial(storage.read, data, shape, dtype), None
    if not numbers <= KNOWN_FILTERS:
        read = partial(_read_with_h5py, dataset)
        reason = "the chunks of {} will be decoded without the scale-offset or n-bit filter"
    has_labels = dataset.id.get_type().get_class() == h5t.ENUM
    return Variable(
        name, shape, dtype, attributes, (), storage, read, checksummed, fill, has_labels
    ), reason


def _fill_value(dataset: h5py.Dataset, dtype: np.dtype[Any]) -> bytes:
    """Empty unless the file's author chose one."""
    if dataset.id.get_create_plist().fill_value_defined() != h5d.FILL_VALUE_USER_DEFINED:
        return b""
    return np.array(dataset.fillvalue).astype(dtype).tobytes()


def _is_mostly_empty(storage: Chunked, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    written = len(storage.chunks) * math.prod(storage.shape)
    is_sparse = math.prod(shape) > max(_SPARSE_SAMPLES, _SPARSE_FACTOR * written)
    return is_sparse or storage.is_mostly_padding(shape, dtype)


def _read_with_h5py(dataset: h5py.Dataset, key: Key, out: Pixels) -> None:
    """A row of chunks at a time, so that a large array is never held twice."""
    if not isinstance(key[0], slice) or not dataset.chunks:
        out[...] = dataset[key]
        return
    first = key[0].start or 0
    for start in range(0, len(out), dataset.chunks[0]):
        stop = min(start + dataset.chunks[0], len(out))
        copy_into(out[start:stop], dataset[first + start : first + stop, *key[1:]])
