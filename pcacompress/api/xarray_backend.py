"""The engine behind `xarray.open_dataset(archive, engine="pcacompress")`.

xarray imports every engine when it first opens a file, so this module loads the rest only when an
archive is opened.
"""

import io
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from xarray.backends import (
    AbstractDataStore,
    BackendArray,
    BackendEntrypoint,
    StoreBackendEntrypoint,
)
from xarray.core import indexing

from pcacompress.errors import OptionError
from pcacompress.system.forks import fork_guard

if TYPE_CHECKING:
    from pcacompress.api.labelled_archive import LabelledArchive


class PCACompressBackend(BackendEntrypoint):
    """Opens an archive lazily. Beside xarray's own options it takes `group`, for a source that has
    groups, and `max_pixels`."""

    description = "Open pcacompress archives (.npz) in xarray"
    supports_groups = True
    open_dataset_parameters = (
        *("filename_or_obj", "drop_variables", "group", "max_pixels", "mask_and_scale"),
        *("decode_times", "decode_timedelta", "decode_coords", "concat_characters", "use_cftime"),
    )

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Whether the file is an archive. This looks inside, to pass over other programs' .npz
        files."""
        try:
            if isinstance(filename_or_obj, str | os.PathLike):
                return _is_archive(Path(filename_or_obj).expanduser())
            if isinstance(filename_or_obj, bytes | memoryview):
                return _is_archive(io.BytesIO(filename_or_obj))
            position = filename_or_obj.tell()
            try:
                return _is_archive(filename_or_obj)
            finally:
                filename_or_obj.seek(position)
        except (OSError, ValueError, AttributeError, zipfile.BadZipFile):
            return False

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        max_pixels: int | None = None,
        **decoding: Any,
    ) -> xr.Dataset:
        archive = _opened(filename_or_obj, max_pixels)
        return _dataset(archive, _path_of(archive, group), drop_variables, decoding)

    def open_groups_as_dict(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        max_pixels: int | None = None,
        **decoding: Any,
    ) -> dict[str, xr.Dataset]:
        """Open `group` and every group within it. The keys are their paths, relative to `group`."""
        archive = _opened(filename_or_obj, max_pixels)
        top = _path_of(archive, group)
        return {
            "/" + path.removeprefix(top).strip("/"): _dataset(
                archive, path, drop_variables, decoding
            )
            for path in archive.groups
            if not top or f"{path}/".startswith(f"{top}/")
        }

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        tree = xr.DataTree.from_dict(groups)
        tree.set_close(groups["/"].close)
        return tree


def _is_archive(file: Any) -> bool:
    with zipfile.ZipFile(file) as members:
        return "h.npy" in members.namelist()


@fork_guard()
def _opened(source: Any, max_pixels: int | None) -> "LabelledArchive":
    """Open a path, bytes or a binary file. A binary file is read into memory first, because several
    arrays cannot share one position in it."""
    from pcacompress.api.labelled_archive import LabelledArchive

    if isinstance(source, str | os.PathLike):
        return LabelledArchive(Path(source).expanduser().absolute(), max_pixels)
    if hasattr(source, "read"):
        source.seek(0)
        source = source.read()
    if not isinstance(source, bytes | bytearray | memoryview):
        raise OptionError(f"expected a path, bytes or a binary file, not {type(source).__name__}")
    return LabelledArchive(bytes(source), max_pixels)


def _path_of(archive: "LabelledArchive", group: str | None) -> str:
    path = (group or "").strip("/")
    if path not in archive.groups:
        held = ", ".join(f"/{name}" for name in archive.groups)
        raise OptionError(f"there is no group {group!r}: the archive holds {held}")
    return path


def _dataset(
    archive: "LabelledArchive", group: str, drop_variables: Any, decoding: dict[str, Any]
) -> xr.Dataset:
    store = _Store(archive, group)
    return StoreBackendEntrypoint().open_dataset(store, drop_variables=drop_variables, **decoding)


class _Store(AbstractDataStore):
    """One group, for xarray to apply the CF conventions to."""

    def __init__(self, archive: "LabelledArchive", group: str) -> None:
        self._archive = archive
        self._group = group

    def get_attrs(self) -> dict[str, Any]:
        return dict(self._archive.groups[self._group].attributes)

    def get_variables(self) -> dict[str, Any]:
        variables = {}
        for name, labelled in self._archive.groups[self._group].variables.items():
            attributes = dict(labelled.attributes)
            encoding = dict[str, Any]()
            if chunks := getattr(labelled.values, "chunks", None):
                encoding["preferred_chunks"] = dict(zip(labelled.dimensions, chunks, strict=True))
            if "least_significant_digit" in attributes:  # where xarray's NetCDF engine puts it
                encoding["least_significant_digit"] = attributes.pop("least_significant_digit")
            values = _Values(self._archive, self._group, name, labelled.shape, labelled.dtype)
            lazy = indexing.LazilyIndexedArray(values)
            variables[name] = xr.Variable(labelled.dimensions, lazy, attributes, encoding)
        return variables

    def close(self) -> None:
        self._archive.close()


class _Values(BackendArray):
    """One variable's values, which xarray indexes lazily."""

    def __init__(
        self,
        archive: "LabelledArchive",
        group: str,
        name: str,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._archive = archive
        self._place = (group, name)
        self.shape = shape
        self.dtype = dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        """Decode a part. Integers are read as slices of length 1 and dropped afterwards, because
        NumPy would reorder the axes if one key held both an integer and an array."""
        single = [isinstance(index, int | np.integer) for index in key]
        spans = tuple(
            slice(index, index + 1 or None) if is_single else index
            for index, is_single in zip(key, single, strict=True)
        )
        with fork_guard():
            values = np.asarray(self._archive.read(*self._place, spans), self.dtype)
        return values[(*(0 if is_single else slice(None) for is_single in single), ...)]
