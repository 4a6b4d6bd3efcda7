"""Edit FITS headers, held as lists of cards: filter their keys, and move their coordinates.

A card here is its text without trailing spaces. A card with a long string includes its CONTINUE
lines. This is also the `fits` dialect of `formats/metadata/scientific_headers.py`.
"""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from pcacompress.formats.array_io import blocks
from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.picture import Picture

FitsHeaders = dict[str, Any]
"""The dialect's value. "units" lists the HDUs, and "image" is the index of the array's own. Each
HDU has its "cards". One that holds a lookup table for coordinates also has its "data"."""

CARD_BYTES = 80
AXES_KEYWORD = "ARRAXES"  # our own keyword, which names the axes if the last two are not Y and X
CHECKSUMS = re.compile(r"Z?(CHECKSUM|DATASUM|HECKSUM)|DATAMD5")
# The keywords that say how an array is stored. A new file gets its own.
STORAGE = re.compile(
    rf"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|NEXTEND|[PG]COUNT|GROUPS|BSCALE|BZERO|Z?BLANK|END"
    rf"|{AXES_KEYWORD}|{CHECKSUMS.pattern}"
)
TABLE = re.compile(r"TFIELDS|THEAP|T(TYPE|FORM|UNIT|DIM|BCOL|SCAL|ZERO|NULL)\d+")
TILING = re.compile(
    r"Z(IMAGE|TABLE|SIMPLE|TENSION|EXTEND|BLOCKED|[PG]COUNT|BITPIX|CMPTYPE|MASKCMP|QUANTIZ|DITHER0"
    r"|SCALE|ZERO|TILELEN|THEAP|NAXIS\d*|(TILE|NAME|VAL|FORM|CTYP)\d+)"
)
# The keywords that give the numbers their meaning, which even `--metadata none` keeps.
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
# One line of a card. Group 3 is a quoted value, and group 4 is any other value.
_FIELD = re.compile(r"(?:HIERARCH ([^=]+)=|([^=]{,8})=|CONTINUE) *(?:'((?:[^']|'')*)'|([^/]*))(.*)")
_LIMITS = re.compile("DATAMIN|DATAMAX")
_SECTIONS = re.compile(r"(DATA|TRIM|BIAS|CCD|DET|AMP|PRE|POST)SEC.?")  # IRAF's ranges of pixels
_PRIOR_DISTORTION = re.compile(r"(CPDIS|CPERR|DP)\d+[A-Z]?")
_LOOKUP_TABLES = {
    "WCSDVARR": re.compile(r"C[PQ]DIS\d+[A-Z]?"),
    "D2IMARR": re.compile(r"D2IMDIS\d+|AXISCORR"),
}
"""The names of the HDUs that hold distortion tables, and the keywords that refer to each."""


def keyword(card: str) -> str:
    name = card[9:] if card[:9].upper() == "HIERARCH " else card[:8]
    return name.partition("=")[0].strip().upper()


def value_of(card: str) -> str:
    """The card's value as it is written, without any quotes."""
    lines = (card[start : start + CARD_BYTES] for start in range(0, len(card), CARD_BYTES))
    parts = [match for line in lines if (match := _FIELD.match(line))]
    return "".join((part[3] or part[4] or "").rstrip().removesuffix("&") for part in parts)


def as_number(value: str) -> float:
    """Parse a FITS number, whose exponent may have D in place of E."""
    return float(value.upper().replace("D", "E"))


def make_card(name: str, value: bool | float | str) -> str:
    """Make a card in the standard's fixed format, which the mandatory keywords must have."""
    if isinstance(value, str):
        return f"{name:8}= '{value:8}'"
    if isinstance(value, bool):
        return f"{name:8}= {'T' if value else 'F':>20}"
    return f"{name:8}= {repr(value).upper():>20}"


def without(cards: Iterable[str], keywords: re.Pattern[str]) -> list[str]:
    return [card for card in cards if not keywords.fullmatch(keyword(card))]


def kept_cards(cards: Iterable[str], keys: KeyFilter) -> list[str]:
    """The cards that the metadata filter keeps."""
    named = ((keyword(card), card) for card in cards)
    return [
        card
        for name, card in named
        if keys.keeps(name, bool(_NEEDED.fullmatch(name)), has_namespace=True)
    ]


def after_loss(cards: list[str], picture: Picture) -> list[str]:
    """For a lossy picture, add a HISTORY card, and drop a DATAMIN or DATAMAX that it exceeds."""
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
    array = picture.to_array()
    metadata = picture.metadata
    for key in blocks(array.shape):
        values = array[key]
        if metadata.scaling:
            values = metadata.scaling.physical(values, metadata.nodata_in(array.dtype))
        with np.errstate(all="ignore"):
            if (values < limit if name == "DATAMIN" else values > limit).any():
                return True
    return False


def appended(cards: list[str], more: list[str]) -> list[str]:
    """Append `more`, in place of any blank cards at the end, which are room left for new ones."""
    end = len(cards)
    while end and not cards[end - 1].strip():
        end -= 1
    return [*cards[:end], *more, *cards[end + len(more) :]]


def coordinate_tables(cards: list[str]) -> set[str]:
    """The names of the HDUs that hold lookup tables for this image's world coordinates."""
    names = {value_of(card) for card in cards if re.match(r"PS\d+_0", card)}
    keywords = list(map(keyword, cards))
    return names | {
        name for name, pattern in _LOOKUP_TABLES.items() if any(map(pattern.fullmatch, keywords))
    }


def _extension_name(cards: list[str]) -> str:
    return next((value_of(card) for card in cards if keyword(card) == "EXTNAME"), "")


def _only_needed(fits: FitsHeaders) -> FitsHeaders:
    """Keep only the primary header, the image's header, and its coordinates' lookup tables."""
    image = fits["units"][fits["image"]]
    wanted = coordinate_tables(image["cards"])
    hdus = [
        hdu for hdu in fits["units"] if "data" not in hdu or _extension_name(hdu["cards"]) in wanted
    ]
    position = next(index for index, hdu in enumerate(hdus) if hdu is image)
    return {**fits, "units": hdus, "image": position}


def filtered(fits: FitsHeaders, keys: KeyFilter) -> FitsHeaders:
    kept = _only_needed(fits) if keys.policy == "none" else fits
    hdus = [{**hdu, "cards": kept_cards(hdu["cards"], keys)} for hdu in kept["units"]]
    return {**kept, "units": hdus}


def narrowed(fits: FitsHeaders, pick: CubeFrame, samples_per_pixel: int) -> FitsHeaders:
    """Shift the world coordinates to one band. They keep all their axes, as the standard allows."""
    image = fits["units"][fits["image"]]
    cards = without(image["cards"], _LIMITS)
    count = len(pick.cube.shape)
    for axis, index in pick.position.items():
        number = count - axis  # FITS counts from the fastest axis
        for system in _systems(cards, number):
            cards = _shifted(cards, f"CRPIX{number}{system}", index)
            if f"WCSAXES{system}" not in map(keyword, cards):
                cards.insert(0, make_card(f"WCSAXES{system}", count))
    kept = _only_needed(fits)  # other tables might have a row for each band
    kept["units"][kept["image"]] = {"cards": cards}
    return kept


def cropped(fits: FitsHeaders, crop: Crop) -> FitsHeaders:
    """Shift every coordinate system, and the distortion tables, to the window's corner."""
    axes = fits.get("axes", "YX")[::-1]  # FITS counts from the fastest axis
    shifts = {axes.index("X") + 1: crop.left, axes.index("Y") + 1: crop.top}
    is_prior = any(re.match(r"CPDIS\d", card) for card in fits["units"][fits["image"]]["cards"])
    # The lookup tables that are indexed by pixel position, and so must be shifted too.
    tables = {"D2IMARR", "WCSDVARR"} if is_prior else {"D2IMARR"}
    hdus = []
    for hdu in fits["units"]:
        cards = hdu["cards"]
        if "data" not in hdu:
            cards = _moved(cards, shifts)
        elif _extension_name(cards) in tables:
            for number, shift in shifts.items():
                cards = _shifted(cards, f"CRVAL{number}", shift)
        hdus.append({**hdu, "cards": cards})
    return {**fits, "units": hdus}


def _moved(cards: list[str], shifts: dict[int, int]) -> list[str]:
    """Adjust an image's header for a window.

    `shifts` gives its first pixel along each FITS axis.
    """
    cards = without(without(cards, _LIMITS), _SECTIONS)
    if any(re.match(r"CPDIS\d", card) and value_of(card).lower() != "lookup" for card in cards):
        cards = without(cards, _PRIOR_DISTORTION)  # a formula, which we cannot shift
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
    """The letters of the coordinate systems that describe this axis; "" for the primary one."""
    pattern = re.compile(rf"(?:C(?:TYPE|RVAL|RPIX|DELT)|(?:CD|PC)\d+_){number}([A-Z]?)")
    return sorted({match[1] for card in cards if (match := pattern.fullmatch(keyword(card)))})


def _shifted(cards: list[str], name: str, shift: int) -> list[str]:
    """Subtract `shift` from this keyword's value. A keyword that is absent counts as 0."""

    def shifted_value(value: str) -> float:
        return (int(value) if value.strip().isdecimal() else as_number(value)) - shift

    if name not in map(keyword, cards):
        cards = [*cards, make_card(name, 0.0)]
    return [
        make_card(name, shifted_value(value_of(card))) if keyword(card) == name else card
        for card in cards
    ]
