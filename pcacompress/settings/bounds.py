"""Parse error bounds as people type them, such as 2, 0.5%, "noise" or 0,2,2."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Protocol, TypeAlias

from pcacompress.errors import OptionError
from pcacompress.system.text import plain

_NUMBER = re.compile(r"[+±]?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?(%?)")
_EXAMPLES = "an error bound such as 2, 1e-3, 0.5% or noise, or a list such as 0,2,2"


@dataclass(frozen=True)
class Amount:
    """One bound, in the data's own units. If `is_share`, it is a share of the percentile range."""

    value: float
    is_share: bool = False

    def __str__(self) -> str:
        return f"{100 * self.value:.10g}%" if self.is_share else f"{self.value:.10g}"


@dataclass(frozen=True)
class ErrorBound:
    """A parsed `max_error`. It has one amount for all the bands, one for each band, or no amounts
    if the noise is to set them."""

    amounts: tuple[Amount, ...] = ()
    per_band: bool = False
    decimal_comma: str | None = None
    """The text as it was typed, if it was like "0,5". That could also be a list for two bands."""

    def __str__(self) -> str:
        return ", ".join(map(str, self.amounts)) or "noise"

    @property
    def from_noise(self) -> bool:
        return not self.amounts

    @property
    def is_absolute(self) -> bool:
        """Whether the bound depends on the data's units. 0, a percentage and "noise" do not."""
        return any(amount.value and not amount.is_share for amount in self.amounts)

    def for_bands(self, count: int, has_alpha: bool = False) -> tuple[Amount, ...]:
        """One amount for each of `count` bands. A list may have one more entry, for alpha. That
        entry is ignored, since alpha is always exact."""
        lengths = (count, count + 1) if has_alpha else (count,)
        if self.decimal_comma and 2 in lengths:
            text = self.decimal_comma
            raise OptionError(
                f"the comma in {text!r} is ambiguous, because there are 2 bands; write "
                f"{text.replace(',', '.')} for one bound, or [{text}] for one for each band"
            )
        if not self.per_band:
            return self.amounts * count
        if len(self.amounts) not in lengths:
            bands = "is 1 band" if count == 1 else f"are {count} bands"
            raise OptionError(
                f"there {bands}, but the list of error bounds has {len(self.amounts)}"
            )
        return self.amounts[:count]


class _Array(Protocol):
    def tolist(self) -> object: ...


MaxError: TypeAlias = float | str | Sequence[float | str] | _Array | ErrorBound
"""Every form of `max_error` that `error_bound` accepts."""


def error_bound(value: object) -> ErrorBound:
    """Read any value of `max_error`: a number, a sequence or array of numbers, or text."""
    if isinstance(value, ErrorBound):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        return _parse_text(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes) and value:
        return _per_band(value)
    return ErrorBound((_amount(value, _EXAMPLES),))


def band_bounds_text(value: object) -> str | None:
    """A `max_error` that lists a bound for each band, as text that `error_bound` reads again."""
    if value is None or not (bound := error_bound(value)).per_band:
        return None
    return ";".join(map(str, bound.amounts))


def relative_bound(value: object) -> float:
    """Read a value of `relative_error`, such as 0.01 or "1%", as a share from 0 to under 1."""
    amount = _amount(value, "a relative error such as 1% or 0.01")
    if amount.value >= 1:
        hint = "" if amount.is_share else f"; for {amount.value:g} percent, write {amount.value:g}%"
        raise OptionError(f"a relative error must be under 100%, not {value!r}{hint}")
    return amount.value


def _parse_text(typed: str) -> ErrorBound:
    text = plain(typed)
    if text == "noise":
        return ErrorBound()
    if _NUMBER.fullmatch(text) or not re.search(r"[,;\[]", text):
        could_be_list = re.search(r"\d,\d", text)
        return ErrorBound(
            (_amount(typed, _EXAMPLES),), decimal_comma=text if could_be_list else None
        )
    if text[0] + text[-1] in ("[]", "()"):
        text = text[1:-1]
    # People who write decimal commas put semicolons, or at least spaces, between the numbers.
    if ";" in text:
        return _per_band(text.split(";"))
    if ", " in text and re.search(r"\d,\d", text):
        raise OptionError(
            f"the commas in {typed!r} are ambiguous; use decimal points, or put ; between bounds"
        )
    return _per_band(text.split(","))


def _per_band(values: Iterable[object]) -> ErrorBound:
    amounts = (_amount(value, "a band's error bound such as 0, 2 or 0.5%") for value in values)
    return ErrorBound(tuple(amounts), per_band=True)


def _amount(value: object, expected: str) -> Amount:
    """Parse one number or percentage. `expected` describes a valid one, for the error message."""
    if isinstance(value, Real) and not isinstance(value, bool):
        amount = Amount(float(value))
    elif isinstance(value, str) and (match := _NUMBER.fullmatch(plain(value))):
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]):  # "1,000" could mean 1 or 1000
            raise OptionError(f"the comma in {value!r} is ambiguous; use a point, or leave it out")
        number = float(match[1].replace(",", "."))
        amount = Amount(number / 100, is_share=True) if match[2] else Amount(number)
    else:
        raise OptionError(f"{value!r} is not {expected}")
    if not 0 <= amount.value < math.inf:
        raise OptionError(f"an error bound must be finite and 0 or more, not {value!r}")
    return amount
