"""Parse sizes as people type them: 200kB, 1.5 MB, 2MiB, 150000, or 25% of the source."""

import re
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral

from pcacompress.errors import OptionError
from pcacompress.system.text import plain

_SIZE = re.compile(
    r"(\d{1,20}(?:[.,]\d{1,20})?|[.,]\d{1,20}) ?(?:(%)|(?:([kmg])(i?))?(?:b|bytes?)?)"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,_ ]\d{3})+(?!\d)")
"""Digits in groups of three, as in 150,000."""
_POWERS = {None: 0, "k": 1, "m": 2, "g": 3}


@dataclass(frozen=True)
class SizeCap:
    """A parsed `max_size`: a number of bytes or, if `relative`, a share of the source file's
    size."""

    amount: Fraction
    relative: bool = False

    def bytes_for(self, source_size: int | None) -> int:
        """The cap in whole bytes. An array or a Pillow image has no `source_size`."""
        if not self.relative:
            return int(self.amount)
        if source_size is None:
            raise OptionError("a size in % needs a source file; give this one in bytes")
        return int(self.amount * source_size)


def size_cap(value: object) -> SizeCap:
    """Read a whole number of bytes, or text. kB and KB are both 1000 bytes; KiB is 1024."""
    if isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()):
        value = int(value)
    text = plain(value)
    if grouped := _GROUPED.match(text):
        if re.fullmatch(r"\d+,\d{3} ?[mg].*", text):  # "1,500MB" could mean 1.5 MB or 1500 MB
            raise OptionError(f"the comma in {value!r} is ambiguous; use a point, or leave it out")
        text = re.sub(r"\D", "", grouped[0]) + text[grouped.end() :]
    if not (match := _SIZE.fullmatch(text)):
        raise OptionError(f"{value!r} is not a size such as 200kB, 1.5MB, 150000 or 25%")
    number, percent, prefix, binary = match.groups()
    amount = Fraction(number.replace(",", "."))
    if not amount:
        raise OptionError(f"a size must be above 0, not {value!r}")
    if percent:
        return SizeCap(amount / 100, relative=True)
    if not prefix and (amount.denominator > 1 or re.search(r"\.\d{3}$", number)):
        raise OptionError(f"{value!r} is not a whole number of bytes; add a unit, or % for a share")
    return SizeCap(amount * (1024 if binary else 1000) ** _POWERS[prefix])
