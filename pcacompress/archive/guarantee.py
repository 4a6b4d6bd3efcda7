"""What an archive promises about each of its samples."""

import math
import struct
from dataclasses import dataclass
from decimal import ROUND_UP, Context

from pcacompress.errors import damaged


@dataclass(frozen=True)
class Guarantee:
    """No sample is further than `bound` from its source. At 0, every bit is the same."""

    bound: float
    tightest: float
    """The lowest of the bands' own bounds."""
    from_noise: bool = False
    """Each band's bound is at most half of its noise's standard deviation."""
    visible_only: bool = False
    """Colour under alpha 0 is not kept."""
    partial: bool = False
    """Something else in the source, such as its GPS position, was left out or converted."""

    @property
    def exact(self) -> bool:
        """Whether every sample comes back bit for bit."""
        return not self.bound and not self.visible_only

    @property
    def lossless(self) -> bool:
        """Whether the samples are exact, and nothing else in the source was left out."""
        return self.exact and not self.partial

    def pack(self) -> bytes:
        """The value of its field in the header."""
        bounds = struct.pack("<2d", self.bound, self.tightest) if self.bound else b""
        return bytes([self.from_noise + 2 * self.visible_only + 4 * self.partial]) + bounds

    @classmethod
    def unpack(cls, value: bytes) -> "Guarantee":
        if len(value) not in (1, 17):
            raise damaged("its error bound has the wrong length")
        flags, bound, tightest = struct.unpack("<B2d", value.ljust(17, b"\0"))
        if not 0 <= tightest <= bound < math.inf:
            raise damaged("its error bound is impossible")
        return cls(bound, tightest, bool(flags & 1), bool(flags & 2), bool(flags & 4))

    def __str__(self) -> str:
        samples = "every visible sample" if self.visible_only else "every sample"
        if not self.bound:
            return "lossless" if self.lossless else f"{samples} exact"
        text = f"{samples} within {_rounded_up(self.bound)}"
        if self.tightest != self.bound:
            return f"{text}; each band within half of its own noise, down to {self.tightest:.6g}"
        return text + ", at most half of the noise" * self.from_noise


def _rounded_up(bound: float) -> str:
    """To six figures, and never less than it is."""
    return f"{float(Context(6, ROUND_UP).create_decimal(repr(float(bound)))):.6g}"
