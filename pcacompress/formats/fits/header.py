"""Parse FITS headers, and step through a file from one HDU to the next.

We do not use astropy here, because it repairs faulty cards, and they must be restored as they were.
"""

import io
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

from pcacompress.formats.fits.cards import CARD_BYTES, appended, keyword, make_card, value_of

RECORD_BYTES = 2880  # headers and data are padded to a multiple of this

_MOST_AXES = 999
_END = re.compile(r"END(?![A-Z0-9_-])")
_STARTS = (b"XTENSION", b"SIMPLE  ")  # the keywords that a header may start with


def padding(size: int) -> int:
    """The number of bytes that must follow `size` bytes, to fill the last record."""
    return -size % RECORD_BYTES


@dataclass(frozen=True)
class Header:
    """The cards before END.

    They are decoded as Latin-1, so even malformed ones keep their bytes.
    """

    cards: list[str]

    @classmethod
    def read(cls, stream: BinaryIO) -> "Header":
        """Read a header, and leave the stream at the end of its last record."""
        cards: list[list[str]] = []
        while record := stream.read(RECORD_BYTES).decode("latin-1"):
            for start in range(0, len(record), CARD_BYTES):
                line = record[start : start + CARD_BYTES]
                if _END.match(line):
                    return cls(["".join(lines).rstrip(" ") for lines in cards])
                if not cards or not line.startswith("CONTINUE"):
                    cards.append([])
                cards[-1].append(line)
        raise EOFError("a header has no END card")

    def to_bytes(self) -> bytes:
        text = "".join(
            card.ljust(CARD_BYTES * math.ceil(max(len(card), 1) / CARD_BYTES))
            for card in (*self.cards, "END")
        )
        return text.encode("latin-1") + b" " * padding(len(text))

    @cached_property
    def _by_keyword(self) -> dict[str, str]:
        return {keyword(card): card for card in reversed(self.cards)}  # the first one counts

    def text(self, name: str) -> str:
        """A keyword's value as text; empty if the keyword is absent."""
        return value_of(self._by_keyword.get(name, "")).strip()

    def count(self, name: str, default: int | None = None) -> int:
        """A keyword's value, which must be a whole number and not negative."""
        text = self.text(name)
        if not text and default is not None:
            return default
        if not re.fullmatch(r"\+?[0-9]+", text):
            raise ValueError(f"its {name} is {repr(text) if text else 'missing'}")
        return int(text)

    def having(self, values: Mapping[str, int | str]) -> "Header":
        """Set these keywords. A card that already has the right value is left as it is."""
        new = {
            name: make_card(name, value)
            for name, value in values.items()
            if self.text(name) != str(value)
        }
        cards = [new.get(keyword(card), card) for card in self.cards]
        return Header(appended(cards, [new[name] for name in new if name not in self._by_keyword]))

    @property
    def is_tiled(self) -> bool:
        """Whether the HDU is a table that holds a tile-compressed image."""
        return self.text("XTENSION") == "BINTABLE" and self.text("ZIMAGE") == "T"

    @property
    def columns(self) -> list[str]:
        """The names of a table's columns."""
        return [self.text(name) for name in self._by_keyword if name.startswith("TTYPE")]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The image's shape in NumPy's order; empty if the HDU is not an image."""
        if self.is_tiled:
            return self._shape("ZNAXIS") if self.data_bytes else ()
        is_plain = self.count("PCOUNT", 0) == 0 and self.count("GCOUNT", 1) == 1
        is_image = self.text("XTENSION") == "IMAGE" or keyword(self.cards[0]) == "SIMPLE"
        return self._shape("NAXIS") if is_image and is_plain else ()

    def _shape(self, name: str) -> tuple[int, ...]:
        if (count := self.count(name)) > _MOST_AXES:
            raise ValueError(f"its {name} is {count}")
        return tuple(self.count(f"{name}{number}") for number in range(count, 0, -1))

    def bitpix(self, name: str = "BITPIX") -> int:
        if not re.fullmatch(r"\+?(8|16|32|64)|-(32|64)", text := self.text(name)):
            raise ValueError(f"its {name} is {repr(text) if text else 'missing'}")
        return int(text)

    @cached_property
    def data_bytes(self) -> int:
        """The size of the data that follow, without their padding."""
        shape = self._shape("NAXIS")
        if not shape:
            return 0
        if self.text("GROUPS") == "T" and shape[-1] == 0:  # random groups
            shape = shape[:-1]
        samples = self.count("GCOUNT", 1) * (self.count("PCOUNT", 0) + math.prod(shape))
        return samples * abs(self.bitpix()) // 8


@dataclass(frozen=True)
class Hdu:
    """A header and data unit (HDU), and where its parts lie in the file."""

    number: int
    header: Header
    start: int
    data_start: int
    end: int
    """The offset after its padding. Some writers do not pad the last HDU."""

    @property
    def name(self) -> str:
        """Its EXTNAME or, if it has none, its place in the file."""
        name = "".join(filter(str.isprintable, self.header.text("EXTNAME")))
        return name or (f"HDU{self.number}" if self.number else "PRIMARY")

    def data(self, stream: BinaryIO) -> bytes:
        stream.seek(self.data_start)
        return stream.read(self.header.data_bytes)


def hdus_of(stream: BinaryIO) -> Iterator[Hdu]:
    """Yield every HDU, checked against the file's size. Other bytes may follow the last one."""
    size = stream.seek(0, io.SEEK_END)
    start = 0
    number = 0
    stream.seek(0)
    while stream.read(8) in _STARTS:
        stream.seek(start)
        header = Header.read(stream)
        data_start = stream.tell()
        length = header.data_bytes
        if data_start + length > size:
            raise EOFError(f"the data of HDU {number} run past its end")
        end = min(data_start + length + padding(length), size)
        yield Hdu(number, header, start, data_start, end)
        start = stream.seek(end)
        number = number + 1
