"""The table of compression methods. `api/choice.py` picks from it.

A new method needs a row here, and a folder whose `method.py` has the three functions of
`archive.results.Codec`.
"""

from dataclasses import dataclass
from enum import StrEnum

Method = str


class Kind(StrEnum):
    """Whether an array's planes are the colours of one picture, or the bands of a cube."""

    PICTURE = "picture"
    CUBE = "cube"


@dataclass(frozen=True)
class MethodRow:
    """What the rest of the package needs to know about a method, without importing it."""

    name: Method
    """The value of `--method`, and the name of the method's folder."""
    title: str
    """What messages call it."""
    payloads: tuple[int, ...]
    """The payload numbers that it reads, of which it writes the last. Each number stands for one
    syntax that never changes, so a different syntax takes a new number."""
    options: frozenset[str]
    """The fields of `EncodeSettings` that it takes."""
    kinds: tuple[Kind, ...] = (Kind.PICTURE,)

    @property
    def module(self) -> str:
        return f"pcacompress.{self.name}.method"


_TARGETS = frozenset({"max_size", "psnr"})
_RANKS = frozenset({"k", "variance", "solver", "center"})
_BOUNDS = frozenset({"max_error", "relative_error", "lossless"})
_VARIANTS = frozenset({"block", "colour", "mnf"})
STORED = "stored"
"""The method of an archive that holds its source file itself. It has no folder, and users cannot
ask for it."""

# The order matters: if several methods take the options and suit the source, the first is used.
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
