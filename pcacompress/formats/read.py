"""From a file, a Pillow image or an array to an upright `Picture`."""

import io
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, Protocol, cast

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from pcacompress.errors import ImageError, LimitError, OptionError, PCACompressError
from pcacompress.formats import readers
from pcacompress.formats.arrays import check_shape, check_type, is_array, read_array
from pcacompress.formats.bmp import read_bmp
from pcacompress.formats.frames import pick_frame
from pcacompress.formats.jpeg import gain_map
from pcacompress.formats.jpeg.read import read_jpeg
from pcacompress.formats.metadata.policy import apply_policy
from pcacompress.formats.npy import read_npy
from pcacompress.formats.pillow import from_pillow
from pcacompress.formats.png import read_png
from pcacompress.formats.raw import Raw
from pcacompress.formats.science import screen_science
from pcacompress.formats.signatures import HEAD_BYTES, PICTURE_FORMATS, identify
from pcacompress.picture import Masked, Picture, opaque
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.origin import Origin, digest_of
from pcacompress.samples.discrete import is_discrete
from pcacompress.samples.layout import Mask, Pixels, check_pixel_limit
from pcacompress.samples.ranges import survey
from pcacompress.samples.stack import Stack
from pcacompress.settings.options import DEFAULT_MAX_PIXELS, ReadSettings
from pcacompress.system.files import Source, open_source
from pcacompress.system.threads import map_threads, strips


class ArrayLike(Protocol):
    """What NumPy can turn into an array: one of Dask, Zarr, xarray or h5py, say."""

    def __array__(self) -> Pixels: ...


ImageSource = Source | Image.Image | ArrayLike | Sequence[Any]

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
_DEEP_FORMATS = {"PNG", "TIFF", "PPM", "JPEG2000", "AVIF"}  # as Pillow names them
_MOST_DPI = 1e7  # PNG holds pixels per metre in 31 bits
_pillow_limit_lock = threading.Lock()


def read_picture(source: ImageSource, settings: ReadSettings | None = None) -> Picture:
    """Read a path, the bytes of a file, a binary file, a Pillow image or an array.

    An array of (H, W), or (H, W, C) with 1 to 4 channels of which a 2nd or 4th is alpha, is a
    picture. Any other is a cube, as is one for which the settings name a band axis.
    """
    settings = settings or ReadSettings()
    if isinstance(source, Image.Image):
        _refuse_band_axis("a Pillow image", settings)
        return from_raw(_guarded("image", lambda: _read_pillow(source, settings)), settings)
    if is_array(source):
        return from_raw(_guarded("array", lambda: read_array(source, settings)), settings)
    with open_source(cast(Source, source)) as stream:
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        head = stream.read(HEAD_BYTES)
        kind = identify(head) or ""
        is_whole = kind in PICTURE_FORMATS and settings.frame is None
        origin = Origin(kind, digest_of(stream) if is_whole else b"")  # astropy closes the stream
        picture = from_raw(_read_file(stream, head, settings).having(origin=origin), settings)
        return replace(picture, source_size=size, source_format=kind)


def _read_tiff(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from pcacompress.formats.tiff.read import read_tiff

    return read_tiff(stream, settings)


def _read_fits(stream: BinaryIO, settings: ReadSettings) -> Raw:
    from pcacompress.formats.fits.read import read_fits

    return read_fits(stream, settings)


_READERS = {
    "JPEG": read_jpeg,
    "PNG": read_png,
    "WebP": readers.read_webp,
    "AVIF": readers.read_avif,
    "HEIC": readers.read_heic,
    "TIFF": _read_tiff,
    "BMP": read_bmp,
    "GIF": readers.read_gif,
    "PNM": readers.read_pnm,
    "JPEG 2000": readers.read_jpeg2000,
    "NumPy": read_npy,
    "FITS": _read_fits,
}


def _read_file(stream: BinaryIO, head: bytes, settings: ReadSettings) -> Raw:
    kind = identify(head)
    if not head:
        raise ImageError("the file is empty")
    if kind == "ZIP":
        raise ImageError("this is an archive, not a picture; did you mean `decode`?")
    if kind is None:
        raise ImageError(f"not a picture in a known format ({', '.join(PICTURE_FORMATS)})")
    if kind != "NumPy":
        _refuse_band_axis(f"a {kind} file", settings)

    def read() -> Raw:
        stream.seek(0)
        return _READERS[kind](stream, settings)

    return _guarded(
        f"{kind} file" if kind in ("NumPy", "FITS") else kind,
        lambda: _within_own_limit(read, settings.max_pixels or DEFAULT_MAX_PIXELS),
    )


def _refuse_band_axis(what: str, settings: ReadSettings) -> None:
    if settings.band_axis is not None:
        raise OptionError(f"band-axis is for arrays and .npy files; {what} names its own axes")


def _within_own_limit(read: Callable[[], Raw], max_pixels: int) -> Raw:
    """Three of Pillow's plugins apply its global limit. Move it only for a file that it stops."""
    try:
        return read()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        with _pillow_limit_lock:
            before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, max_pixels
            try:
                return read()
            except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
                raise LimitError(
                    f"it is over the limit of {max_pixels:,} pixels; raise it with --max-pixels"
                ) from error
            finally:
                Image.MAX_IMAGE_PIXELS = before


def _guarded(kind: str, read: Callable[[], Raw]) -> Raw:
    try:
        return read()
    except (PCACompressError, MemoryError):
        raise
    except Exception as error:  # image libraries answer a bad file with almost any type
        detail = " ".join(str(error).split()) or type(error).__name__
        raise ImageError(f"this {kind} is cut short, damaged or unsupported: {detail}") from error


def _read_pillow(image: Image.Image, settings: ReadSettings) -> Raw:
    check_pixel_limit(*image.size, settings.max_pixels)
    if not image.width or not image.height:
        raise ImageError("the image has no pixels")
    frame = (image.tell() or None) if settings.frame is None else settings.frame
    unread = isinstance(image, ImageFile) and image.tile and image.fp
    if unread and image.format in _DEEP_FORMATS:  # its file still has the depth that Pillow drops
        unread.seek(0)
        data = unread.read()
        if identify(data[:HEAD_BYTES]):  # after one frame, AVIF's stream holds bare pixels
            return _read_file(io.BytesIO(data), data[:HEAD_BYTES], replace(settings, frame=frame))
    current = image.tell()
    if image.format != "MPO":
        frame = pick_frame(getattr(image, "n_frames", 1), frame)
    image.seek(frame or 0)
    try:
        lossy = image.format == "WEBP" and readers.is_lossy_webp(getattr(image, "fp", None))
        raw = from_pillow(image)
        return replace(raw, lossy=raw.lossy or lossy)
    finally:
        image.seek(current)


def from_raw(raw: Raw, settings: ReadSettings) -> Picture:
    """Turn a reader's result upright, filter its metadata, and find its range and its holes."""
    stack = Stack(raw.pixels.shape, raw.axes) if raw.axes else None
    transposed, down, across = _TURNS.get(1 if stack else raw.orientation, (False, 1, 1))

    def upright(array: Pixels) -> Pixels:
        planes = stack.planes(array) if stack else np.atleast_3d(array)
        return (planes.swapaxes(0, 1) if transposed else planes)[::down, ::across]

    pixels, alpha, masked = upright(_checked(raw, settings)), None, None
    if stack:
        colour = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    else:
        colours = 1 if pixels.shape[2] < 3 else 3
        colour = _contiguous(pixels[..., :colours])
        alpha = _contiguous(pixels[..., colours:])[..., 0] if pixels.shape[2] > colours else None
    if type(raw.pixels) is not np.ndarray and np.ma.isMaskedArray(raw.pixels):
        fill_value = np.asarray(raw.pixels.fill_value)
        with np.errstate(over="ignore"):  # NumPy's default does not fit the narrow types
            masked = Masked(
                upright(np.ma.getmaskarray(raw.pixels)), fill_value.astype(colour.dtype)
            )
    if raw.metadata.gain_map and raw.orientation in _TURNS:
        raw = _with_map_turned(raw, raw.metadata.gain_map, upright, settings)
    metadata, notes = apply_policy(_fitting(raw.metadata, transposed), settings.metadata)
    metadata, screened = screen_science(metadata, settings.metadata)
    hidden = None if raw.bare and colour.dtype != np.uint8 else _hidden(alpha)
    mask, is_boolean = (
        masked.mask[..., : colour.shape[2]] if masked else None,
        raw.pixels.dtype == bool,
    )
    layout, holes = survey(colour, metadata.nodata_in(colour.dtype), mask, hidden)
    is_indexed, in_colour = raw.indexed or is_boolean, stack is None or colour.shape[2] == 1
    return Picture(
        colour,
        alpha,
        replace(layout, stack=stack),
        metadata,
        (*raw.notes, *notes, *screened),
        source_lossy=raw.lossy,
        source_indexed=is_indexed,
        is_discrete=is_indexed or (not raw.lossy and is_discrete(colour, in_colour, holes, hidden)),
        is_boolean=is_boolean,
        holes=holes,
        hidden=hidden,
        masked=masked,
    )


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


def _checked(raw: Raw, settings: ReadSettings) -> Pixels:
    pixels = np.asarray(raw.pixels)
    check_shape(pixels.shape, raw.axes, settings.max_pixels)
    check_type(pixels.dtype)
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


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
