"""What an archive promises about each of its samples."""

from dataclasses import dataclass
from decimal import ROUND_UP, Context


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

    @property
    def lossless(self) -> bool:
        return not self.bound and not self.visible_only

    def __str__(self) -> str:
        samples = "every visible sample" if self.visible_only else "every sample"
        if not self.bound:
            return f"{samples} exact" if self.visible_only else "lossless"
        text = f"{samples} within {_rounded_up(self.bound)}"
        if self.tightest != self.bound:
            return f"{text}; each band within half of its own noise, down to {self.tightest:.6g}"
        return text + ", at most half of the noise" * self.from_noise


def _rounded_up(bound: float) -> str:
    """To six figures, and never less than it is."""
    return f"{float(Context(6, ROUND_UP).create_decimal(repr(float(bound)))):.6g}"
