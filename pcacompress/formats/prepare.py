"""From what a reader returns to an upright `Picture`, with its range and its holes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcacompress.formats.arrays import check_shape, check_type
from pcacompress.formats.jpeg import gain_map
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy, is_from_camera
from pcacompress.formats.raw import Raw
from pcacompress.formats.science import filter_science, science_kinds
from pcacompress.picture import Masked, Picture, opaque
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import Cube
from pcacompress.samples.discrete import is_discrete
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.samples.ranges import survey
from pcacompress.settings.options import MetadataPolicy, ReadSettings
from pcacompress.system.threads import map_threads, strips

# EXIF orientation -> transpose first, then step through the rows and the columns.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_MOST_DPI = 1e7  # PNG holds pixels per metre in 31 bits


def is_measurement(raw: Raw) -> bool:
    """Whether anything but its depth shows that it is no photo and no drawing."""
    metadata = raw.metadata
    calibrated = metadata.nodata or science_kinds(metadata.science).keys() - {"display"}
    return bool(raw.measured or raw.axes or calibrated or hasattr(raw.pixels, "mask"))


def photo_policy(raw: Raw, asked: MetadataPolicy | None) -> MetadataPolicy:
    """The policy for EXIF, XMP, IPTC and text. With none asked for, a measurement keeps them whole,
    unless they come from a camera that records its position or its serial number."""
    pixels = raw.pixels
    may_be_photo = pixels.dtype.kind in "bu" and pixels.itemsize <= (1 if pixels.ndim == 2 else 2)
    is_scientific = is_measurement(raw) or not (may_be_photo or raw.lossy)
    has_camera = bool(raw.other_blocks) or is_from_camera(raw.metadata)
    return asked or ("all" if is_scientific and not has_camera else "safe")


def unturned(raw: Raw) -> Raw:
    """For a picture with sidecars. They describe its pixels as they are stored, and programs for
    maps ignore the orientation tag, so turning the pixels would move them on the map."""
    if raw.orientation not in _TURNS:
        return raw
    return replace(raw, orientation=1, kept_orientation=raw.orientation)


def from_raw(raw: Raw, settings: ReadSettings, keys: KeyFilter | None = None) -> Picture:
    """The picture's notes and `is_partial` tell of its photo metadata and of conversions. What the
    file holds beside the array, and which `keys` were removed, is for the caller to tell."""
    raw = as_real(raw)
    cube = Cube(raw.pixels.shape, raw.axes) if raw.axes else None
    transposed, down, across = _TURNS.get(1 if cube else raw.orientation, (False, 1, 1))

    def upright(array: Pixels) -> Pixels:
        planes = cube.planes(array) if cube else np.atleast_3d(array)
        return (planes.swapaxes(0, 1) if transposed else planes)[::down, ::across]

    colour, alpha = _colour_and_alpha(upright(_checked(raw, settings)), cube)
    masked = _masked(raw.pixels, upright, colour)
    if raw.metadata.gain_map and raw.orientation in _TURNS:
        raw = _with_map_turned(raw, raw.metadata.gain_map, upright, settings)
    policy = photo_policy(raw, settings.metadata)
    fitting = _fitting(raw.metadata, transposed)
    metadata, dropped = apply_policy(fitting, policy, raw.kept_orientation)
    metadata = filter_science(metadata, keys or KeyFilter(settings.metadata or "all"))
    hidden, is_boolean = _hidden(alpha), raw.pixels.dtype == bool
    mask = masked.mask[..., : colour.shape[2]] if masked else None
    mask = mask if raw.missing is None else upright(raw.missing)
    layout, special = survey(colour, metadata.nodata_in(colour.dtype), mask, hidden)
    special = replace(special, sentinels=(*special.sentinels, *raw.sentinels))
    is_indexed, in_colour = raw.indexed or is_boolean, cube is None or colour.shape[2] == 1
    return Picture(
        colour,
        alpha,
        replace(layout, cube=cube),
        metadata,
        (*raw.notes, *raw.conversions, *dropped),
        source_lossy=raw.lossy,
        source_indexed=is_indexed,
        is_measurement=is_measurement(raw),
        is_discrete=is_indexed
        or (not raw.lossy and is_discrete(colour, in_colour, special, hidden)),
        is_partial=bool(raw.conversions or dropped),
        is_boolean=is_boolean,
        special=special,
        hidden=hidden,
        masked=masked,
    )


def as_real(raw: Raw) -> Raw:
    """Complex samples become pairs of floats, along a last axis of their own."""
    pixels = raw.pixels
    if pixels.dtype.kind != "c":
        return raw
    pairs = np.asarray(pixels)[..., None].view(pixels.real.dtype)
    if hasattr(pixels, "mask"):
        mask = np.ma.getmaskarray(pixels)[..., None].repeat(2, -1)
        pairs = np.ma.MaskedArray(pairs, mask, fill_value=np.ma.asarray(pixels).fill_value.real)
    axes = (raw.axes or "YXQ"[: pixels.ndim]) + "Q"
    return replace(raw.having(is_complex=True), pixels=pairs, axes=axes)


def _checked(raw: Raw, settings: ReadSettings) -> Pixels:
    pixels = np.asarray(raw.pixels)
    check_shape(pixels.shape, raw.axes, settings.max_pixels)
    check_type(pixels.dtype)
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


def _colour_and_alpha(planes: Pixels, cube: Cube | None) -> tuple[Pixels, Pixels | None]:
    if cube:
        return planes.astype(planes.dtype.newbyteorder("="), copy=False), None
    colours = 1 if planes.shape[2] < 3 else 3
    alpha = _contiguous(planes[..., colours:])[..., 0] if planes.shape[2] > colours else None
    return _contiguous(planes[..., :colours]), alpha


def _masked(pixels: Pixels, upright: Callable[[Pixels], Pixels], colour: Pixels) -> Masked | None:
    if type(pixels) is np.ndarray or not np.ma.isMaskedArray(pixels):
        return None
    with np.errstate(over="ignore"):  # NumPy's default does not fit the narrow types
        fill_value = np.asarray(pixels.fill_value).astype(colour.dtype)
    return Masked(upright(np.ma.getmaskarray(pixels)), fill_value)


def _with_map_turned(
    raw: Raw, data: bytes, turn: Callable[[Pixels], Pixels], settings: ReadSettings
) -> Raw:
    try:
        return raw.having(gain_map=gain_map.turned(data, turn, settings.max_pixels))
    except (OSError, SyntaxError, ValueError):
        return raw.having(gain_map=None).noting("its HDR gain map is damaged and was left out")


def _hidden(alpha: Pixels | None) -> Mask | None:
    """Where nothing shows. A last channel that is nowhere opaque may be data, and hides nothing."""
    if alpha is None:
        return None
    with np.errstate(invalid="ignore"):
        is_alpha = alpha.min() == 0 and alpha.max() == opaque(alpha.dtype)
    return alpha == 0 if is_alpha else None


def _contiguous(planes: Pixels) -> Pixels:
    """`numpy.ascontiguousarray` by strip and channel, which is several times faster on a turn."""
    if planes.flags.c_contiguous and planes.dtype.isnative:
        return planes
    result = np.empty(planes.shape, planes.dtype.newbyteorder("="))

    def copy(rows: slice) -> None:
        for channel in range(planes.shape[2]):
            result[rows, :, channel] = planes[rows, :, channel]

    map_threads(copy, strips(*planes.shape[:2]))
    return result


def _fitting(metadata: Metadata, transposed: bool) -> Metadata:
    """Without what does not describe upright grey or RGB pixels."""
    icc, dpi = metadata.icc, metadata.dpi
    if icc and icc[16:20] in (b"CMYK", b"Lab "):
        icc = None
    if dpi and not all(0.1 < value < _MOST_DPI for value in dpi):
        dpi = None
    return replace(metadata, icc=icc, dpi=(dpi[1], dpi[0]) if dpi and transposed else dpi)
