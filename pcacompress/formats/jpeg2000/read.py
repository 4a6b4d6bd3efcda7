"""Read JPEG 2000 with imagecodecs.

Pillow would cut deep colour to 8 bits, and reads at most four bands.
"""

import io
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from pcacompress.errors import ImageError
from pcacompress.formats.arrays import check_header, check_shape
from pcacompress.formats.frames import CubeFrame
from pcacompress.formats.jpeg2000.codestream import EXACT_DEPTHS, MOST_COMPONENTS, decode_samples
from pcacompress.formats.jpeg2000.container import CMYK, GREY, SRGB, SYCC, Container, parse_file
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.pillow import from_pillow, with_image_metadata
from pcacompress.formats.reader_results import Array, Dataset, Raw, Rest
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.source import SourceFile
from pcacompress.picture.carried import ArrayInfo
from pcacompress.samples.cube import MOST_CHANNELS, Cube
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import MetadataPolicy, ReadSettings

ARRAY_NAME = "image"  # what --array calls the file's only array
_COLOUR, _ALPHA = 0, 1  # channel types in the channel definition (cdef) box


def read_jpeg2000(file: SourceFile, settings: ReadSettings) -> Raw | Dataset:
    data = file.content()
    container = parse_file(data)
    if _needs_conversion(container):
        return _read_converted(data, container, settings)
    shape = container.codestream.shape
    is_label_image = bool(container.palette)
    info = ArrayInfo(ARRAY_NAME, shape if shape[2] > 1 else shape[:2], is_data=not is_label_image)
    return Dataset(
        [Array(info, partial(_read_samples, container))],
        partial(_rest, container, bool(file.sidecars)),
    )


def _picture_order(container: Container) -> list[int] | None:
    """The indices of the codestream's planes (JPEG 2000's "components") in picture order.

    That order is grey, or red, green and blue, and then any alpha.

    Returns None if the components are the bands of a measurement, and not a picture.
    """
    count = container.codestream.shape[2]
    space, channels = container.colour_space, container.channels
    colours = 1 if count < 3 else 3
    if count == 1:
        return [0]
    if space not in ((None, GREY) if colours == 1 else (None, SRGB, SYCC)):
        return None
    if not channels:
        return [0, 1, 2] if count == 3 else None
    wanted = [(_COLOUR, number) for number in range(1, colours + 1)]  # (type, colour number)
    if count > colours:
        wanted.append((_ALPHA, 0))
    order = [channels.get(channel, -1) for channel in wanted]
    return order if sorted(order) == list(range(count)) else None


def _read_samples(container: Container, settings: ReadSettings) -> Raw:
    """Read the codestream's values as stored, as a picture or as (H, W, bands)."""
    order = _picture_order(container)
    _check_size(container, bool(order), settings)
    samples = decode_samples(container.codestream.data)
    if not order:
        return _as_bands(container, samples, settings.frame)
    return _as_raw(container, samples if order == sorted(order) else samples[..., order])


def _check_size(container: Container, is_picture: bool, settings: ReadSettings) -> None:
    if is_picture:
        check_header(container.codestream.shape, None, settings)
    else:  # one band cannot be decoded without the others
        check_shape(container.codestream.shape, "YXS", settings.max_pixels)


def _as_bands(container: Container, samples: Pixels, frame: int | None) -> Raw:
    if frame is not None:
        band = samples[CubeFrame(Cube(samples.shape, "YXS"), frame).key]
        return _as_raw(container, band[..., None], is_bands=True).with_metadata(icc=None)
    raw = _as_raw(container, samples, is_bands=True)
    pages = {"samples": samples.shape[2], "planar": False, "rgb": False}  # for writing a TIFF
    return replace(raw.with_metadata(science={**raw.metadata.science, "pages": pages}), axes="YXS")


def _is_measurement(container: Container) -> bool:
    """Whether it has georeferencing, GDAL's metadata, signed samples or an unusual depth.

    Other formats would not show a depth other than 8 or 16 bits properly.
    """
    codestream = container.codestream
    return container.has_geodata or codestream.is_signed or codestream.bits not in (8, 16)


def _as_raw(container: Container, samples: Pixels, is_bands: bool = False) -> Raw:
    """Combine (H, W, C) samples with what the boxes say about them."""
    codestream = container.codestream
    has_palette = bool(container.palette)
    is_measured = is_bands or _is_measurement(container)
    raw = Raw(
        samples if samples.shape[2] > 1 else samples[..., 0],
        container.metadata(),
        1 if is_measured else orientation(container),
        lossy=codestream.is_irreversible,
        indexed=has_palette or codestream.bits < 8,
        measured=is_measured,
        has_other_pictures=container.has_other_pictures,
    ).with_left_out(container.untranslated)
    if has_palette:
        return raw.with_left_out({"the palette"} if container.has_geodata else ())
    if codestream.bits < 8 * samples.itemsize and not codestream.has_mixed_depths:
        return raw.with_left_out(
            {f"the depth of {codestream.bits} bits (without which it looks dark)"}
        )
    return raw


def orientation(container: Container) -> int:
    """The orientation in its EXIF, from 1 to 8."""
    image = Image.new("L", (1, 1))  # a dummy, so that the Pillow reader's EXIF code can be used
    image.info["exif"] = container.roles.get("exif", b"")
    return with_image_metadata(image, np.asarray(image)).orientation


def _rest(
    container: Container, has_sidecars: bool, keys: KeyFilter, policy: MetadataPolicy
) -> Rest:
    """Everything but the samples: the file's boxes and the codestream's comments.

    There is no skeleton if the samples cannot be coded again exactly, or if none is needed.
    """
    codestream = container.codestream
    order = _picture_order(container)
    if codestream.bits not in EXACT_DEPTHS or codestream.shape[2] > MOST_COMPONENTS:
        return Rest(None)
    comments = codestream.comments if container.keeps_comments(policy) else ()
    is_photo = order and not _is_measurement(container) and not has_sidecars
    has_extras = comments or container.untranslated or container.has_resolution
    has_boxes = bool(container.before)  # false for a bare codestream
    if is_photo and has_boxes and not has_extras:
        return Rest(None)  # `write_jpeg2000` can write everything that this file has
    kept = b"".join(codestream.data[where] for where in comments)
    data = container.without_indexes().rebuilt(kept, keys, policy)
    instructions = {"bits": codestream.bits, "order": order}
    return Rest(Skeleton(data, instructions=instructions), notes=container.removal_notes(policy))


def _needs_conversion(container: Container) -> bool:
    """Whether the samples must be converted, to give a picture or bands of one size and depth.

    A map's palette is not applied, because its class numbers are the data.
    """
    codestream = container.codestream
    if codestream.has_mixed_depths or codestream.is_subsampled:
        return True
    if container.palette:
        return not container.has_geodata
    return (container.colour_space, codestream.shape[2]) in ((SYCC, 3), (SYCC, 4), (CMYK, 4))


def _read_converted(data: bytes, container: Container, settings: ReadSettings) -> Raw:
    """Read a file that `_needs_conversion`. It has no skeleton, so an exact archive holds the
    whole file unchanged."""
    codestream, palette = container.codestream, container.palette
    is_picture = container.colour_space == CMYK or bool(_picture_order(container))
    _check_size(container, is_picture, settings)
    palette_channels = palette[2] if palette else 0  # after a two-byte count of the entries
    if max(codestream.shape[2], palette_channels) > MOST_CHANNELS:
        raise ImageError(
            "it has more than four bands together with a palette, or with bands of different "
            "sizes or depths, which pcacompress does not read"
        )
    if codestream.has_mixed_depths or container.colour_space == CMYK:
        samples, notes = _through_pillow(data, container)
    else:
        samples = decode_samples(data)
        notes = ["its palette was applied" if palette else "its YCC was converted to RGB"]
    raw = (
        _as_raw(container, samples) if is_picture else _as_bands(container, samples, settings.frame)
    )
    # GDAL may have copied a camera's position from the EXIF. Pass it on for the filter to see.
    if copied := container.copied_exif:
        raw = raw.with_metadata(science={**raw.metadata.science, "gdal": copied})
    return replace(raw, conversions=tuple(notes), measured=raw.measured or codestream.bits > 8)


def _through_pillow(data: bytes, container: Container) -> tuple[Pixels, list[str]]:
    """(H, W, C) in 8 bits, and notes on the conversion."""
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    image = Jpeg2KImageFile(io.BytesIO(data))
    codestream = container.codestream
    image.info["icc_profile"] = container.profile
    raw = from_pillow(image)
    samples = np.atleast_3d(raw.pixels)
    notes = list(raw.conversions)
    if codestream.has_mixed_depths:
        notes.append("its components differ in depth, and were all scaled to 8 bits")
    elif codestream.bits > 8:
        notes.append(f"its {codestream.bits} bits were cut to 8 on the way to RGB")
    if samples.shape[2] == len(codestream.depths):
        # Pillow only shifts the bits up, so a 1-bit alpha reaches just 128. Stretch each plane's
        # highest possible value (`tops`) to 255.
        tops = np.array([256 - (256 >> min(bits, 8)) for bits in codestream.depths], np.uint16)
        samples = np.minimum(samples * np.uint16(255) // tops, 255).astype(np.uint8)
    return samples, notes
