"""Decode a block of codec 6, which the scan wrote: all its samples, some bands, or its
components."""

from typing import Any

import numpy as np

from pcacompress.bounded.bitstream.conversion import to_samples
from pcacompress.bounded.bitstream.grid import Grid
from pcacompress.bounded.bitstream.syntax import (
    NO_MASK,
    Weights,
    folded,
    is_turned,
    largest_base,
    read_block,
)
from pcacompress.bounded.prediction import Numbers, wavelet
from pcacompress.bounded.prediction.components import add_components
from pcacompress.bounded.prediction.scan import read_chains
from pcacompress.entropy.fields import Cursor
from pcacompress.entropy.numbers import unpack_numbers
from pcacompress.entropy.scattered import unpack_mask
from pcacompress.samples.layout import Pixels
from pcacompress.system.lanes import LANES


class ScannedBlock:
    """A block whose weights and tables have been read, and whose streams are decoded on demand.

    If `whole` is False, less is read, and only `components` can be used.
    """

    def __init__(
        self, cursor: Cursor, shape: tuple[int, int, int], dtype: np.dtype[Any], whole: bool = True
    ) -> None:
        self._upright_shape, self._is_turned = shape, is_turned(shape)
        self._shape = (shape[0], shape[2], shape[1]) if self._is_turned else shape
        self._grid = Grid.unpack(cursor, shape, dtype)
        self._code = read_block(cursor, self._shape, whole)
        self._background = unpack_numbers(cursor, min(len(self._code.mask), 1), dtype)
        self._corrections = cursor.view(cursor.left)

    def samples(self, bands: range) -> Pixels:
        """The (len(bands), height, width) samples of a run of bands."""
        code, run = self._code, slice(bands.start, bands.stop)
        samples = to_samples(self._grid.bands(bands), self._numbers(bands), code.centres[run])
        if len(code.mask):
            np.putmask(
                samples, self._upright(code.mask[:-LANES].view(np.bool_))[run], self._background
            )
        cursor = Cursor(self._corrections, "a block")
        if (wrong := unpack_mask(cursor, self._upright_shape)) is not None:
            values = unpack_numbers(cursor, int(np.count_nonzero(wrong)), samples.dtype)
            skipped = np.count_nonzero(wrong[: bands.start])
            samples[wrong[run]] = values[skipped : skipped + np.count_nonzero(wrong[run])]
        return samples

    def components(self, count: int) -> tuple[Numbers, Numbers, Numbers] | None:
        """The mean, the spectra and the scores; see `block_components`."""
        code, grid = self._code, self._grid
        is_linear = grid.units is not None or (grid.table is None and grid.limits.dtype.kind != "f")
        if not (count := min(count, len(code.basis))) or not is_linear:
            return None
        units = 1.0 if grid.units is None else grid.units
        spectra = code.basis.spectra(np.dtype(np.float64)).T[:count] * units
        return code.centres * units, spectra, self._upright(self._scores(count)[:-LANES])

    def _numbers(self, bands: range) -> Numbers:
        """The grid's (len(bands), height, width) numbers, as floats that count from the bands'
        centres."""
        code, area = self._code, self._shape[1] * self._shape[2]
        chains, count = code.weights.chains(), len(code.basis)
        needed = [
            (range(chain.start, min(chain.stop, bands.stop)), stream)
            for chain, stream in zip(chains, code.streams[-len(chains) :], strict=True)
            if chain.start < bands.stop and bands.start < chain.stop
        ]
        model = code.weights.model(code.steps, code.dtype, code.dithered)
        flat = read_chains(model, self._shape, code.mask, code.band_histograms.tables(), needed)
        if count:
            spectra, largest = code.basis.spectra(code.dtype), largest_base(code.dtype)
            add_components(
                flat, self._scores(count), area, spectra, bands.start, bands.stop, 1, largest
            )
        return self._upright(flat[bands.start * area : bands.stop * area])

    def _scores(self, count: int) -> Numbers:
        code, shape = self._code, (count, *self._shape[1:])
        model = Weights.zeros(count, count).model(np.ones(count), code.dtype)
        tables = code.score_histograms.tables()
        flat = read_chains(model, folded(shape), NO_MASK, tables, [(range(count), code.streams[0])])
        wavelet.transform(flat, shape, inverse=True)
        return flat

    def _upright(self, flat: Numbers) -> Numbers:
        planes = flat.reshape(-1, *self._shape[1:])
        return planes.transpose(0, 2, 1).copy() if self._is_turned else planes
