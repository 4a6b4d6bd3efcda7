"""One trained model, and the working tables that are built from its integer arrays.

A model's hash depends on the alphabetical order of its arrays, so they can never be renamed. Some
names therefore differ from the code's: `layout_` is the partition, `relatives_` the context
neighbours, `restore_` the restoration filter, `stock_metadata` the static tables and `look` the
quality offset.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.network import WEIGHT_UNIT, Layer, Network
from pcacompress.patch.shapes import CHAIN, SIZES, SUBBAND_EDGES, Bytes, Floats, Indices

Arrays = Mapping[str, NDArray[Any]]

ENCODER_ONLY = (
    "basis_bits",
    "detector",
    "estimate",
    "look",
    "preselection",
    "rate",
    "static_counts",
)
"""Arrays whose names begin with these are not hashed,
so they can be trained again without changing the format."""

DETAIL_SIZES = (8, 16, 32, 64, 128)
"""The details of cut squares (see quadtree.py) have one kind for each of these sizes. The last also
serves all larger squares."""

ROTATION_UNIT = 63
"""The fixed-point unit of the bases' rotation matrices."""
FINE_UNIT = 4096
"""The fixed-point unit of trained numbers whose arithmetic need not be exact."""
CONSTANT_UNIT = 1000
"""The fixed-point unit of the encoder's fitted constants."""


@dataclass(frozen=True)
class Bases:
    """The K bases for patches of one size, expressed in the S = size^2 cosine (DCT) coordinates."""

    order: Indices
    """(K, S) the coordinate that goes in each scan position. Position 0 is the mean."""
    rotations: Floats
    """(K, L, L) orthonormal, acting on positions 1 to L; column j is principal component j."""

    @property
    def rotated(self) -> slice:
        """The scan positions that `rotations` acts on."""
        return slice(1, 1 + self.rotations.shape[1])

    def __len__(self) -> int:
        return len(self.order)


@dataclass(frozen=True)
class UnitKinds:
    """Tables for the context model, with an entry for each *kind* of unit.

    There is one kind for each basis of each patch size, and then one for each size of details.
    """

    sizes: Indices
    is_detail: NDArray[np.bool_]
    subbands: Indices
    """How many subbands a unit of this kind can have."""
    room: Indices
    """How many positions the unit takes in a flat array, rounded up to whole chains."""
    starts: Indices
    """Where the kind's positions begin in `strengths` and `neighbours`."""
    strengths: Bytes
    """The typical magnitude in each scan position, on a logarithmic scale."""
    neighbours: Indices
    """(3, positions) each position's *context neighbours*: the positions in earlier subbands whose
    frequencies are most like its own."""
    profiles: Bytes
    """(kinds, subbands) the strength of each subband's middle position,
    or 0 past the unit's end."""


class Model:
    """A model's arrays, and the tables made from them. Each table is built when first needed."""

    def __init__(self, arrays: Arrays, name: bytes | None = None) -> None:
        """Pass the hash as `name` if it is already known, to save computing it."""
        self.arrays, self._name = arrays, name
        # A palette model codes a palette layer, and has no patches.
        self.is_palette = "indices_hidden_weights" in arrays
        self.lapped = bool(arrays.get("lapped"))
        # Lapping would smear the hard edges of a copied cell, so a model has one or the other.
        self.block_copy = not self.lapped
        # A perceptual model has opponent colours, and a step for each frequency.
        self.perceptual = "opponents" in arrays
        self._scaled: dict[tuple[str, int], Floats] = {}

    @cached_property
    def name(self) -> bytes:
        """The SHA-256 of the arrays that decoding needs. An archive holds its first bytes."""
        if self._name:
            return self._name
        digest = hashlib.sha256()
        for key in sorted(self.arrays):
            if not key.startswith(ENCODER_ONLY):
                digest.update(self.arrays[key].astype("<i4").tobytes())
        return digest.digest()

    @cached_property
    def bases(self) -> dict[int, Bases]:
        return {
            size: Bases(
                self.arrays[f"order_{size}"].astype(np.intp),
                _orthonormal(self.floats(f"rotations_{size}", ROTATION_UNIT)),
            )
            for size in SIZES
        }

    def first_kind(self, size: int) -> int:
        """The kind of the first basis of a patch size. Size 0 gives the first kind of details."""
        return sum(len(self.bases[larger]) for larger in SIZES if larger > size)

    def detail_kind(self, size: int) -> int:
        """The kind of the details of a cut square of this size."""
        return self.first_kind(0) + int(np.searchsorted(DETAIL_SIZES[:-1], size))

    @cached_property
    def kinds(self) -> UnitKinds:
        patches = np.repeat(SIZES, [len(self.bases[size]) for size in SIZES])
        sizes = np.concatenate([patches, DETAIL_SIZES])
        is_detail = np.arange(len(sizes)) >= len(patches)
        lengths = np.where(is_detail, 4, sizes * sizes)
        starts = np.cumsum(lengths) - lengths
        spare = 4 * len(DETAIL_SIZES)
        strengths = np.concatenate([self.arrays[f"strengths_{s}"].ravel() for s in SIZES])
        strengths = np.pad(strengths, (0, spare))
        neighbours = np.hstack([self.arrays[f"relatives_{s}"].reshape(3, -1) for s in SIZES])
        middles = (np.array(SUBBAND_EDGES[:-1]) + SUBBAND_EDGES[1:]) // 2
        profiles = strengths.take(starts[:, None] + middles, mode="clip")
        return UnitKinds(
            sizes,
            is_detail,
            np.searchsorted(SUBBAND_EDGES, lengths),
            np.maximum(lengths, CHAIN),
            starts,
            strengths,
            np.ascontiguousarray(np.pad(neighbours, ((0, 0), (0, spare))), np.intp),
            profiles * (middles < lengths[:, None]),
        )

    def floats(self, key: str, unit: int = FINE_UNIT) -> Floats:
        """A fixed-point array as float32."""
        if (key, unit) not in self._scaled:
            self._scaled[key, unit] = self.arrays[key].astype(np.float32) / np.float32(unit)
        return self._scaled[key, unit]

    def exact_layer(self, key: str, *index: int) -> Layer:
        """A layer of an exact network. If the arrays hold several layers, `index` picks one."""
        return Layer(
            self.floats(f"{key}_weights", WEIGHT_UNIT)[index],
            self.floats(f"{key}_bias", WEIGHT_UNIT)[index],
        )

    def network(self, key: str, *index: int) -> Network:
        """An exact network. If the arrays hold several networks, `index` picks one."""
        return Network(
            *(self.exact_layer(f"{key}_{name}", *index) for name in ("hidden", "output"))
        )

    def layer(self, key: str, unit: int = FINE_UNIT) -> Layer:
        """A layer of a network that need not be exact."""
        return Layer(self.floats(f"{key}_weights", unit), self.floats(f"{key}_bias", unit))


def _orthonormal(matrices: Floats) -> Floats:
    """Make rounded matrices orthonormal again, by Newton-Schulz iteration."""
    for _ in range(3):
        matrices = 1.5 * matrices - matrices @ (0.5 * (matrices.swapaxes(1, 2) @ matrices))
    return matrices
