"""The headers of a FITS file as lists of cards, and the FITS dialect of `Metadata.science`.

A card is its text without the last spaces. One with a long string has its CONTINUE lines in it.
"""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from pcacompress.formats.frames import Pick
from pcacompress.formats.keys import KeyFilter
from pcacompress.picture import Picture
from pcacompress.picture.physical import in_physical_units

Units = dict[str, Any]

CARD_BYTES = 80
AXES_KEYWORD = "ARRAXES"  # our own, for an array whose last two axes are not simply Y and X
CHECKSUMS = re.compile(r"Z?(CHECKSUM|DATASUM|HECKSUM)|DATAMD5")
STORAGE = re.compile(
    rf"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|NEXTEND|[PG]COUNT|GROUPS|BSCALE|BZERO|Z?BLANK|END"
    rf"|{AXES_KEYWORD}|{CHECKSUMS.pattern}"
)
TABLE = re.compile(r"TFIELDS|THEAP|T(TYPE|FORM|UNIT|DIM|BCOL|SCAL|ZERO|NULL)\d+")
TILING = re.compile(
    r"Z(IMAGE|TABLE|SIMPLE|TENSION|EXTEND|BLOCKED|[PG]COUNT|BITPIX|CMPTYPE|MASKCMP|QUANTIZ|DITHER0"
    r"|SCALE|ZERO|TILELEN|THEAP|NAXIS\d*|(TILE|NAME|VAL|FORM|CTYP)\d+)"
)
_NEEDED = re.compile(
    # World coordinates, with their distortions and the plate solutions of sky surveys.
    r"(WCS(AXES|NAME)|C(TYPE|UNIT|RVAL|RPIX|DELT|ROTA|NAME|RDER|SYER)\d+|(CD|PC|PV|PS)\d+_?\d+"
    r"|(LON|LAT)POLE|EQUINOX|RADESYS|REST(FRQ|WAV)|SPECSYS|SSYS(OBS|SRC)|VELOSYS|ZSOURCE)[A-Z]?"
    r"|EPOCH|RADECSYS|RESTFREQ|VELREF|ALTR(VAL|PIX)|OBSGEO-[XYZ]|(DATE|MJD)-?(OBS|AVG|BEG|END|REF.?)"
    r"|TIME(SYS|UNIT)|TREFPOS|[AB]P?_(ORDER|\d+_\d+)|WAT\d_\d+|LT[VM][\d_]+|(HG|CR)L[NT]_OBS"
    r"|[DR]SUN_...|PLATEID|PLT(RA|DEC).*|AMD[XY]\d+|PPO\d|CNPIX\d|[XY]PIX(EL)?SZ"
    r"|(C[PQ]|D2IM)(DIS|ERR)\d*[A-Z]?|(D[PQ]|D2IM)\d+[A-Z]?|AXISCORR"
    # The coordinates of a table's columns, and the parameters of random groups.
    r"|TC(TYP|UNI|RVL|RPX|DLT|ROT)\d+|P(TYPE|SCAL|ZERO)\d+"
    # Units, and the structure of the file and of its tables.
    r"|BUNIT|BTYPE|BMAJ|BMIN|BPA|BAYERPAT|EXTNAME|EXTVER|EXTLEVEL|INHERIT"
    rf"|{TABLE.pattern}|{TILING.pattern}|{STORAGE.pattern}"
)
_FIELD = re.compile(r"(?:HIERARCH ([^=]+)=|([^=]{,8})=|CONTINUE) *(?:'((?:[^']|'')*)'|([^/]*))(.*)")
_LOOKUP_TABLES = {
    "WCSDVARR": re.compile(r"C[PQ]DIS\d+[A-Z]?"),
    "D2IMARR": re.compile(r"D2IMDIS\d+|AXISCORR"),
}
"""The names of the images that hold distortions, and the keywords that call for them."""


def keyword(card: str) -> str:
    name = card[9:] if card[:9].upper() == "HIERARCH " else card[:8]
    return name.partition("=")[0].strip().upper()


def value_of(card: str) -> str:
    """As it is written, but without any quotes."""
    lines = (card[start : start + CARD_BYTES] for start in range(0, len(card), CARD_BYTES))
    parts = [found for line in lines if (found := _FIELD.match(line))]
    return "".join((part[3] or part[4] or "").rstrip().removesuffix("&") for part in parts)


def as_number(value: str) -> float:
    """FITS allows D in place of E."""
    return float(value.upper().replace("D", "E"))


def make_card(name: str, value: bool | float | str) -> str:
    """In the fixed format, which the mandatory keywords must have."""
    if isinstance(value, str):
        return f"{name:8}= '{value:8}'"
    return f"{name:8}= {'FT'[value] if isinstance(value, bool) else repr(value).upper():>20}"


def without(cards: Iterable[str], keywords: re.Pattern[str]) -> list[str]:
    return [card for card in cards if not keywords.fullmatch(keyword(card))]


def kept_cards(cards: Iterable[str], keys: KeyFilter) -> list[str]:
    """Those that the metadata policy lets through."""
    named = ((keyword(card), card) for card in cards)
    return [card for name, card in named if keys.keeps(name, bool(_NEEDED.fullmatch(name)))]


def after_loss(cards: list[str], picture: Picture) -> list[str]:
    """For an image that is not exact: with its history, and without limits that it now exceeds."""
    if not picture.loss:
        return cards
    lines = textwrap.wrap(f"Lossy compression by pcacompress: {picture.loss}", CARD_BYTES - 8)
    cards = [card for card in cards if not _is_exceeded(card, picture)]
    return appended(cards, [f"HISTORY {line}" for line in lines])


def _is_exceeded(card: str, picture: Picture) -> bool:
    name = keyword(card)
    if name not in ("DATAMIN", "DATAMAX"):
        return False
    values = in_physical_units(picture).colour
    try:
        limit = as_number(value_of(card))
    except ValueError:
        return False
    with np.errstate(all="ignore"):
        return bool((values < limit if name == "DATAMIN" else values > limit).any())


def appended(cards: list[str], more: list[str]) -> list[str]:
    """New cards take the place of blank ones at the end, which are room that was left for them."""
    used = len(cards)
    while used and not cards[used - 1].strip():
        used -= 1
    return [*cards[:used], *more, *cards[used + len(more) :]]


def coordinate_tables(cards: list[str]) -> set[str]:
    """The names of the units in which an image's world coordinates are looked up."""
    names = {value_of(card) for card in cards if re.match(r"PS\d+_0", card)}
    keywords = list(map(keyword, cards))
    return names | {name for name, by in _LOOKUP_TABLES.items() if any(map(by.fullmatch, keywords))}


def _only_needed(fits: Units) -> Units:
    """The headers of the primary unit and the image, and what its coordinates are looked up in."""
    image = fits["units"][fits["image"]]
    wanted = coordinate_tables(image["cards"])
    units = [
        unit
        for unit in fits["units"]
        if "data" not in unit
        or any(keyword(card) == "EXTNAME" and value_of(card) in wanted for card in unit["cards"])
    ]
    return {"units": units, "image": [unit is image for unit in units].index(True)}


def filtered(fits: Units, keys: KeyFilter) -> Units:
    kept = _only_needed(fits) if keys.policy == "none" else fits
    units = [{**unit, "cards": kept_cards(unit["cards"], keys)} for unit in kept["units"]]
    return {**kept, "units": units}


def narrowed(fits: Units, pick: Pick, samples: int) -> Units:
    """The world coordinates keep every axis, as the standard allows, and move to the band."""
    image = fits["units"][fits["image"]]
    cards = without(image["cards"], re.compile("DATAMIN|DATAMAX"))
    count = len(pick.stack.shape)
    for axis, index in pick.position.items():
        number = count - axis  # FITS counts from the fastest axis
        pattern = re.compile(rf"C(?:TYPE|RVAL|RPIX|DELT){number}([A-Z]?)")
        for system in sorted({found[1] for c in cards if (found := pattern.fullmatch(keyword(c)))}):
            cards = _shifted(cards, f"CRPIX{number}{system}", index)
            if f"WCSAXES{system}" not in map(keyword, cards):
                cards.insert(0, make_card(f"WCSAXES{system}", count))
    kept = _only_needed(fits)  # any other table may have a row for each band
    kept["units"][kept["image"]] = {"cards": cards}
    return kept


def _shifted(cards: list[str], name: str, index: int) -> list[str]:
    if name not in map(keyword, cards):
        cards = [*cards, make_card(name, 0.0)]
    return [
        make_card(name, as_number(value_of(card)) - index) if keyword(card) == name else card
        for card in cards
    ]
