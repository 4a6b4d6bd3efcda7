"""The headers of a FITS file as lists of cards, and the FITS dialect of `Metadata.science`.

A card is its text without the last spaces. One with a long string has its CONTINUE lines in it.
"""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from pcacompress.formats.blocks import blocks
from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.keys import KeyFilter
from pcacompress.picture import Picture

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
_LIMITS = re.compile("DATAMIN|DATAMAX")
_SECTIONS = re.compile(r"(DATA|TRIM|BIAS|CCD|DET|AMP|PRE|POST)SEC.?")  # in pixels, as IRAF has them
_PRIOR_DISTORTION = re.compile(r"(CPDIS|CPERR|DP)\d+[A-Z]?")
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
    if not _LIMITS.fullmatch(name):
        return False
    try:
        limit = as_number(value_of(card))
    except ValueError:
        return False
    array, metadata = picture.to_array(), picture.metadata
    for key in blocks(array.shape):
        values = array[key]
        if metadata.scaling:
            values = metadata.scaling.physical(values, metadata.nodata_in(array.dtype))
        with np.errstate(all="ignore"):
            if (values < limit if name == "DATAMIN" else values > limit).any():
                return True
    return False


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


def _name(cards: list[str]) -> str:
    return next((value_of(card) for card in cards if keyword(card) == "EXTNAME"), "")


def _only_needed(fits: Units) -> Units:
    """The headers of the primary unit and the image, and what its coordinates are looked up in."""
    image = fits["units"][fits["image"]]
    wanted = coordinate_tables(image["cards"])
    units = [unit for unit in fits["units"] if "data" not in unit or _name(unit["cards"]) in wanted]
    return {**fits, "units": units, "image": [unit is image for unit in units].index(True)}


def filtered(fits: Units, keys: KeyFilter) -> Units:
    kept = _only_needed(fits) if keys.policy == "none" else fits
    units = [{**unit, "cards": kept_cards(unit["cards"], keys)} for unit in kept["units"]]
    return {**kept, "units": units}


def narrowed(fits: Units, pick: Pick, samples: int) -> Units:
    """The world coordinates keep every axis, as the standard allows, and move to the band."""
    image = fits["units"][fits["image"]]
    cards = without(image["cards"], _LIMITS)
    count = len(pick.cube.shape)
    for axis, index in pick.position.items():
        number = count - axis  # FITS counts from the fastest axis
        for system in _systems(cards, number):
            cards = _shifted(cards, f"CRPIX{number}{system}", index)
            if f"WCSAXES{system}" not in map(keyword, cards):
                cards.insert(0, make_card(f"WCSAXES{system}", count))
    kept = _only_needed(fits)  # any other table may have a row for each band
    kept["units"][kept["image"]] = {"cards": cards}
    return kept


def cropped(fits: Units, crop: Crop) -> Units:
    """Every system of coordinates moves with the window, and so do the distortions' tables."""
    axes = fits.get("axes", "YX")[::-1]  # FITS counts from the fastest axis
    shifts = {axes.index("X") + 1: crop.left, axes.index("Y") + 1: crop.top}
    is_prior = any(re.match(r"CPDIS\d", card) for card in fits["units"][fits["image"]]["cards"])
    tables = {"D2IMARR", "WCSDVARR"} if is_prior else {"D2IMARR"}  # those that take pixels
    units = []
    for unit in fits["units"]:
        cards = unit["cards"]
        if "data" not in unit:
            cards = _moved(cards, shifts)
        elif _name(cards) in tables:
            for number, shift in shifts.items():
                cards = _shifted(cards, f"CRVAL{number}", shift)
        units.append({**unit, "cards": cards})
    return {**fits, "units": units}


def _moved(cards: list[str], shifts: dict[int, int]) -> list[str]:
    """An image's header, for a window that starts so many pixels along each axis."""
    cards = without(without(cards, _LIMITS), _SECTIONS)
    if any(re.match(r"CPDIS\d", card) and value_of(card).lower() != "lookup" for card in cards):
        cards = without(cards, _PRIOR_DISTORTION)  # a formula of the old pixel coordinates
    names = set(map(keyword, cards))
    for number, shift in shifts.items():
        for system in _systems(cards, number):
            cards = _shifted(cards, f"CRPIX{number}{system}", shift)
        if names & {f"LTV{number}", f"LTM{number}_{number}"}:
            cards = _shifted(cards, f"LTV{number}", shift)
        if f"CNPIX{number}" in names:  # the first pixel's place on a survey's plate
            cards = _shifted(cards, f"CNPIX{number}", -shift)
    return cards


def _systems(cards: list[str], number: int) -> list[str]:
    """The letters of the coordinate systems that describe this axis. The main one has none."""
    pattern = re.compile(rf"(?:C(?:TYPE|RVAL|RPIX|DELT)|(?:CD|PC)\d+_){number}([A-Z]?)")
    return sorted({found[1] for card in cards if (found := pattern.fullmatch(keyword(card)))})


def _shifted(cards: list[str], name: str, shift: int) -> list[str]:
    """With `shift` taken from this keyword's value, which is 0 by default."""

    def less(value: str) -> float:
        return (int(value) if value.strip().isdecimal() else as_number(value)) - shift

    if name not in map(keyword, cards):
        cards = [*cards, make_card(name, 0.0)]
    return [make_card(name, less(value_of(c))) if keyword(c) == name else c for c in cards]
