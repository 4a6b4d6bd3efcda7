"""The trained model: what it holds and how its integer arrays become working tables.

The hash goes by the order of the arrays' names, so those that it covers keep the names under
which they were first stored: `layout_` for the partition, `relatives_` for context neighbours,
`restore_` for the restoration filter and `stock_metadata` for the static tables.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.network import WEIGHT_UNIT, Layer, Network
from pcacompress.patch.shapes import CHAIN, EDGES, SIZES, Bytes, Floats, Indices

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
"""Arrays whose names begin so can be trained again without changing the format."""

DETAIL_SIZES = (8, 16, 32, 64, 128)
"""Details have one kind for each of these sizes; the last serves all larger squares too."""

ROTATION_UNIT = 63
FINE_UNIT = 4096
"""The fixed-point unit of trained numbers that need not be exact."""
CONSTANT_UNIT = 1000
"""The fixed-point unit of the encoder's fitted constants."""


@dataclass(frozen=True)
class Bases:
    """The K bases for patches of one size, in cosine coordinates (S = size * size of them)."""

    order: Indices
    """(K, S) the coordinate that goes in each scan position. Position 0 is the mean."""
    rotations: Floats
    """(K, L, L) orthonormal, acting on positions 1 to L; column j is principal component j."""

    @property
    def rotated(self) -> slice:
        return slice(1, 1 + self.rotations.shape[1])

    def __len__(self) -> int:
        return len(self.order)


@dataclass(frozen=True)
class Kinds:
    """What the contexts know of each kind of unit: each basis, then each size of details."""

    sizes: Indices
    is_detail: NDArray[np.bool_]
    bands: Indices
    """How many bands a unit can have."""
    room: Indices
    """The positions that it takes in a flat array: whole chains."""
    starts: Indices
    """Where its positions begin in `strengths` and `neighbours`."""
    strengths: Bytes
    """The typical magnitude in each scan position, on a logarithmic scale."""
    neighbours: Indices
    """(3, positions) context neighbours: positions of earlier bands with similar frequencies."""
    profiles: Bytes
    """(kinds, BANDS) the strength of each band's middle position, or 0 past the end."""


class Model:
    """A view of the model's arrays; each table is built when it is first needed."""

    def __init__(self, arrays: Arrays, name: bytes | None = None) -> None:
        """`name` is the hash, where a model file has it ready."""
        self.arrays, self._name = arrays, name
        # Such a model is for a palette layer, and has no patches.
        self.is_palette = "indices_hidden_weights" in arrays
        self.lapped = bool(arrays.get("lapped"))
        # A pasted cell has hard edges, which lapping would smear: a model has one or the other.
        self.block_copy = not self.lapped
        # Such a model has opponent colours, and a step for each frequency.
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
        """The kind of basis 0 of a patch size; for size 0, the first kind of details."""
        return sum(len(self.bases[larger]) for larger in SIZES if larger > size)

    def detail_kind(self, size: int) -> int:
        return self.first_kind(0) + int(np.searchsorted(DETAIL_SIZES[:-1], size))

    @cached_property
    def kinds(self) -> Kinds:
        patches = np.repeat(SIZES, [len(self.bases[size]) for size in SIZES])
        sizes = np.concatenate([patches, DETAIL_SIZES])
        is_detail = np.arange(len(sizes)) >= len(patches)
        lengths = np.where(is_detail, 4, sizes * sizes)
        starts, spare = np.cumsum(lengths) - lengths, 4 * len(DETAIL_SIZES)
        strengths = np.concatenate([self.arrays[f"strengths_{s}"].ravel() for s in SIZES])
        strengths = np.pad(strengths, (0, spare))
        neighbours = np.hstack([self.arrays[f"relatives_{s}"].reshape(3, -1) for s in SIZES])
        middles = (np.array(EDGES[:-1]) + EDGES[1:]) // 2
        profiles = strengths.take(starts[:, None] + middles, mode="clip")
        return Kinds(
            sizes,
            is_detail,
            np.searchsorted(EDGES, lengths),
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
        """A layer of an exact network; `index` picks one of a stack."""
        return Layer(
            self.floats(f"{key}_weights", WEIGHT_UNIT)[index],
            self.floats(f"{key}_bias", WEIGHT_UNIT)[index],
        )

    def network(self, key: str, *index: int) -> Network:
        """An exact network; `index` picks one of a stack."""
        return Network(
            *(self.exact_layer(f"{key}_{name}", *index) for name in ("hidden", "output"))
        )

    def layer(self, key: str, unit: int = FINE_UNIT) -> Layer:
        """A layer of a network that need not be exact."""
        return Layer(self.floats(f"{key}_weights", unit), self.floats(f"{key}_bias", unit))


def _orthonormal(matrices: Floats) -> Floats:
    """The nearest orthonormal matrices to rounded ones, by Newton-Schulz iteration."""
    for _ in range(3):
        matrices = 1.5 * matrices - matrices @ (0.5 * (matrices.swapaxes(1, 2) @ matrices))
    return matrices
