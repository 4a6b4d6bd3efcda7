"""An archive's guarantee: how far any decoded sample can be from its source."""

import math
import struct
from dataclasses import dataclass
from decimal import ROUND_UP, Context

from pcacompress.errors import damaged

_FROM_NOISE, _VISIBLE_ONLY, _NOTHING_LEFT_OUT = 1, 2, 4
"""The bits of the field's first byte."""


@dataclass(frozen=True)
class Guarantee:
    """No sample is further than `bound` from its source. At 0, every bit is the same."""

    bound: float
    tightest: float
    """The smallest bound of any band. `bound` is the largest."""
    from_noise: bool = False
    """Each band's bound is at most half of its noise's standard deviation."""
    visible_only: bool = False
    """The hidden colour of fully transparent pixels is not kept."""
    partial: bool = False
    """Something else in the source, such as its GPS position, may have been left out or converted.
    Release 0.2.0 did not record that, so this is true of all its archives."""
    relative: float = 0
    """If above 0, each sample is also within this share of its own value."""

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
        numbers = [self.bound, self.tightest] if self.bound else []
        if self.relative:
            numbers.append(self.relative)
        flags = 0 if self.partial else _NOTHING_LEFT_OUT
        if self.from_noise:
            flags |= _FROM_NOISE
        if self.visible_only:
            flags |= _VISIBLE_ONLY
        return struct.pack(f"<B{len(numbers)}d", flags, *numbers)

    @classmethod
    def unpack(cls, field_bytes: bytes) -> "Guarantee":
        if len(field_bytes) not in (1, 17, 25):  # the flags, and then 0, 2 or 3 numbers
            raise damaged("its error bound has the wrong length")
        flags, bound, tightest, relative = struct.unpack("<B3d", field_bytes.ljust(25, b"\0"))
        is_share = 0 < relative < 1 and bound > 0
        if not 0 <= tightest <= bound < math.inf or (relative and not is_share):
            raise damaged("its error bound is impossible")
        return cls(
            bound,
            tightest,
            from_noise=bool(flags & _FROM_NOISE),
            visible_only=bool(flags & _VISIBLE_ONLY),
            partial=not flags & _NOTHING_LEFT_OUT,
            relative=relative,
        )

    def __str__(self) -> str:
        samples = "every visible sample" if self.visible_only else "every sample"
        if not self.bound:
            return "lossless" if self.lossless else f"{samples} exact"
        if self.relative:
            return f"{samples} within {_rounded_up(self.relative, 2)}% of its own value"
        text = f"{samples} within {_rounded_up(self.bound)}"
        if self.tightest == self.bound:
            return f"{text}, at most half of the noise" if self.from_noise else text
        if self.from_noise:
            return f"{text}; each band within half of its noise (tightest: {self.tightest:.6g})"
        return f"{text}; each band within its own bound (tightest: {_rounded_up(self.tightest)})"


def _rounded_up(bound: float, exponent: int = 0) -> str:
    """`bound * 10**exponent` as text, rounded up to six figures so that it is still a true
    bound."""
    figures = Context(6, ROUND_UP).create_decimal(repr(float(bound)))
    return f"{float(figures.scaleb(exponent)):.6g}"
