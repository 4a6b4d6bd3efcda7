"""An error bound as people type it: 2, 0.5, 1e-3, or 0.5% of the ordinary range."""

import math
import re
from dataclasses import dataclass
from numbers import Real

from pcacompress.errors import OptionError
from pcacompress.system.text import plain

_BOUND = re.compile(r"[+±]?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?(%?)")


@dataclass(frozen=True)
class ErrorBound:
    """In the data's own units or, if `relative`, a share of the ordinary range."""

    amount: float
    relative: bool = False


def error_bound(value: object) -> ErrorBound:
    """Read a number, or text."""
    if isinstance(value, Real) and not isinstance(value, bool):
        bound = ErrorBound(float(value))
    elif isinstance(value, str) and (match := _BOUND.fullmatch(plain(value))):
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]):  # a thousandfold apart
            raise OptionError(f"the comma in {value!r} is ambiguous; use a point, or leave it out")
        bound = ErrorBound(
            float(match[1].replace(",", ".")) / (100 if match[2] else 1), bool(match[2])
        )
    else:
        raise OptionError(f"{value!r} is not an error bound such as 2, 1e-3 or 0.5%")
    if not 0 <= bound.amount < math.inf:
        raise OptionError(f"an error bound must be finite and 0 or more, not {value!r}")
    return bound
