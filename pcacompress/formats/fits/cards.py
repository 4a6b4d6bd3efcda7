"""The headers of a FITS file as lists of cards, which need no astropy to sift or to write.

A card is its text without the last spaces. One with a long string has its CONTINUE lines in it.
"""

import re
from typing import Any

from pcacompress.formats.frames import Pick
from pcacompress.formats.keys import KeyFilter

Units = dict[str, Any]

CARD_BYTES = 80
AXES_KEYWORD = "ARRAXES"  # our own, for an array whose last two axes are not simply Y and X
CHECKSUMS = re.compile(r"Z?(CHECKSUM|DATASUM|HECKSUM)|DATAMD5")
STORAGE = re.compile(
    rf"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|NEXTEND|[PG]COUNT|GROUPS|BSCALE|BZERO|Z?BLANK|END"
    rf"|{AXES_KEYWORD}|{CHECKSUMS.pattern}"
)
_NEEDED = re.compile(
    # World coordinates, with their distortions and the plate solutions of sky surveys.
    r"(WCS(AXES|NAME)|C(TYPE|UNIT|RVAL|RPIX|DELT|ROTA|NAME|RDER|SYER)\d+|(CD|PC|PV|PS)\d+_?\d+"
    r"|(LON|LAT)POLE|EQUINOX|RADESYS|REST(FRQ|WAV)|SPECSYS|SSYS(OBS|SRC)|VELOSYS|ZSOURCE)[A-Z]?"
    r"|EPOCH|RADECSYS|RESTFREQ|VELREF|ALTR(VAL|PIX)|OBSGEO-[XYZ]|(DATE|MJD)-?(OBS|AVG|BEG|END|REF.?)"
    r"|TIME(SYS|UNIT)|TREFPOS|[AB]P?_(ORDER|\d+_\d+)|WAT\d_\d+|LT[VM][\d_]+|(HG|CR)L[NT]_OBS"
    r"|[DR]SUN_...|PLATEID|PLT(RA|DEC).*|AMD[XY]\d+|PPO\d|CNPIX\d|[XY]PIX(EL)?SZ"
    # Units, and the structure of the file and of its tables.
    r"|BUNIT|BTYPE|BMAJ|BMIN|BPA|BAYERPAT|EXTNAME|EXTVER|INHERIT|TFIELDS|THEAP"
    rf"|T(TYPE|FORM|UNIT|DIM|BCOL|SCAL|ZERO|NULL)\d+|{STORAGE.pattern}"
)
_FIELD = re.compile(r"(?:HIERARCH ([^=]+)=|(.{8})= |CONTINUE) *(?:'((?:[^']|'')*)'|([^/]*))(.*)")


def keyword(card: str) -> str:
    return (card[9:].partition("=")[0] if card.startswith("HIERARCH ") else card[:8]).strip()


def make_card(name: str, value: bool | float | str) -> str:
    """In the fixed format, which the mandatory keywords must have."""
    if isinstance(value, str):
        return f"{name:8}= '{value:8}'"
    return f"{name:8}= {'FT'[value] if isinstance(value, bool) else repr(value).upper():>20}"


def _field(card: str) -> tuple[str, str, bool]:
    """A card's value and its comment, and whether the value is a string."""
    lines = (card[start : start + CARD_BYTES] for start in range(0, len(card), CARD_BYTES))
    parts = [found for line in lines if (found := _FIELD.match(line))]
    if not parts:
        return card[8:], "", True
    value = "".join((part[3] or part[4] or "").rstrip().removesuffix("&") for part in parts)
    return value, " ".join(part[5].strip(" /") for part in parts), parts[0][3] is not None


def _holds_coordinates(table: dict[str, Any], image: dict[str, Any]) -> bool:
    """Whether the image's world coordinates are looked up in this table."""
    wanted = {_field(card)[0] for card in image["cards"] if re.match(r"PS\d+_0", card)}
    return any(keyword(card) == "EXTNAME" and _field(card)[0] in wanted for card in table["cards"])


def _only(fits: Units, units: list[dict[str, Any]]) -> Units:
    image = fits["units"][fits["image"]]
    return {"units": units, "image": [unit is image for unit in units].index(True)}


def filtered(fits: Units, keys: KeyFilter) -> Units:
    def kept_cards(cards: list[str]) -> list[str]:
        return [
            card
            for card in cards
            if keys.keeps(keyword(card), bool(_NEEDED.fullmatch(keyword(card))))
        ]

    image = fits["units"][fits["image"]]
    needed = [
        unit for unit in fits["units"] if "data" not in unit or _holds_coordinates(unit, image)
    ]
    kept = _only(fits, needed if keys.policy == "none" else fits["units"])
    return {
        **kept,
        "units": [{**unit, "cards": kept_cards(unit["cards"])} for unit in kept["units"]],
    }


def narrowed(fits: Units, pick: Pick, samples: int) -> Units:
    """The world coordinates keep every axis, as the standard allows, and move to the band."""
    image = fits["units"][fits["image"]]
    cards = [card for card in image["cards"] if keyword(card) not in ("DATAMIN", "DATAMAX")]
    count = len(pick.stack.shape)
    for axis, index in pick.position.items():
        number = count - axis  # FITS counts from the fastest axis
        pattern = re.compile(rf"C(?:TYPE|RVAL|RPIX|DELT){number}([A-Z]?)")
        for system in sorted({found[1] for c in cards if (found := pattern.fullmatch(keyword(c)))}):
            cards = _shifted(cards, f"CRPIX{number}{system}", index)
            if f"WCSAXES{system}" not in map(keyword, cards):
                cards.insert(0, make_card(f"WCSAXES{system}", count))
    # Any other table may have a row for each band.
    kept = _only(
        fits, [u for u in fits["units"] if "data" not in u or _holds_coordinates(u, image)]
    )
    kept["units"][kept["image"]] = {"cards": cards}
    return kept


def _shifted(cards: list[str], name: str, index: int) -> list[str]:
    if name not in map(keyword, cards):
        cards = [*cards, make_card(name, 0.0)]
    return [
        make_card(name, float(_field(card)[0].replace("D", "E")) - index)
        if keyword(card) == name
        else card
        for card in cards
    ]
