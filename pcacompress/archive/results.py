"""What a method gives back, and the three functions that each one has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from pcacompress.archive import Archive, Header
from pcacompress.metrics.error import Distortion
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import EncodeSettings, Solver
from pcacompress.system.progress import Progress


@dataclass(frozen=True)
class RowReport:
    """The part of a report that only a method with one rank has: row PCA, and band PCA."""

    k: int  # the highest of `ranks`
    variance_kept: float  # over all channels together
    solver: Solver
    ranks: tuple[int, ...]  # one for each matrix that was decomposed
    textbook_ratio: float  # the numbers in the factors, as a share of those in the picture


@dataclass(frozen=True)
class Encoded:
    """An archive in memory. Measuring it costs a decode, so that waits until it is wanted."""

    header: Header
    data: bytes
    measure: Callable[[], Distortion]
    rows: RowReport | None = None
    psnr: float | None = None  # known already when it was the target
    keeps_hidden: bool = False  # the colour under alpha 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Wanted:
    """Part of an archive: its first `k` components, or one band of a cube."""

    k: int | tuple[int, ...] | None = None
    """A tuple has a rank for each channel."""
    band: int | None = None
    least_size: tuple[int, int] | None = None
    """A height and a width. The method may give planes of any size from that up."""


@dataclass(frozen=True)
class Decoded:
    """(H, W, C) planes, without their holes, and how many components made them."""

    colour: Pixels
    k: int | None = None


@dataclass(frozen=True, eq=False)
class LowRank:
    """A tile of a cube is about `mean + spectra.T @ scores`. The spectra need not be orthogonal."""

    top: int
    left: int
    mean: Pixels  # (bands,)
    spectra: Pixels  # (k, bands)
    scores: Pixels  # (k, height, width)


@dataclass(frozen=True)
class Description:
    """What `info` says of a method's own data. `parts` are bytes."""

    details: dict[str, object] = field(default_factory=dict)
    parts: dict[str, int] = field(default_factory=dict)
    k: int | None = None


class Codec(Protocol):
    """A method's `method.py`. It imports its encoder only when that is called."""

    def encode(self, picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
        """A target that cannot be met gives the nearest archive."""

    def decode(self, archive: Archive, wanted: Wanted, progress: Progress) -> Decoded: ...

    def describe(self, archive: Archive) -> Description: ...
