"""The one table of methods. A new method is a folder with a `method.py`, and a row here.

That module has the three functions of `archive.results.Codec`.
"""

from dataclasses import dataclass
from enum import StrEnum

Method = str


class Kind(StrEnum):
    """What the channels are: the grey or the colours of one picture, or the bands of a cube."""

    PICTURE = "picture"
    CUBE = "cube"


@dataclass(frozen=True)
class MethodRow:
    name: Method
    """Also its folder's."""
    title: str
    payloads: tuple[int, ...]
    """The numbers by which archives name the syntaxes that it reads. It writes the last. A syntax
    never changes: a different one takes a new number."""
    options: frozenset[str]
    """The fields of `EncodeSettings` that it takes."""
    kinds: tuple[Kind, ...] = (Kind.PICTURE,)

    @property
    def module(self) -> str:
        return f"pcacompress.{self.name}.method"


_TARGETS, _RANKS = frozenset({"max_size", "psnr"}), frozenset({"k", "variance", "solver", "center"})
_BOUNDS = frozenset({"max_error", "relative_error", "lossless"})
_VARIANTS = frozenset({"block", "colour", "mnf"})
STORED = "stored"
"""An archive that holds its source file itself. It has no folder, and cannot be asked for."""

# Options that several methods take mean the first of them that suits the source.
METHODS = {
    row.name: row
    for row in (
        MethodRow("patch", "the patch method", (1,), _TARGETS | {"quality", "tune"}),
        MethodRow("rows", "row PCA", (0,), _TARGETS | _RANKS | _VARIANTS | {"precision"}),
        MethodRow("bands", "band PCA", (3,), _TARGETS | _RANKS | {"quality"}, (Kind.CUBE,)),
        MethodRow("bounded", "the bounded method", (2,), _BOUNDS, tuple(Kind)),
        MethodRow(STORED, "its source file's own coding", (4,), frozenset(), tuple(Kind)),
    )
}
CHOICES = [name for name in METHODS if name != STORED]
BY_PAYLOAD = {number: row for row in METHODS.values() for number in row.payloads}
