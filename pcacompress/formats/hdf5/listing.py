"""List an HDF5 file's groups and datasets with h5py.

Only hard links are followed, and no other file is opened.
"""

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

from pcacompress.formats.array_io import copy_into
from pcacompress.formats.hdf5.chunk_index import DatasetProperties, locate
from pcacompress.formats.hdf5.conventions import Attributes, is_bare_dimension, text
from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.hdf5.filters import KNOWN_FILTERS, Pipeline
from pcacompress.formats.hdf5.storage import Chunked, Key
from pcacompress.formats.hdf5.structure import Cursor, Superblock, check_lengths
from pcacompress.formats.hdf5.variables import Listing, Variable
from pcacompress.samples.layout import DTYPES, Pixels

_LIBRARY_FILTERS = frozenset(range(1, 7)) | {h5z.FILTER_LZF}
"""The filters that h5py can undo without a plugin."""
# An array is mostly empty if it has more samples than this, and this many times the number written.
_SPARSE_SAMPLES, _SPARSE_FACTOR = 1 << 24, 64
_IN_OTHER_FILES = "the data of {} lies in other files, which are not included"


def objects(file: h5py.File) -> Iterator[tuple[bytes, int, Any]]:
    """The path, address and low-level handle of each object. An object is listed only once."""
    addresses = [(b"/", h5o.get_info(file.id).addr)]
    h5o.visit(file.id, lambda path, info: addresses.append((path, info.addr)), info=True)
    return ((path, address, h5o.open(file.id, path)) for path, address in addresses)


def is_elsewhere(dataset: h5d.DatasetID) -> bool:
    """Whether a dataset's samples are in other files.

    Check this before anything else, because even asking for a virtual dataset's shape opens them.
    """
    creation = dataset.get_create_plist()
    return bool(creation.get_layout() == h5d.VIRTUAL or creation.get_external_count())


def list_file(file: h5py.File, data: FileBytes) -> Listing:
    """List the file's variables and groups. `data` is the bytes of the same file."""
    superblock = Superblock.find(data)
    members = [(path_name(path), address, handle) for path, address, handle in objects(file)]
    names = {address: posixpath.basename(name) for name, address, _ in members}
    variables = []
    groups = {}
    reasons = dict[str, list[str]]()  # a note with {} in it, and the names that go there
    for name, address, handle in members:
        header = partial(Cursor, data, superblock, address + superblock.start)
        check_lengths(header())
        attributes = _attributes(handle)
        if not isinstance(handle, h5d.DatasetID):
            groups[name] = attributes
        elif is_elsewhere(handle):
            variables.append(Variable(name, (), None, attributes))
            reasons.setdefault(_IN_OTHER_FILES, []).append(name)
        else:
            dataset = h5py.Dataset(handle)
            variable, reason = _variable(name, dataset, attributes, header(), data)
            variable = variable if variable.read else _with_library_reader(variable, dataset)
            variables.append(replace(variable, dimensions=_dimensions(dataset, names)))
            if reason and len(variable.shape) > 1:
                reasons.setdefault(reason, []).append(name)
    if links := _external_links(file):
        reasons["it has links to other files, which are not included: {}"] = links
    notes = [reason.format(_first_few(affected)) for reason, affected in reasons.items()]
    return Listing(
        _with_numbered_dimensions(variables), groups, notes, {"superblock": superblock.start}
    )


def path_name(path: bytes) -> str:
    return path.decode(errors="backslashreplace").strip("/")


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def _external_links(file: h5py.File) -> list[str]:
    paths = list[str]()

    def record(path: bytes, link: Any) -> None:
        if link.type == h5py.h5l.TYPE_EXTERNAL:
            paths.append(path_name(path))

    file.id.links.visit(record, info=True)
    return paths


def _attributes(handle: Any) -> Attributes:
    manager = h5py.AttributeManager(h5py.HLObject(handle))
    attributes = dict[str, Any]()
    for key in manager:
        name = key if isinstance(key, str) else path_name(key)
        attributes[name] = None
        with suppress(TypeError):  # NumPy has no such type
            dtype = manager.get_id(key).dtype
            if dtype.kind in "iuf" or h5py.check_string_dtype(dtype):
                attributes[name] = _as_attribute(manager[key])
    return attributes


def _as_attribute(value: Any) -> Any:
    """Convert a value to one of the forms that `conventions.Attributes` allows."""
    if isinstance(value, h5py.Empty):
        return "" if value.dtype.kind in "SO" else None
    values = np.ravel(value)
    if values.dtype.kind in "iuf":
        return values.astype(values.dtype.newbyteorder("=")) if values.itemsize <= 8 else None
    encoded = (
        item.encode(errors="surrogateescape") if isinstance(item, str) else item for item in values
    )
    texts = [item.decode(errors="replace") for item in encoded]
    return texts[0] if len(texts) == 1 else texts


def _dimensions(dataset: h5py.Dataset, names: dict[int, str]) -> tuple[str, ...]:
    """Name each axis after its dimension scale, or else its label; empty if none has either.

    A NetCDF coordinate is the scale of its own axis. `names` gives each object's name by its
    address.
    """
    attributes = dataset.attrs
    rank = len(dataset.shape or ())
    axis_names = [""] * rank
    if rank == 1 and _as_attribute(attributes.get("CLASS", "")) == "DIMENSION_SCALE":
        return (names[h5o.get_info(dataset.id).addr],)
    # The names are optional, so malformed attributes are ignored.
    with suppress(TypeError, ValueError, LookupError, OSError, AttributeError):
        for axis, label in enumerate(attributes.get("DIMENSION_LABELS", ())):
            axis_names[axis] = _as_attribute(label)
        for axis, scales in enumerate(attributes.get("DIMENSION_LIST", ())):
            if len(scales):
                axis_names[axis] = names[h5o.get_info(h5r.dereference(scales[0], dataset.id)).addr]
    return tuple(axis_names) if any(axis_names) else ()


def _with_numbered_dimensions(variables: list[Variable]) -> list[Variable]:
    """Name the axes of dimension scales that have several.

    HDF5 cannot attach a scale to a scale, so NetCDF lists such a variable's dimensions by number.
    """
    names = {
        int(number[0]): posixpath.basename(variable.name)
        for variable in variables
        if text(variable.attributes, "CLASS") == "DIMENSION_SCALE"
        if isinstance(number := variable.attributes.get("_Netcdf4Dimid"), np.ndarray)
        and len(number)
    }

    def named(variable: Variable) -> Variable:
        numbers = variable.attributes.get("_Netcdf4Coordinates")
        if (
            variable.dimensions
            or not isinstance(numbers, np.ndarray)
            or len(numbers) != len(variable.shape)
        ):
            return variable
        return replace(
            variable, dimensions=tuple(names.get(number, "") for number in numbers.tolist())
        )

    return list(map(named, variables))


def _with_library_reader(variable: Variable, dataset: h5py.Dataset) -> Variable:
    """Let h5py read an uncoded variable, unless it needs a plugin or holds references."""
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
    """The samples' type, if they are numbers that NumPy lays out just as the file does."""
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
    """Return the variable, and any note for the user, with {} in place of the variable's name."""
    shape = dataset.shape or ()
    dtype = _number_type(dataset)
    variable = Variable(name, shape, dtype, attributes)
    if dtype is None or dataset.shape is None or is_bare_dimension(attributes):
        return variable, None
    creation = dataset.id.get_create_plist()
    pipeline = _pipeline(dataset)
    numbers = {number for number, _ in pipeline}
    if not (numbers <= KNOWN_FILTERS or numbers <= _LIBRARY_FILTERS):
        unknown = min(numbers - KNOWN_FILTERS)
        return variable, f"HDF5 filter {unknown} is not supported, so {{}} stayed as stored"
    fill = _fill_value(dataset, dtype)
    variable = replace(variable, fill=fill)
    unwritten = fill if creation.get_fill_time() != h5d.FILL_TIME_NEVER else b""
    declared = DatasetProperties(
        shape, dataset.maxshape, unwritten or bytes(dtype.itemsize), pipeline
    )
    storage, checksummed = locate(header, declared)
    if storage is None:
        is_written = dataset.id.get_storage_size()
        return variable, "{} stayed as stored, in an unusual layout" if is_written else None
    ranges = storage.ranges(shape or (1,), dtype)  # a scalar counts as one sample
    if max(offset + size for offset, size in ranges) > len(data):
        raise EOFError(f"{name} runs past its end")
    if isinstance(storage, Chunked) and _is_mostly_empty(storage, shape, dtype):
        return variable, "{} stayed as stored, being mostly empty"
    read = partial(storage.read, data, shape, dtype)
    reason = None
    if not numbers <= KNOWN_FILTERS:
        read = partial(_read_with_h5py, dataset)
        reason = "the chunks of {} will be decoded without the scale-offset or n-bit filter"
    variable = replace(
        variable,
        storage=storage,
        read=read,
        checksummed=checksummed,
        is_enum=dataset.id.get_type().get_class() == h5t.ENUM,
    )
    return variable, reason


def _fill_value(dataset: h5py.Dataset, dtype: np.dtype[Any]) -> bytes:
    """The fill value as one stored sample; empty unless the file's author chose one."""
    if dataset.id.get_create_plist().fill_value_defined() != h5d.FILL_VALUE_USER_DEFINED:
        return b""
    return np.array(dataset.fillvalue).astype(dtype).tobytes()


def _is_mostly_empty(storage: Chunked, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    written = len(storage.chunks) * math.prod(storage.shape)
    is_sparse = math.prod(shape) > max(_SPARSE_SAMPLES, _SPARSE_FACTOR * written)
    return is_sparse or storage.is_mostly_padding(shape, dtype)


def _read_with_h5py(dataset: h5py.Dataset, key: Key, out: Pixels) -> None:
    """Read one row of chunks at a time, so that a large array is never in memory twice."""
    if not isinstance(key[0], slice) or not dataset.chunks:
        out[...] = dataset[key]
        return
    first = key[0].start or 0
    for start in range(0, len(out), dataset.chunks[0]):
        stop = min(start + dataset.chunks[0], len(out))
        copy_into(out[start:stop], dataset[first + start : first + stop, *key[1:]])
