"""Which units of a FITS file are images, what they are called, and which of them are data."""

import re
from collections import Counter
from collections.abc import Sequence

from pcacompress.formats.fits.header import Unit
from pcacompress.formats.fits.samples import Samples
from pcacompress.picture.carried import ArrayInfo
from pcacompress.samples.cube import MOST_AXES

_ROLE_KEYWORDS = ("EXTNAME", "EXTTYPE", "HDUCLAS2")
_NOT_DATA = re.compile(
    # Masks, flags, weights and uncertainties, anywhere in a name or as a word of it.
    r"MASK|FLAG|QUAL|BADPIX|WEIGHT|ERROR|UNCERT|SIGMA|VARIANCE|IVAR|NOISE|EXPOSURE|COVERAGE"
    r"|(?<![A-Z])(DQ|MSK|BPM|FLG|SEG|SEGMAP|CON|CTX|WHT|WGT|WT|WMAP|INVVAR|ERRS?|UNC|SIG|RMS|STD"
    r"|STDDEV|STAT|VAR|COV|EXP|EXPMAP|SAMP|TIME|AREA|PSF"
    # Coordinates and distortions.
    r"|WCSDVARR|D2IMARR|WCS|WAVE|WAVELENGTH|LAMBDA|RA|DEC|LAT|LATITUDE|LON|LONGITUDE)(?![A-Z])"
)
_DATA = re.compile(r"(SCI|SCIENCE|DATA|FLUX|IM|IMAGE|CCD|CHIP|AMP|SEGMENT)[\d_ ]*")


def images_of(units: Sequence[Unit]) -> list[tuple[Unit, ArrayInfo]]:
    """The images of two or more axes. Any other unit stays in the skeleton."""
    shapes = ((unit, unit.header.image_shape) for unit in units)
    images = [unit for unit, shape in shapes if 2 <= len(shape) <= MOST_AXES and all(shape)]
    first = next((unit for unit in images if not _has_other_role(unit)), None)
    primary_units = units[0].header.text("BUNIT")
    return [
        (
            unit,
            ArrayInfo(
                name,
                unit.header.image_shape,
                _is_data(unit, first, len(images)),
                unit.header.text("BUNIT") or primary_units or None,
            ),
        )
        for unit, name in zip(images, _names(images), strict=True)
    ]


def _names(images: Sequence[Unit]) -> list[str]:
    """EXTNAME; "SCI,2" where names repeat; and "SCI,HDU4" where their versions do too."""
    names = [unit.name for unit in images]
    for by_version in True, False:
        counts = Counter(names)
        for index, unit in enumerate(images):
            if counts[names[index]] > 1:
                version = unit.header.text("EXTVER") or "1"
                is_usable = by_version and version.isdecimal()
                names[index] = f"{unit.name},{version if is_usable else f'HDU{unit.number}'}"
    if len(set(names)) < len(names):  # an EXTNAME looks like one of the names made here
        return [f"HDU{unit.number}" for unit in images]
    return names


def _has_other_role(unit: Unit) -> bool:
    return any(_NOT_DATA.search(unit.header.text(name).upper()) for name in _ROLE_KEYWORDS)


def _is_data(unit: Unit, first: Unit | None, count: int) -> bool:
    """Integers may be flags, so after the `first` data image they need a sign that they are not."""
    samples = Samples.of(unit.header)
    is_real = samples.dtype.kind == "f" or bool(samples.scaling and samples.scaling.scale != 1)
    if first is None or _has_other_role(unit):
        return is_real and count == 1  # a bound can mean nothing else in a file of weights alone
    return is_real or unit is first or bool(_DATA.fullmatch(unit.name.upper()))
