"""Turning what a reader returns into a `Picture`.

The array is turned upright, its metadata is filtered, and its range and special values are found.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcacompress.archive import chunks
from pcacompress.formats.array_io import loaded
from pcacompress.formats.arrays import check_shape, check_type
from pcacompress.formats.jpeg import gain_map
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy, is_from_camera
from pcacompress.formats.metadata.scientific_headers import filter_science, science_kinds
from pcacompress.formats.reader_results import Raw
from pcacompress.picture import LargeArray, Masked, Picture, opaque
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import Cube
from pcacompress.samples.discrete import is_discrete
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.samples.ranges import survey
from pcacompress.settings.options import MetadataPolicy, ReadSettings
from pcacompress.system.threads import map_threads, strips

# For each EXIF orientation: whether to transpose, and then the step through rows and columns.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
# A large array is prepared from about this many samples, but from no fewer than this many pixels.
_SUBSAMPLE_SIZE, _LEAST_SUBSAMPLE_PIXELS = 1 << 20, 64
_MOST_DPI = 1e7  # PNG holds pixels per metre in 31 bits


def is_measurement(raw: Raw) -> bool:
    """Whether something other than its bit depth shows that it is not a photo or a drawing."""
    metadata = raw.metadata
    calibrated = metadata.nodata or science_kinds(metadata.science).keys() - {"display"}
    return bool(raw.measured or raw.axes or calibrated or hasattr(raw.pixels, "mask"))


def photo_policy(raw: Raw, asked: MetadataPolicy | None) -> MetadataPolicy:
    """The policy for EXIF, XMP, IPTC and text.

    Unless the user chose one, a photo gets "safe". A measurement gets "all", except when it has a
    camera's position or serial number.
    """
    pixels = raw.pixels
    most_bytes = 1 if pixels.ndim == 2 else 2  # 16-bit colour may be a photo, but not 16-bit grey
    may_be_photo = pixels.dtype.kind in "bu" and pixels.itemsize <= most_bytes
    is_scientific = is_measurement(raw) or not (may_be_photo or raw.lossy)
    has_camera = bool(raw.other_blocks) or is_from_camera(raw.metadata)
    return asked or ("all" if is_scientific and not has_camera else "safe")


def without_turning(raw: Raw) -> Raw:
    """Keep the pixels as they are stored, with their orientation tag, for a file with sidecars.

    Sidecars describe the stored pixels, and programs for maps ignore the orientation tag. So
    turning the pixels would move them on the map.
    """
    if raw.orientation not in _TURNS:
        return raw
    return replace(raw, orientation=1, kept_orientation=raw.orientation)


def from_raw(raw: Raw, settings: ReadSettings, keys: KeyFilter | None = None) -> Picture:
    """Prepare one array.

    The picture's notes and `is_partial` cover only conversions and photo metadata. The caller must
    add what else the file held, and which header keys `keys` removed.
    """
    raw = as_real(raw)
    cube = Cube(raw.pixels.shape, raw.axes) if raw.axes else None
    transposed, down, across = _TURNS.get(1 if cube else raw.orientation, (False, 1, 1))

    def upright(array: Pixels) -> Pixels:
        planes = cube.planes(array) if cube else np.atleast_3d(array)
        return (planes.swapaxes(0, 1) if transposed else planes)[::down, ::across]

    colour, alpha = _colour_and_alpha(upright(_checked_pixels(raw, settings)), cube)
    masked = _masked(raw, upright, colour)
    if raw.metadata.gain_map and raw.orientation in _TURNS:
        raw = _with_gain_map_turned(raw, raw.metadata.gain_map, upright, settings)
    policy = photo_policy(raw, settings.metadata)
    fitting = _for_upright_pixels(raw.metadata, transposed)
    metadata, dropped = apply_policy(fitting, policy, raw.kept_orientation)
    metadata = filter_science(metadata, keys or KeyFilter(settings.metadata or "all"))
    hidden = _hidden(alpha)
    is_boolean = raw.pixels.dtype == bool
    mask = masked.mask[..., : colour.shape[2]] if masked else None
    mask = mask if raw.missing is None else upright(raw.missing)
    layout, special = survey(colour, metadata.nodata_in(colour.dtype), mask, hidden)
    special = replace(special, sentinels=(*special.sentinels, *raw.sentinels))
    is_indexed = raw.indexed or is_boolean
    in_colour = cube is None or colour.shape[2] == 1
    discrete = is_indexed or (not raw.lossy and is_discrete(colour, in_colour, special, hidden))
    return Picture(
        colour,
        alpha,
        replace(layout, cube=cube),
        metadata,
        (*raw.notes, *raw.conversions, *dropped),
        source_lossy=raw.lossy,
        source_indexed=is_indexed,
        is_measurement=is_measurement(raw),
        is_discrete=discrete,
        is_partial=bool(raw.conversions or dropped),
        is_boolean=is_boolean,
        special=special,
        hidden=hidden,
        masked=masked,
    )


def is_large(raw: Raw) -> bool:
    """Whether to code the array in chunks. Photos, and arrays with a mask or alpha, never are."""
    pixels = raw.pixels
    if pixels.size <= chunks.CHUNKED_FROM or hasattr(pixels, "mask"):
        return False
    is_data = is_measurement(raw) or (pixels.dtype != np.uint8 and not raw.lossy)
    is_upright_without_alpha = raw.orientation == 1 and pixels.shape[2:] in ((), (3,))
    return is_data and bool(raw.axes or is_upright_without_alpha)


def from_large(raw: Raw, settings: ReadSettings, keys: KeyFilter) -> Picture:
    """Like `from_raw`, but only a subsample is prepared. The picture also holds the full array."""
    raw = as_real(raw)
    pixels = raw.pixels
    axes = raw.axes or "YXS"[: raw.pixels.ndim]
    check_shape(pixels.shape, raw.axes, settings.max_pixels)
    cube = Cube(pixels.shape, axes)
    height, width, bands = cube.planes_shape
    reduction = height * width / max(_SUBSAMPLE_SIZE // bands, _LEAST_SUBSAMPLE_PIXELS)
    # `| 1` makes each step odd, so that the subsample has every colour of a Bayer mosaic.
    down = min(math.ceil(math.sqrt(reduction)), height) | 1
    steps = {"Y": down, "X": math.ceil(reduction / down) | 1}
    key = tuple(slice(None, None, steps.get(letter)) for letter in axes)
    missing = None if raw.missing is None else loaded(raw.missing[key])
    picture = from_raw(replace(raw, pixels=loaded(pixels[key]), missing=missing), settings, keys)
    layout = replace(picture.layout, height=height, width=width, cube=cube if raw.axes else None)
    return replace(
        picture, layout=layout, large=LargeArray(pixels, raw.missing), is_discrete=raw.indexed
    )


def as_real(raw: Raw) -> Raw:
    """Turn complex samples into pairs of floats along a new last axis. Others stay as they are."""
    pixels = raw.pixels
    if pixels.dtype.kind != "c":
        return raw
    pairs = np.asarray(pixels)[..., None].view(pixels.real.dtype)
    if hasattr(pixels, "mask"):
        mask = np.ma.getmaskarray(pixels)[..., None].repeat(2, -1)
        pairs = np.ma.MaskedArray(pairs, mask)
        raw = replace(raw, complex_fill_value=complex(np.ma.asarray(pixels).fill_value))
    axes = (raw.axes or "YXQ"[: pixels.ndim]) + "Q"
    return replace(raw.with_metadata(is_complex=True), pixels=pairs, axes=axes)


def _checked_pixels(raw: Raw, settings: ReadSettings) -> Pixels:
    """The samples, once their shape and type have been checked. A bool becomes 0 or 255."""
    pixels = np.asarray(raw.pixels)
    check_shape(pixels.shape, raw.axes, settings.max_pixels)
    check_type(pixels.dtype)
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


def _colour_and_alpha(planes: Pixels, cube: Cube | None) -> tuple[Pixels, Pixels | None]:
    """Split (H, W, C) planes into colour and an (H, W) alpha. A cube has no alpha."""
    if cube:
        return planes.astype(planes.dtype.newbyteorder("="), copy=False), None
    colours = 1 if planes.shape[2] < 3 else 3
    alpha = _contiguous(planes[..., colours:])[..., 0] if planes.shape[2] > colours else None
    return _contiguous(planes[..., :colours]), alpha


def _masked(raw: Raw, upright: Callable[[Pixels], Pixels], colour: Pixels) -> Masked | None:
    pixels = raw.pixels
    if type(pixels) is np.ndarray or not np.ma.isMaskedArray(pixels):
        return None
    with np.errstate(over="ignore"):  # NumPy's default fill value overflows narrow types
        fill_value = np.asarray(pixels.fill_value).astype(colour.dtype)
    if raw.complex_fill_value is not None:
        fill_value = np.asarray(raw.complex_fill_value, f"c{2 * colour.itemsize}")
    return Masked(upright(np.ma.getmaskarray(pixels)), fill_value)


def _with_gain_map_turned(
    raw: Raw, data: bytes, turn: Callable[[Pixels], Pixels], settings: ReadSettings
) -> Raw:
    try:
        return raw.with_metadata(gain_map=gain_map.turned(data, turn, settings.max_pixels))
    except (OSError, SyntaxError, ValueError):
        return raw.with_metadata(gain_map=None).with_notes(
            "its HDR gain map is damaged and was left out"
        )


def _hidden(alpha: Pixels | None) -> Mask | None:
    """A mask of the fully transparent pixels, if there are any.

    A last channel that is nowhere opaque may be data and not alpha, so it hides nothing.
    """
    if alpha is None:
        return None
    with np.errstate(invalid="ignore"):
        is_alpha = alpha.min() == 0 and alpha.max() == opaque(alpha.dtype)
    return alpha == 0 if is_alpha else None


def _contiguous(planes: Pixels) -> Pixels:
    """Like `numpy.ascontiguousarray`, but several times as fast on a rotated view."""
    if planes.flags.c_contiguous and planes.dtype.isnative:
        return planes
    contiguous = np.empty(planes.shape, planes.dtype.newbyteorder("="))

    def copy(rows: slice) -> None:
        for channel in range(planes.shape[2]):
            contiguous[rows, :, channel] = planes[rows, :, channel]

    map_threads(copy, strips(*planes.shape[:2]))
    return contiguous


def _for_upright_pixels(metadata: Metadata, transposed: bool) -> Metadata:
    """The metadata without a CMYK or Lab profile or an absurd dpi, and with its dpi turned too."""
    icc, dpi = metadata.icc, metadata.dpi
    if icc and icc[16:20] in (b"CMYK", b"Lab "):  # the profile's colour space
        icc = None
    if dpi and not all(0.1 < value < _MOST_DPI for value in dpi):
        dpi = None
    return replace(metadata, icc=icc, dpi=(dpi[1], dpi[0]) if dpi and transposed else dpi)
