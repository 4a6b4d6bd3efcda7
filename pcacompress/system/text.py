"""Names and sizes as people read them, in a terminal or on a plot."""

import math
import unicodedata
from collections.abc import Sequence

# Controls, undecodable bytes and line separators; and the marks that reorder a line.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: str) -> str:
    """`text` on one line, with anything that a terminal would act on written as an escape."""
    return "".join(
        escaped(character)
        if unicodedata.category(character) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(character) in _UNSAFE_DIRECTIONS
        else character
        for character in text
    )


def plain(text: object) -> str:
    """What someone typed, in lower case, with full-width digits and signs as their ASCII twins."""
    return unicodedata.normalize("NFKC", str(text)).strip().lower()


def escaped(character: str) -> str:
    r"""A character in the form \x1b or \u5199."""
    return character.encode("unicode_escape").decode("ascii")


def size_text(size: int) -> str:
    """A byte count to three figures, in decimal units."""
    rounded = float(f"{size:.3g}")
    for unit, factor in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if rounded >= factor:
            return f"{rounded / factor:#.3g}".rstrip(".") + f" {unit}"
    return f"{size} B"


def psnr_text(psnr: float, decimals: int = 2) -> str:
    """A PSNR in dB, or "exact"."""
    return "exact" if psnr == math.inf else f"{psnr:.{decimals}f} dB"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines, with names to the left in the first column and figures to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", name.ljust(first), *map(str.rjust, figures, others)])
        for name, *figures in rows
    ]
