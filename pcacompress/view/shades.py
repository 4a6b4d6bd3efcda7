"""Convert samples of any type to the 8-bit shades that a screen shows."""

from dataclasses import replace

import numpy as np

from pcacompress.patch.encoder.light import Light
from pcacompress.picture import Picture, opaque
from pcacompress.samples.layout import Layout, Mask, Pixels
from pcacompress.samples.ranges import survey
from pcacompress.system.threads import strips

Stretch = tuple[float, float]
"""The values that are shown as black and as white."""

_MOST_LABELS = 32  # an exact grey picture whose values are all below this may be a label image
_MIN_IS_WHITE = 0  # the value of a TIFF's photometric tag for an inverted grey picture
_DISPLAY_GAMMA = 2.2
_PNG_GAMMA_UNIT = 100_000  # a gAMA chunk holds the gamma times this


def in_shades(picture: Picture, is_band: bool) -> tuple[Picture, Stretch | None]:
    """Convert a picture to uint8, with its no-data values transparent. Also return any stretch.

    For complex samples, the magnitude is shown.
    """
    colour = picture.colour
    alpha = picture.alpha
    stretch = None
    if picture.metadata.is_complex:
        colour = np.hypot(colour[..., :1], colour[..., 1:])
    missing = _missing(picture, colour)
    display = picture.metadata.science.get("display", {}) if colour.shape[2] == 1 else {}
    if "colormap" in display and colour.dtype.kind == "u":
        colour = _colour_table(display["colormap"]).take(colour[..., 0], 0, mode="clip")
    else:
        if _needs_stretch(picture, is_band):
            stretch = _percentile_range(colour, missing)
        ends = stretch or (0, opaque(colour.dtype))
        if display.get("photometric") == _MIN_IS_WHITE:
            ends = ends[1], ends[0]
        colour = _scaled(colour, ends)
        stretch = ends if stretch else None
    if alpha is not None:
        alpha = _scaled(alpha, (0, opaque(alpha.dtype)))
    if missing is not None:
        alpha = np.where(missing.all(2), np.uint8(0), np.uint8(255) if alpha is None else alpha)
    return Picture(colour, alpha, Layout.of(colour), picture.metadata), stretch


def _colour_table(colormap: list[int]) -> Pixels:
    """(n, 3) uint8 from a TIFF's colour map, which some programs fill with 8-bit values."""
    table = np.reshape(colormap, (3, -1)).T
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)


def _needs_stretch(picture: Picture, is_band: bool) -> bool:
    """Whether to stretch the picture's percentile range from black to white.

    Bands, label images and data of more than 8 bits are stretched. A 16-bit photo that uses its
    range is not, because it has the tones that its maker meant.
    """
    colour = picture.colour
    metadata = picture.metadata
    is_grey = colour.shape[2] == 1
    if colour.dtype == np.uint8:
        may_be_labels = is_grey and not picture.loss and not picture.source_lossy
        return (is_band and is_grey) or (may_be_labels and 0 < colour.max() < _MOST_LABELS)
    is_photo = not is_band and bool(not is_grey or metadata.icc or metadata.png_colour)
    return not (colour.dtype == np.uint16 and is_photo and picture.layout.high >= 1 << 15)


def _percentile_range(colour: Pixels, missing: Mask | None) -> Stretch:
    """The percentile range. uint8 is widened first, or `survey` would just give 0 to 255."""
    deep = colour.astype(np.uint16) if colour.dtype == np.uint8 else colour
    layout = survey(deep, mask=missing)[0]
    return layout.black, layout.black + layout.percentile_span


def _missing(picture: Picture, colour: Pixels) -> Mask | None:
    """An (H, W, C) mask of the no-data samples, or None if there are none."""
    is_missing = np.isnan(colour) if colour.dtype.kind == "f" else np.zeros(colour.shape, np.bool_)
    if (nodata := picture.metadata.nodata_in(colour.dtype)) is not None:
        is_missing |= colour == nodata
    if picture.masked:
        is_missing |= picture.masked.mask[..., : colour.shape[2]]
    return is_missing if is_missing.any() else None


def _scaled(values: Pixels, stretch: Stretch) -> Pixels:
    if values.dtype == np.uint8 and stretch == (0, 255):
        return np.ascontiguousarray(values)
    black, white = stretch
    shades = np.empty(values.shape, np.uint8)
    with np.errstate(all="ignore"):
        for rows in strips(len(values), values[0].size):
            shares = (values[rows].astype(np.float64) - black) / (white - black)
            shades[rows] = np.rint(255 * np.nan_to_num(shares).clip(0, 1))
    return shades


def on_white(picture: Picture) -> Picture:
    """Remove a uint8 picture's alpha, by laying it on a white background."""
    if picture.alpha is None:
        return picture
    cover = picture.alpha[..., None].astype(np.uint16)
    colour = 255 - ((255 - picture.colour) * cover + 127) // 255
    return replace(picture, colour=colour.astype(np.uint8), alpha=None)


def needs_png(picture: Picture) -> bool:
    """Whether the picture's colour space is described only by chunks that a JPEG cannot hold."""
    chunks = picture.metadata.png_colour
    return "cICP" in chunks or bool(chunks and not picture.metadata.icc and "sRGB" not in chunks)


def in_srgb(picture: Picture) -> Picture:
    """Convert a uint8 picture that `needs_png` to sRGB, so that it needs no chunks or profile."""
    light = Light.of(picture.metadata)
    chunks = picture.metadata.png_colour
    stated = 0 if "cICP" in chunks else int.from_bytes(chunks.get("gAMA", b"")) / _PNG_GAMMA_UNIT
    assumed = 1 if light.is_linear else _DISPLAY_GAMMA
    gamma = 1 / stated if stated else assumed
    table = np.linspace(0, 1, 256, dtype=np.float32) ** gamma
    colour = picture.colour.copy()
    for rows in strips(len(colour), colour[0].size):
        linear = table[colour[rows]]
        if light.to_srgb is not None and colour.shape[2] == 3:
            linear = np.nan_to_num(linear @ light.to_srgb.T)
        colour[rows] = np.rint(255 * linear.clip(0, 1) ** (1 / _DISPLAY_GAMMA))
    metadata = replace(picture.metadata, icc=None, png_colour={})
    return replace(picture, colour=colour, metadata=metadata)
