"""Write and read a block of codec 6: its header, its weights and tables, and its streams of
symbols."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacompress.archive.tiling import FOLD
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import (
    ACTIVE_BIAS,
    BIAS,
    KNEE,
    OWN,
    STENCIL_SIZE,
    TAPS,
    TOP,
    Model,
)
from pcacompress.entropy.ans import Histograms
from pcacompress.entropy.binary import BinaryCoder
from pcacompress.entropy.fields import Buffer, Cursor, varint, with_lengths
from pcacompress.errors import damaged
from pcacompress.system.lanes import LANES

MOST_PIXELS, MOST_REACH, MOST_STENCILS = 1 << 20, 30, 16
STENCIL_UNITS = np.full(STENCIL_SIZE, 1 / 512)
STENCIL_UNITS[[BIAS, ACTIVE_BIAS, KNEE]] = 1 / 32
NO_MASK = np.zeros(0, np.uint8)
_AS_NEAREST = np.r_[0, np.flatnonzero((TAPS[:, 0] == OWN) & (TAPS[:, 1] < 0))]
_WIDE, _DITHERED, _MASKED = 1, 2, 4
_LARGEST_EXPONENT = 64


@dataclass
class Weights:
    """The weights by which a block's bands are predicted, as the whole numbers that are stored."""

    chain: int
    """The bands are coded in chains of this many. Each chain can be decoded alone."""
    mixing: Numbers
    """(bands, 1 + reach) the weights of the chain's running mean and of the bands before."""
    exponents: Numbers
    """(bands, 2) the powers of two that scale the nearest band's weight, and all its other
    weights."""
    stencil_of: Numbers
    """(bands,) each band's row in `stencils`, counted from 1, or 0 if it has no stencil."""
    stencils: Numbers
    """(stencils, STENCIL_SIZE) the weights of a sample's neighbours, in STENCIL_UNITS."""

    @classmethod
    def zeros(cls, count: int, chain: int, reach: int = 0, stencils: int = 0) -> "Weights":
        shapes = (count, 1 + reach), (count, 2), count, (stencils, STENCIL_SIZE)
        return cls(chain, *(np.zeros(shape, np.int64) for shape in shapes))

    def chains(self) -> list[range]:
        bands = range(len(self.mixing))
        return [bands[first : first + self.chain] for first in bands[:: self.chain]]

    def real_mixing(self) -> Numbers:
        is_other = np.arange(self.mixing.shape[1]) != 1
        return _scaled(self.mixing, self.exponents[:, is_other.astype(np.intp)])

    def model(self, steps: Numbers, dtype: np.dtype[Any], dithered: bool = False) -> Model:
        """These weights as the floats that the scan works with."""
        stencils = np.zeros((1 + len(self.stencils), STENCIL_SIZE + 1), dtype)
        stencils[1:, :TOP] = self.stencils * STENCIL_UNITS
        stencils[1:, TOP] = self.stencils[:, _AS_NEAREST].sum(1) * STENCIL_UNITS[0]
        stencils[:, KNEE] = np.maximum(stencils[:, KNEE], STENCIL_UNITS[KNEE])
        with np.errstate(over="ignore"):  # only damaged data overflows, and its checksum fails
            mixing = self.real_mixing().astype(dtype, "C")
        return Model(
            steps.astype(dtype), mixing, self.stencil_of, stencils, largest_base(dtype), dithered
        )

    def code(self, coder: BinaryCoder) -> None:
        """Write the weights, or read them into this object."""
        if len(self.mixing) > 1:
            coder.integers(self.mixing.T)
            coder.integers(self.exponents.T, differences=True)
        coder.integers(self.stencil_of, differences=True)
        coder.integers(self.stencils)
        if self.stencil_of.min() < 0 or self.stencil_of.max() > len(self.stencils):
            raise damaged("a block's weights are impossible")


@dataclass
class Basis:
    """The spectra of a block's principal components, as the whole numbers that are stored."""

    whole: Numbers
    """(components, bands)"""
    exponents: Numbers
    """(components,) the power of two that scales each spectrum."""

    @classmethod
    def zeros(cls, count: int, bands: int) -> "Basis":
        return cls(np.zeros((count, bands), np.int64), np.zeros(count, np.int64))

    def __len__(self) -> int:
        return len(self.whole)

    def spectra(self, dtype: np.dtype[Any]) -> Numbers:
        """(bands, components) what a score of 1 adds to each band."""
        with np.errstate(over="ignore"):
            return _scaled(self.whole.T, self.exponents).astype(dtype, "C")

    def code(self, coder: BinaryCoder) -> None:
        """Write the basis, or read it in. A smooth spectrum is stored as its differences."""
        slopes = np.diff(self.whole, prepend=0)
        cost_of_slopes, cost = (np.sqrt(np.abs(numbers)).sum(1) for numbers in (slopes, self.whole))
        is_smooth = (cost_of_slopes < cost).astype(int)
        coder.integers(is_smooth)
        coder.integers(self.exponents, differences=True)
        coder.integers(listed := np.where(is_smooth[:, None], slopes, self.whole))
        self.whole = np.where(is_smooth[:, None], listed.cumsum(1), listed)


@dataclass
class BlockCode:
    """Everything that a block of codec 6 stores, apart from its grid and its corrections."""

    dtype: np.dtype[Any]
    """The type in which predictions are computed: float32 or float64."""
    dithered: bool
    centres: Numbers
    steps: Numbers
    """`centres` and `steps` are both (bands,)."""
    basis: Basis
    weights: Weights
    mask: Numbers
    """Flat bytes with spare lanes, 1 for each sample that is not coded; or NO_MASK."""
    score_histograms: Histograms
    band_histograms: Histograms
    streams: list[Buffer]
    """One stream for the scores, if there are components, and then one for each chain."""

    def code(self, coder: BinaryCoder, shape: tuple[int, ...], whole: bool = True) -> None:
        """Write all but the streams, or read it in. Unless `whole`, stop after the components."""
        coder.integers(self.centres, differences=True)
        coder.integers(self.steps, differences=True)
        if len(self.basis):
            self.basis.code(coder)
            self.score_histograms.code(coder)
        if not whole:
            return
        self.weights.code(coder)
        self.band_histograms.code(coder)
        if len(self.mask):
            coder.mask(self.mask[:-LANES].reshape(shape))


def is_turned(shape: tuple[int, ...]) -> bool:
    """Whether planes of this shape are scanned by columns, because their rows are too short for the
    lanes."""
    return shape[2] < LANES and shape[1] > shape[2]


def folded(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape in which scores are scanned. A single row is cut into many if possible, because
    contexts come from the rows above."""
    count, height, width = shape
    return (count, width // FOLD, FOLD) if height == 1 and width % FOLD == 0 else shape


def largest_base(dtype: np.dtype[Any]) -> float:
    """The limit to which a weighted sum of other planes is clipped, so that it stays exact."""
    return 2.0**22 if dtype == np.float32 else 2.0**46


def write_block(code: BlockCode, shape: tuple[int, ...]) -> bytes:
    code.code(coder := BinaryCoder(), shape)
    flags = _WIDE if code.dtype == np.float64 else 0
    flags |= _DITHERED if code.dithered else 0
    flags |= _MASKED if len(code.mask) else 0
    weights = code.weights
    head = len(code.basis), flags, weights.chain, weights.mixing.shape[1] - 1, len(weights.stencils)
    parts = [coder.written(), *code.streams]
    return b"".join([*map(varint, head), *with_lengths(parts)])


def read_block(cursor: Cursor, shape: tuple[int, ...], whole: bool = True) -> BlockCode:
    """Undo `write_block` for (bands, height, width), which are already turned if need be.

    Unless `whole`, the weights, the bands' histograms and the mask are left empty.
    """
    bands, height, width = shape
    components, flags, chain, reach, stencils = (cursor.varint() for _ in range(5))
    limits = (components, bands), (flags, 7), (reach, MOST_REACH), (stencils, MOST_STENCILS)
    if not chain or height * width > MOST_PIXELS or any(value > most for value, most in limits):
        raise damaged("a block's header is impossible")
    mask = NO_MASK
    if flags & _MASKED:
        mask = np.zeros(bands * height * width + LANES, np.uint8)
    code = BlockCode(
        np.dtype(np.float64 if flags & _WIDE else np.float32),
        bool(flags & _DITHERED),
        np.zeros(bands, np.int64),
        np.zeros(bands, np.int64),
        Basis.zeros(components, bands),
        Weights.zeros(bands, chain, reach, stencils),
        mask,
        Histograms.empty(),
        Histograms.empty(),
        [],
    )
    code.code(BinaryCoder(cursor.view(cursor.varint())), shape, whole)
    count = min(components, 1) + len(code.weights.chains())
    code.streams = [cursor.view(cursor.varint()) for _ in range(count)]
    return code


def _scaled(whole: Numbers, exponents: Numbers) -> Numbers:
    powers = exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).astype(np.int32)
    return np.asarray(np.ldexp(whole.astype(np.float64), powers))
