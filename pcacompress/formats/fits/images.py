"""Find the images in a FITS file, name them, and guess which are data rather than masks."""

import re
from collections import Counter
from collections.abc import Sequence

from pcacompress.formats.fits.header import Hdu
from pcacompress.formats.fits.samples import SampleFormat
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


def images_of(hdus: Sequence[Hdu]) -> list[tuple[Hdu, ArrayInfo]]:
    """The images that have two or more axes. Every other HDU stays in the skeleton."""
    shapes = ((hdu, hdu.header.image_shape) for hdu in hdus)
    images = [hdu for hdu, shape in shapes if 2 <= len(shape) <= MOST_AXES and all(shape)]
    first_data = next((hdu for hdu in images if not _has_other_role(hdu)), None)
    described = []
    for hdu, name in zip(images, _names(images), strict=True):
        is_data = _is_data(hdu, first_data, len(images))
        units = hdu.header.text("BUNIT") or hdus[0].header.text("BUNIT") or None
        described.append((hdu, ArrayInfo(name, hdu.header.image_shape, is_data, units)))
    return described


def _names(images: Sequence[Hdu]) -> list[str]:
    """A unique name for each image.

    It is the EXTNAME, such as "SCI". If that repeats, EXTVER is added ("SCI,2"). If that repeats
    too, the HDU's number is added instead ("SCI,HDU4").
    """
    names = [hdu.name for hdu in images]
    for by_version in True, False:
        counts = Counter(names)
        for index, hdu in enumerate(images):
            if counts[names[index]] > 1:
                version = hdu.header.text("EXTVER") or "1"
                is_usable = by_version and version.isdecimal()
                names[index] = f"{hdu.name},{version if is_usable else f'HDU{hdu.number}'}"
    if len(set(names)) < len(names):  # an EXTNAME looks like one of the names made here
        return [f"HDU{hdu.number}" for hdu in images]
    return names


def _has_other_role(hdu: Hdu) -> bool:
    """Whether its name says that it is a mask, weights, errors or coordinates."""
    return any(_NOT_DATA.search(hdu.header.text(name).upper()) for name in _ROLE_KEYWORDS)


def _is_data(hdu: Hdu, first: Hdu | None, count: int) -> bool:
    """Whether a bound that names no array applies to this image, which is one of `count`.

    Integers may be flags. So an integer image is data only if it is the `first` that has no other
    role, or if it has a name such as SCI.
    """
    samples = SampleFormat.of(hdu.header)
    is_real = samples.dtype.kind == "f" or bool(samples.scaling and samples.scaling.scale != 1)
    if first is None or _has_other_role(hdu):
        return is_real and count == 1  # if it is the only image, a bound must be meant for it
    return is_real or hdu is first or bool(_DATA.fullmatch(hdu.name.upper()))
