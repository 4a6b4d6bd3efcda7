"""Parse the header of a NetCDF 3 file: the classic format, or one of its two 64-bit forms.

The NetCDF library does not say where a variable lies in the file, so the header is read here.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pcacompress.formats.hdf5.conventions import Attributes
from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.hdf5.storage import Plain
from pcacompress.formats.hdf5.variables import Listing, Variable

SIGNATURE = b"CDF"
_DIMENSIONS, _VARIABLES, _ATTRIBUTES = 10, 11, 12  # the tags that start the header's lists
# By NetCDF's number for the type.
_TYPES = {
    number: np.dtype(f">{code}")
    for number, code in enumerate(
        ("i1", "S1", "i2", "i4", "f4", "f8", "u1", "u2", "u4", "i8", "u8"), 1
    )
}


@dataclass(frozen=True)
class _Declaration:
    """What the header says about one variable."""

    name: str
    dimensions: list[tuple[str, int]]
    """The name and size of each dimension. The unlimited one has size 0."""
    attributes: Attributes
    dtype: np.dtype[Any]
    offset: int

    @property
    def has_records(self) -> bool:
        """Whether its first dimension is unlimited. Each index along that is one record."""
        return bool(self.dimensions) and self.dimensions[0][1] == 0

    @property
    def nbytes(self) -> int:
        """The size of one record, or of the whole variable if it has no records."""
        fixed_sizes = (size for _, size in self.dimensions if size)  # the unlimited one has size 0
        return math.prod(fixed_sizes) * self.dtype.itemsize


@dataclass(frozen=True)
class _AttributeList:
    """Where the attributes of the file (owner "") or of a variable lie in the header."""

    owner: str
    start: int
    end: int
    items: list[tuple[str, slice]]


class Header:
    """A NetCDF 3 header, parsed from the bytes of the whole file."""

    def __init__(self, file: FileBytes) -> None:
        self._file = file
        self._position = len(SIGNATURE)
        self._lists = list[_AttributeList]()
        version = self._number(1)
        self._count_bytes = 8 if version == 5 else 4
        self._offset_bytes = 4 if version == 1 else 8
        self._records = self._count()
        self._dimensions = [(self._name(), self._count()) for _ in self._items(_DIMENSIONS)]
        self._attributes = self._attribute_list("")
        self._declarations = [self._declaration() for _ in self._items(_VARIABLES)]
        self._data_start = min(
            (variable.offset for variable in self._declarations), default=len(file)
        )
        if self._data_start < self._position:
            raise ValueError("a variable lies inside its header")
        if len({variable.name for variable in self._declarations} - {""}) < len(self._declarations):
            raise ValueError("a variable has no name, or shares its name with another")

    def listing(self) -> Listing:
        in_records = [variable for variable in self._declarations if variable.has_records]
        stride = sum(variable.nbytes + -variable.nbytes % 4 for variable in in_records)
        if len(in_records) == 1:  # The records of a single variable are not padded.
            stride = in_records[0].nbytes
        records = self._records
        if in_records and records == 256**self._count_bytes - 1:  # streamed, so it has no count
            records = max(len(self._file) - in_records[0].offset, 0) // stride
        variables = [self._variable(variable, records, stride) for variable in self._declarations]
        return Listing(variables, {"": self._attributes})

    def without(self, removed: Collection[tuple[str, str]]) -> bytes:
        """The bytes before the first variable, without the (owner, key) attributes in `removed`.

        The header is padded with zeros to its old length, as the format allows, so no variable
        moves.
        """
        parts = list[bytes]()
        position = 0
        for attributes in self._lists:
            kept = [
                self._file[span]
                for key, span in attributes.items
                if (attributes.owner, key) not in removed
            ]
            tag = (_ATTRIBUTES if kept else 0).to_bytes(4, "big")
            parts += [self._file[position : attributes.start].tobytes(), tag]
            parts += [len(kept).to_bytes(self._count_bytes, "big"), *map(bytes, kept)]
            position = attributes.end
        parts.append(self._file[position : self._position].tobytes())
        return b"".join(parts).ljust(min(self._data_start, len(self._file)), b"\0")

    def _variable(self, declared: _Declaration, records: int, stride: int) -> Variable:
        names = tuple(name for name, _ in declared.dimensions)
        shape = tuple(records if size == 0 else size for _, size in declared.dimensions)
        count = records if declared.has_records else 1
        if count and declared.offset + (count - 1) * stride + declared.nbytes > len(self._file):
            raise EOFError(f"{declared.name} runs past its end")
        is_spread = declared.has_records and stride != declared.nbytes
        storage = Plain(declared.offset, stride if is_spread else None)
        dtype = declared.dtype
        read = partial(storage.read, self._file, shape, dtype)
        variable = Variable(declared.name, shape, None, declared.attributes, names)
        if dtype.kind == "S":
            return replace(variable, other_type=dtype, read_other=read)
        return replace(variable, dtype=dtype, storage=storage, read=read)

    def _declaration(self) -> _Declaration:
        name = self._name()
        dimensions = [self._dimensions[self._count()] for _ in range(self._count())]
        if not all(size for _, size in dimensions[1:]):
            raise ValueError("only a variable's first dimension may be unlimited")
        attributes = self._attribute_list(name)
        dtype = self._type()
        self._count()  # skip the size, which is wrong for a large variable
        return _Declaration(name, dimensions, attributes, dtype, self._number(self._offset_bytes))

    def _attribute_list(self, owner: str) -> Attributes:
        first = self._position
        attributes = dict[str, Any]()
        items = []
        for _ in self._items(_ATTRIBUTES):
            start = self._position
            key = self._name()
            dtype = self._type()
            data = self._padded(self._count() * dtype.itemsize)
            if dtype.kind == "S":
                attributes[key] = data.rstrip(b"\0").decode(errors="replace")
            else:
                attributes[key] = np.frombuffer(data, dtype).astype(dtype.newbyteorder("="))
            items.append((key, slice(start, self._position)))
        self._lists.append(_AttributeList(owner, first, self._position, items))
        return attributes

    def _items(self, tag: int) -> range:
        """Read the start of a list, which has this tag unless it is empty, and count its items."""
        actual_tag = self._number(4)
        count = self._count()
        if actual_tag != tag and (actual_tag or count):
            raise ValueError("its header is out of order")
        return range(count)

    def _type(self) -> np.dtype[Any]:
        if (number := self._number(4)) not in _TYPES:
            raise ValueError(f"there is no type {number}")
        return _TYPES[number]

    def _name(self) -> str:
        return self._padded(self._count()).decode(errors="backslashreplace")

    def _count(self) -> int:
        return self._number(self._count_bytes)

    def _number(self, size: int) -> int:
        return int.from_bytes(self._take(size), "big")

    def _padded(self, size: int) -> bytes:
        return self._take(size + -size % 4)[:size]

    def _take(self, size: int) -> bytes:
        start = self._position
        self._position = self._position + size
        if self._position > len(self._file):
            raise EOFError("its header runs past its end")
        return self._file[start : self._position].tobytes()
