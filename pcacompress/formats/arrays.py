"""Reading an array from NumPy, Dask, Zarr, xarray or h5py, and checking shapes and types.

The readers of files make the same checks before they allocate an array.
"""

import math
from typing import Any

import numpy as np

from pcacompress.archive.chunks import ChunkGrid
from pcacompress.errors import ImageError
from pcacompress.formats.array_io import copy_into, empty_array
from pcacompress.formats.axes import name_axes
from pcacompress.formats.frames import CubeFrame, pick_frame
from pcacompress.formats.reader_results import Raw
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import MOST_AXES, MOST_CHANNELS, Cube
from pcacompress.samples.layout import DTYPES, Pixels
from pcacompress.samples.limits import check_pixel_limit, check_sample_limit
from pcacompress.settings.options import ReadSettings
from pcacompress.system import scratch

_NODATA_KEYS = ("_FillValue", "missing_value", "nodata")


def is_array(source: object) -> bool:
    """Whether NumPy can take this for an array. A path or the bytes of a file do not count."""
    if isinstance(source, str | bytes):
        return False
    return isinstance(source, list | tuple) or any(
        hasattr(source, name) for name in ("__array__", "__array_interface__", "__array_struct__")
    )


def read_array(source: Any, settings: ReadSettings) -> Raw:
    """Load an array, or the frame that the settings pick.

    A lazy array is loaded only after its shape has been checked.
    """
    if hasattr(source, "data_vars"):
        example = next(iter(source.data_vars), "name")
        raise ImageError(
            f"an xarray {type(source).__name__} is not one array; pick a variable, as in "
            f"dataset[{example!r}], or save it with to_netcdf and encode that file"
        )
    if not hasattr(source, "shape") or not hasattr(source, "__getitem__"):
        source = np.asanyarray(source)
    if any(math.isnan(size) for size in source.shape):  # Dask gives NaN for a size it does not know
        source = source.compute()
    shape = tuple(map(int, source.shape))
    is_xarray = isinstance(getattr(source, "dims", None), tuple)
    names, attributes = (source.dims, source.attrs) if is_xarray else ((), {})
    has_alpha = str(getattr(source, "dtype", "")) in ("uint8", "bool")
    axes, notes = name_axes(shape, settings.band_axis, names, has_alpha)
    pick = check_header(shape, axes, settings)
    measured = is_xarray
    science, left_out = _xarray_labels(source, axes, pick) if is_xarray else ({}, ())
    if pick:
        source = source[pick.key]
        axes = frame_axes(pick, has_alpha)
        measured = measured or not pick.colour
    if _is_large_and_lazy(source):
        source = _load_in_chunks(source, axes)
    if hasattr(source, "__dask_graph__"):  # NumPy's conversion of a Dask array drops its mask
        source = source.compute()
    nodata = next((str(attributes[key]) for key in _NODATA_KEYS if key in attributes), None)
    metadata = Metadata(nodata=nodata, science=science)
    return Raw(
        np.asanyarray(source),
        metadata,
        notes=notes,
        axes=axes,
        measured=measured,
        left_out=left_out,
    )


def _xarray_labels(
    source: Any, axes: str | None, pick: CubeFrame | None
) -> tuple[dict[str, Any], tuple[str, ...]]:
    from pcacompress.formats.hdf5.from_xarray import xarray_labels  # slow to import

    return xarray_labels(source, axes, pick)


def _is_large_and_lazy(source: Any) -> bool:
    """Whether it is a chunked array (Dask, Zarr or h5py) that is too large to load at once."""
    is_masked = hasattr(getattr(source, "_meta", None), "mask")
    if is_masked or not getattr(source, "chunks", None):
        return False
    return bool(math.prod(source.shape) * source.dtype.itemsize > scratch.LARGE_BYTES)


def _load_in_chunks(source: Any, axes: str | None) -> Pixels:
    """Load a few whole chunks at a time, into an array that may lie in a scratch file."""
    check_type(source.dtype)
    chunk = tuple(size if isinstance(size, int) else max(size) for size in source.chunks)
    array = empty_array(source.shape, axes, source.dtype)
    for key, _ in ChunkGrid(source.shape, chunk).strips(array.itemsize):
        copy_into(array[key], np.asarray(source[key]))
    return array


def frame_axes(pick: CubeFrame, has_alpha: bool = False) -> str | None:
    """The axes of one frame of an array whose axes were guessed. None if the frame is a picture."""
    if not pick.colour:
        return None
    axes, _ = name_axes(pick.shape, band_axis=None, has_alpha=has_alpha)
    return axes


def check_header(
    shape: tuple[int, ...], axes: str | None, settings: ReadSettings
) -> CubeFrame | None:
    """Refuse an array that is too large to read, given the shape in its file's header.

    Returns the frame that the settings pick, or None if the whole array is to be read. Only the
    size of that frame is checked.
    """
    if not axes:
        pick_frame(1, settings.frame)  # refuses any frame but 0
    if not axes or settings.frame is None or not all(shape):
        check_shape(shape, axes, settings.max_pixels)
        return None
    colour = axes.endswith("S") and shape[-1] <= MOST_CHANNELS
    pick = CubeFrame(Cube(shape, axes), settings.frame, colour)
    check_shape(pick.shape, None, settings.max_pixels)
    return pick


def check_shape(shape: tuple[int, ...], axes: str | None, max_pixels: int | None) -> None:
    """Refuse a shape that suits neither a picture nor a cube, or that is over the size limit."""
    if not 2 <= len(shape) <= MOST_AXES or min(shape) < 1:
        raise ImageError(
            f"expected a shape of (height, width), or of 3 to {MOST_AXES} axes, not {shape}"
        )
    if axes:
        check_sample_limit(Cube(shape, axes), max_pixels)
    else:
        check_pixel_limit(shape[1], shape[0], max_pixels)


def check_type(dtype: np.dtype[Any]) -> None:
    """Refuse samples that are not bool, integers, floats or complex numbers."""
    is_complex = dtype.kind == "c" and dtype.itemsize <= 16
    if dtype.kind != "b" and not is_complex and dtype.newbyteorder("=") not in DTYPES:
        raise ImageError(f"pixels must be integers or floats of up to 64 bits, not {dtype}")
