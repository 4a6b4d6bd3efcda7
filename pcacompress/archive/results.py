"""The interface of a compression method: its three functions, and what they take and return."""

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
    """What row PCA and band PCA report about the components that they kept."""

    k: int  # the highest of `ranks`
    variance_kept: float  # over all channels together
    solver: Solver
    ranks: tuple[int, ...]  # one for each matrix that was decomposed
    textbook_ratio: float  # the numbers in the factors, as a share of those in the picture


@dataclass(frozen=True)
class Encoded:
    """An archive in memory, in `data`. `measure` finds its error. That takes a decode, so it is a
    function to call only when the error is wanted."""

    header: Header
    data: bytes
    measure: Callable[[], Distortion]
    rows: RowReport | None = None
    psnr: float | None = None  # set only if a PSNR was the target
    keeps_hidden: bool = False  # whether the colour of fully transparent pixels was kept
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class DecodeRequest:
    """What a method is asked to decode. By default, that is every band at full rank and full
    size."""

    k: int | tuple[int, ...] | None = None
    """Use only this many components. A tuple has a rank for each channel."""
    band: int | None = None
    """Decode only this band of a cube."""
    least_size: tuple[int, int] | None = None
    """A height and a width that the caller will reduce the picture to. To save time, the method may
    give planes of any size from this one up."""


@dataclass(frozen=True)
class Decoded:
    """The (H, W, C) planes that a method decoded, and how many components made them.

    The special values have not been put back yet.
    """

    colour: Pixels
    k: int | None = None


@dataclass(frozen=True, eq=False)
class LowRank:
    """The components of one rectangle of a cube, which is about `mean + spectra.T @ scores`.

    The spectra need not be orthogonal.
    """

    top: int
    left: int
    mean: Pixels  # (bands,)
    spectra: Pixels  # (k, bands)
    scores: Pixels  # (k, height, width)


@dataclass(frozen=True)
class Description:
    """What `info` shows about a method's own data. `parts` gives the bytes that each part takes."""

    details: dict[str, object] = field(default_factory=dict)
    parts: dict[str, int] = field(default_factory=dict)
    k: int | None = None


class Codec(Protocol):
    """The functions of a method's `method.py`. That module imports its encoder only inside
    `encode`, so that decoding does not wait for it."""

    def encode(self, picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
        """Code a picture. If a size or a PSNR cannot be met, return the nearest archive."""

    def decode(self, archive: Archive, request: DecodeRequest, progress: Progress) -> Decoded: ...

    def describe(self, archive: Archive) -> Description: ...
