"""Open an archive as a read-only array that decodes only the parts that are sliced from it."""

import builtins
import io
import math
import os
import threading
import weakref
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import DTypeLike

from pcacompress.api.chunk_decoding import gather, read_chunk
from pcacompress.api.indexing import split_key
from pcacompress.api.low_rank import CubeComponents, components_of_array, cube_components
from pcacompress.api.selection import DecodeOptions, select
from pcacompress.archive import read_archive
from pcacompress.archive.guarantee import Guarantee
from pcacompress.errors import FileError, OptionError
from pcacompress.picture.carried import choose_array
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Kind, Pixels
from pcacompress.settings.methods import STORED
from pcacompress.settings.options import check_whole
from pcacompress.system.files import Source, naming, reporting
from pcacompress.system.forks import fork_guard

CACHE_BYTES = 1 << 26
"""The most memory that one open array spends on keeping decoded chunks."""


def open(source: Source, *, array: str | None = None, max_pixels: int | None = None) -> "LazyArray":
    """Open an archive as a read-only array, without decoding it.

    Args:
        source: its path, its bytes, or a binary file that can seek.
        array: the name of the array to open, if the archive holds several.
        max_pixels: refuse an archive that declares more pixels, or in a cube more samples.

    Example:
        >>> import numpy, pcacompress
        >>> cube = numpy.arange(5 * 20 * 30, dtype="uint16").reshape(5, 20, 30)
        >>> with pcacompress.open(pcacompress.encode(cube)) as opened:
        ...     opened.shape, opened[:, 0, 1].tolist()
        ((5, 20, 30), [1, 601, 1201, 1801, 2401])
    """
    return LazyArray(source, array, max_pixels)


class LazyArray:
    """What `open` returns. Slicing it gives NumPy arrays, with the values that `decode` gives.

    It may be used from several threads at once, and pickled. A copy that was pickled opens the
    same path again; if there is no path, the archive's bytes go with it.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    """A letter for each axis: Y and X are the rows and the columns, and S the colours."""
    chunks: tuple[int, ...]
    """The shape of the parts that are decoded separately. Dask aligns its chunks with them."""
    guarantee: Guarantee | None
    metadata: Metadata

    def __init__(
        self, source: Source, array: str | None, max_pixels: int | None, physical: bool = True
    ) -> None:
        self._path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        self._name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the archive"
        self._stream = _stream_of(source)
        self._options = (array, max_pixels, physical)
        # A file that the caller opened is left open.
        self._close = weakref.finalize(self, self._stream.close if self._path else lambda: None)
        self._cache = _Cache(CACHE_BYTES)
        self._lock = threading.Lock()
        self._whole: Pixels | None = None
        with naming(self._name):
            whole = read_archive(self._stream, max_pixels)
            options = DecodeOptions(array=array, max_pixels=max_pixels)
            self._selection = select(whole, options, physical=physical)
            output_info = self._selection.output_info
            index, _ = choose_array(whole.arrays, array, None)
            self._archive = whole.of_array(index, max_pixels)
        header = self._archive.header
        # Complex values are coded with an extra last axis, for the real and the imaginary part.
        shown = slice(-1) if output_info.metadata.is_complex else slice(None)
        self.shape = output_info.shape[shown]
        self.axes = output_info.axes[shown]
        self.dtype = np.dtype(bool if header.is_boolean else output_info.dtype)
        self.chunks = header.chunk[shown] if header.chunk else self.shape
        self.guarantee = header.stated_guarantee
        self.metadata = output_info.metadata
        self._layout = output_info.layout

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the whole decoded array, in bytes."""
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    @fork_guard()
    def __getitem__(self, key: Any) -> Any:
        self._check_open()
        with naming(self._name):
            if not self._archive.header.chunk:
                return self._decoded()[key].copy()
            indices, rest = split_key(key, self.shape)
            if self.metadata.is_complex:
                indices.append(np.arange(2))
            return self._values(gather(self._archive, indices, self._chunk))[rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Pixels:
        if copy is False:
            raise ValueError("an archive has to be decoded, so it cannot be viewed without a copy")
        return np.asarray(self[...], dtype)

    @fork_guard()
    def components(self, count: int = 3) -> CubeComponents:
        """The first `count` principal components across a cube's bands.

        The result has their `spectra` (count, bands), their `scores` (count, height, width), their
        `variances`, and the `mean` spectrum. They come from the components that the archive
        stores, without decoding the rest. Where it stores none, they are computed.
        """
        check_whole("the number of components", count)
        self._check_open()
        if self._layout.kind is not Kind.CUBE or self.metadata.is_complex:
            raise OptionError("components across bands are for cubes of real numbers")
        with naming(self._name):
            if self._archive.header.method == STORED:
                return components_of_array(
                    self._decoded(), self._layout, self.metadata.nodata, count
                )
            components = cube_components(self._archive, count)
        if scaling := self.metadata.scaling:
            mean = components.mean * scaling.scale + scaling.offset
            scores = components.scores * scaling.scale
            return replace(
                components,
                mean=mean,
                scores=scores,
                variances=components.variances * scaling.scale**2,
            )
        return components

    def close(self) -> None:
        """Close the file, if `open` opened it, and empty the cache."""
        self._close()
        self._cache = _Cache(CACHE_BYTES)
        self._whole = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._path:
            return LazyArray, (self._path, *self._options)
        return LazyArray, (self._archive.file_bytes(), *self._options)

    def __dask_tokenize__(self) -> object:
        """Dask takes arrays with equal tokens to be equal, so a new file must get a new one."""
        return self._options, self._selection.archive.fingerprint()

    def __repr__(self) -> str:
        size = "x".join(map(str, self.shape))
        promise = self.guarantee or "no bound"
        return f"<pcacompress array: {size} {self.dtype}, axes {self.axes}, {promise}>"

    def _check_open(self) -> None:
        if not self._close.alive:
            raise FileError(f"{self._name} has been closed")

    def _decoded(self) -> Pixels:
        """The whole array. An archive that has no chunks is decoded once, on first use."""
        with self._lock:
            if self._whole is None:
                self._whole = self._selection.decode().picture.masked_values()
            return self._whole

    def _chunk(self, number: int, band: int | None) -> Pixels:
        samples = self._cache.get((number, band))
        if samples is None:
            samples = read_chunk(self._archive, number, band)
            self._cache.put((number, band), samples)
        return samples

    def _values(self, samples: Pixels) -> Pixels:
        """Convert stored samples to what `decode` returns: complex, physical or boolean values."""
        if self.metadata.is_complex:
            return samples.view(self.dtype)[..., 0]
        if self.metadata.scaling:
            return self.metadata.scaling.physical(samples, self.metadata.nodata_in(samples.dtype))
        return samples != 0 if self.dtype == bool else samples


def _stream_of(source: Source) -> BinaryIO:
    if isinstance(source, str | os.PathLike):
        with reporting("read", source):
            return builtins.open(source, "rb")  # noqa: PTH123
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if not hasattr(source, "seek") or not source.seekable():
        raise OptionError("expected a path, bytes, or a binary file that can seek")
    source.seek(0)
    return source


class _Cache:
    """Keeps the most recently used arrays, up to `most` bytes in all. It is thread-safe."""

    def __init__(self, most: int) -> None:
        self._arrays = OrderedDict[object, Pixels]()
        self._lock = threading.Lock()
        self._room = most

    def get(self, key: object) -> Pixels | None:
        with self._lock:
            if key in self._arrays:
                self._arrays.move_to_end(key)
            return self._arrays.get(key)

    def put(self, key: object, array: Pixels) -> None:
        with self._lock:
            if key not in self._arrays:
                self._arrays[key] = array
                self._room -= array.nbytes
            while self._room < 0:
                _, oldest = self._arrays.popitem(last=False)
                self._room += oldest.nbytes
