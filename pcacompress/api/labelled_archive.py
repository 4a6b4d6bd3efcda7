"""Present an archive as groups of labelled variables, for the xarray backend.

A variable has named dimensions and attributes, as in NetCDF. It is decoded only when it is sliced.
"""

import io
from collections.abc import Callable, Container
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from pcacompress.api.lazy_array import LazyArray
from pcacompress.api.stored import stored_file
from pcacompress.archive import Archive, Header, read_archive
from pcacompress.errors import damaged
from pcacompress.formats.hdf5.conventions import intended_type
from pcacompress.formats.hdf5.description import DIALECT, unpack_attributes, unpack_labelled
from pcacompress.formats.hdf5.file_bytes import FileBytes, SkeletonBytes
from pcacompress.formats.hdf5.storage import Shape
from pcacompress.formats.hdf5.variables import Listing, Variable
from pcacompress.formats.hdf5.view import groups_of
from pcacompress.formats.header_labels import header_dimensions, header_labels
from pcacompress.formats.labelled_arrays import Group, LabelledArray
from pcacompress.formats.libraries import guarded, require_extra
from pcacompress.formats.netcdf import classic
from pcacompress.formats.rest_of_file import PLACES_ON_MAP
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.world_file import AUX_XML
from pcacompress.picture.carried import MAIN_FILE, Carried
from pcacompress.picture.packing import unpack_file
from pcacompress.settings.formats import FORMATS
from pcacompress.settings.methods import METHODS, STORED
from pcacompress.system.files import naming, reporting

GUARANTEE_KEY = "pcacompress_guarantee"
"""The attribute that tells xarray's users how exact a variable is."""
_MOST_OPEN = 32
"""How many arrays are kept open. Each holds a file and a cache."""


class LabelledArchive:
    """An archive's groups and variables. It can be pickled, and it opens the archive again if it is
    used after `close`."""

    def __init__(self, source: Path | bytes, max_pixels: int | None) -> None:
        self.source = source
        self._max_pixels = max_pixels
        self._cleanup = ExitStack()
        self.array = lru_cache(_MOST_OPEN)(partial(_open_array, source, max_pixels))

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelledArchive, (self.source, self._max_pixels)

    def close(self) -> None:
        self.array.cache_clear()
        self.__dict__.pop("groups", None)
        self._cleanup.close()

    def read(self, group: str, name: str, key: tuple[Any, ...]) -> Any:
        """Decode part of a variable. `LabelledArray.values` says which keys are allowed."""
        values = self.groups[group].variables[name].values
        return guarded("archive", lambda: values[key], self._max_pixels)

    @cached_property
    def groups(self) -> dict[str, Group]:
        """The groups by their paths. The root group comes first, and its path is ""."""
        source = self.source
        name = "the archive" if isinstance(source, bytes) else source
        with (
            reporting("read", name),
            io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream,
        ):
            with naming(name):
                archive = read_archive(stream, self._max_pixels)
            return guarded("archive", partial(self._groups, archive), self._max_pixels)

    def _groups(self, archive: Archive) -> dict[str, Group]:
        origin = archive.header.metadata.origin
        carried = archive.header.metadata.carried
        is_netcdf_or_hdf5 = origin and DIALECT in FORMATS[origin.format].dialects
        if is_netcdf_or_hdf5 and carried and MAIN_FILE in carried.files:
            return self._groups_from_file(archive, carried)
        groups = []
        for index, name in enumerate([array.name for array in archive.arrays] or [None]):
            is_described = DIALECT in self.array(name, True).metadata.science
            group_of = self._group_from_description if is_described else self._group_from_header
            groups.append(group_of(name, self._header(archive, index)))
        return {"": reduce(Group.joined, groups)}

    def _header(self, archive: Archive, index: int) -> Header:
        return archive.of_array(index, self._max_pixels).header

    def _groups_from_file(self, archive: Archive, carried: Carried) -> dict[str, Group]:
        """The groups of an HDF5 or a NetCDF source. The structure, and any variables that were not
        coded, come from the file's skeleton."""
        if archive.header.method == STORED:
            listing = self._listing(memoryview(stored_file(archive, self._max_pixels)))
            return groups_of(listing, {}, self._max_pixels)
        limit = archive.samples_allowed(self._max_pixels)
        skeleton = Skeleton.from_bytes(unpack_file(carried.files[MAIN_FILE], limit), limit)
        listing = self._listing(SkeletonBytes(skeleton))
        coded = dict[str, _LazyValues]()
        variables = dict(listing.by_name)
        for index, name in enumerate(array.name for array in archive.arrays):
            variable = variables[name]
            header = self._header(archive, index)
            coded[name] = self._lazy_values(
                name, False, header, variable.shape, _stored_type(variable, header)
            )
            variables[name] = replace(
                variable, attributes={**variable.attributes, **_loss_attributes(header)}
            )
        return groups_of(replace(listing, variables=[*variables.values()]), coded, self._max_pixels)

    def _lazy_values(
        self, name: str | None, physical: bool, header: Header, shape: Shape, dtype: np.dtype[Any]
    ) -> "_LazyValues":
        # The variable may lack the axis of complex parts, or have a last axis of length 1.
        chunks = (*header.chunk, 1)[: len(shape)] if header.chunk else shape
        return _LazyValues(partial(self.array, name, physical), shape, dtype, chunks)

    def _listing(self, data: FileBytes) -> Listing:
        """List the variables in the bytes of a NetCDF or an HDF5 file."""
        if data[: len(classic.SIGNATURE)].tobytes() == classic.SIGNATURE:
            return classic.Header(data).listing()
        require_extra(FORMATS["HDF5"], "reading")
        from pcacompress.formats.hdf5.listing import list_file
        from pcacompress.formats.hdf5.opening import open_hdf5

        return list_file(self._cleanup.enter_context(open_hdf5(data)), data)

    def _group_from_description(self, name: str | None, header: Header) -> Group:
        """A group for an array whose header holds its attributes and coordinates. Those describe
        the physical values, so the array's scale and offset are applied."""
        array = self.array(name, True)
        description = array.metadata.science[DIALECT]
        labelled = unpack_labelled(description, array.dtype)
        values = self._lazy_values(name, True, header, labelled.shape, labelled.dtype)
        labelled = replace(
            labelled, values=values, attributes={**labelled.attributes, **_loss_attributes(header)}
        )
        coordinates = {one["name"]: unpack_labelled(one) for one in description["coordinates"]}
        return Group(
            unpack_attributes(description["file"]), {description["name"]: labelled, **coordinates}
        )

    def _group_from_header(self, name: str | None, header: Header) -> Group:
        """A group for any other array: the values that `decode` gives, with whatever labels can be
        taken from the source's header."""
        array = self.array(name, True)
        metadata = array.metadata
        dimensions = header_dimensions(metadata.science, array.axes)
        sizes = dict(zip(dimensions, array.shape, strict=True))
        labels = header_labels(metadata.science, self._map_sidecars(header), sizes)
        dtype = np.promote_types(array.dtype, np.float32) if header.masked else array.dtype
        attributes = {**labels.attributes, GUARANTEE_KEY: _guarantee_text(header)}
        nodata = metadata.nodata_in(dtype) if dtype.kind in "iuf" and not metadata.scaling else None
        if nodata is not None:
            attributes["_FillValue"] = dtype.type(nodata)
        values = self._lazy_values(name, True, header, array.shape, dtype)
        labelled = LabelledArray(dimensions, array.shape, dtype, attributes, values)
        return Group({}, {_variable_name(name, dimensions): labelled, **labels.variables})

    def _map_sidecars(self, header: Header) -> dict[str, bytes]:
        """The unpacked sidecars that may place the array on a map. Only the main array has any."""
        files = (header.metadata.carried or Carried()).files
        placing = (name for name in files if name == AUX_XML or PLACES_ON_MAP.fullmatch(name))
        return {pattern: unpack_file(files[pattern], self._max_pixels) for pattern in placing}


def _variable_name(array_name: str | None, dimensions: Container[str]) -> str:
    name = array_name or "data"
    if name.isdigit():
        name = f"image_{name}"
    return f"{name}_data" if name in dimensions else name


def _open_array(
    source: Path | bytes, max_pixels: int | None, name: str | None, physical: bool
) -> LazyArray:
    return LazyArray(source, name, max_pixels, physical)


@dataclass(frozen=True)
class _LazyValues:
    """One of the archive's arrays, in the shape and the type that its variable has."""

    array: Callable[[], LazyArray]
    shape: Shape
    dtype: np.dtype[Any]
    chunks: Shape

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        array = self.array()
        if self.shape not in (array.shape, (*array.shape, 1)):
            raise damaged("an array does not have the shape of its variable")
        values = array[key[: array.ndim]]
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(
                values.astype(self.dtype), np.nan if self.dtype.kind in "fc" else None
            )
        if array.ndim < len(self.shape):  # a single channel is coded as a grey picture
            values = values[..., None][..., key[-1]]
        return values.astype(self.dtype, copy=False)


def _stored_type(variable: Variable, header: Header) -> np.dtype[Any]:
    """The type in which the source file stored a variable, checked against the archive's header."""
    if variable.dtype is not None:
        dtype = variable.dtype.newbyteorder("=")
        if (
            header.metadata.is_complex
            or intended_type(dtype, variable.attributes) == header.layout.dtype
        ):
            return dtype
    raise damaged("an array does not have the type of its variable")


def _guarantee_text(header: Header) -> str:
    return str(header.stated_guarantee or f"no bound ({METHODS[header.method].title})")


def _loss_attributes(header: Header) -> dict[str, str]:
    """The attribute that states a variable's error. An exact variable gets none."""
    is_exact = header.guarantee and header.guarantee.exact
    return {} if is_exact else {GUARANTEE_KEY: _guarantee_text(header)}
