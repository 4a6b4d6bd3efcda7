"""Format names, numbers and tables for people to read, in a terminal or on a plot."""

import math
import unicodedata
from collections.abc import Sequence

# The Unicode categories of control characters, undecodable bytes and line separators, and the
# classes of the characters that change the direction of a line.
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
    """Normalise what a user typed: strip it, lower its case, and make full-width digits ASCII."""
    return unicodedata.normalize("NFKC", str(text)).strip().lower()


def escaped(character: str) -> str:
    """Write a character as a Python escape sequence."""
    return character.encode("unicode_escape").decode("ascii")


def size_text(size: int) -> str:
    """Format a number of bytes to three significant digits, such as "61.8 kB"."""
    rounded = float(f"{size:.3g}")
    for unit, factor in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if rounded >= factor:
            return f"{rounded / factor:#.3g}".rstrip(".") + f" {unit}"
    return f"{size} B"


def count_text(count: int, noun: str) -> str:
    """Format a count with its noun, such as "1 file" or "1,200 files"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def psnr_text(psnr: float, decimals: int = 2) -> str:
    """Format a PSNR in dB. An infinite one reads "exact"."""
    return "exact" if psnr == math.inf else f"{psnr:.{decimals}f} dB"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay rows out as indented lines. The first column is aligned left, and the others right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows
    ]
