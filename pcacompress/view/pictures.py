"""Turn an archive's picture into a PNG or a JPEG for the browser, or into a JPEG to share."""

from dataclasses import replace

from pcacompress.api.selection import Selection
from pcacompress.archive import Archive
from pcacompress.formats.metadata.policy import apply_policy
from pcacompress.formats.write import OutputQuality, new_files
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.reducing import reduced, reduced_size
from pcacompress.settings.formats import FORMATS
from pcacompress.system.files import as_bytes
from pcacompress.view.shades import Stretch, in_shades, in_srgb, needs_png, on_white

THUMBNAIL_SIDE = 400
LONGEST_SHOWN = 16_000  # in pixels; browsers cannot show a much longer side
LONGEST_SHARED = 65_500  # in pixels; the limit of a JPEG
_THUMBNAIL_QUALITY, _QUALITY = 80, 92
_OVERSAMPLING = 3  # see `side_to_decode`


def side_to_decode(archive: Archive, side: int) -> int:
    """The longest side at which to decode a picture that will be shown at `side` pixels.

    An archive with an error bound is reduced by picking some of its samples, which would break up
    thin lines. So more samples are decoded than are shown, and their shades are averaged.
    """
    return side * _OVERSAMPLING if archive.header.guarantee else side


def shown_file(selection: Selection, side: int) -> tuple[bytes, Stretch | None]:
    """Make the file that the browser shows, and return it with the picture's stretch.

    A picture at full size becomes a PNG, so that its pixels are exact. A reduced one becomes a
    JPEG, unless it has alpha or colours that only a PNG can describe. The file carries the colour
    profile, which the browser applies.
    """
    picture, stretch = _shades(selection, side)
    metadata = picture.metadata
    picture = replace(picture, metadata=Metadata(icc=metadata.icc, png_colour=metadata.png_colour))
    is_reduced = max(picture.colour.shape[:2]) == side
    if not is_reduced or picture.alpha is not None or needs_png(picture):
        return _written("PNG", picture), stretch
    quality = _THUMBNAIL_QUALITY if side == THUMBNAIL_SIDE else _QUALITY
    return _written("JPEG", picture, quality), stretch


def shared_jpeg(selection: Selection) -> bytes:
    """Make a JPEG to share. It keeps only the colour profile and the safe EXIF fields."""
    picture = _shades(selection, LONGEST_SHARED)[0]
    picture = on_white(in_srgb(picture) if needs_png(picture) else picture)
    kept = Metadata(icc=picture.metadata.icc, exif=picture.metadata.exif)
    return _written("JPEG", replace(picture, metadata=apply_policy(kept, "safe")[0]), _QUALITY)


def media_type(data: bytes) -> str:
    return "image/png" if data.startswith(b"\x89PNG") else "image/jpeg"


def _shades(selection: Selection, side: int) -> tuple[Picture, Stretch | None]:
    """Decode a selection to a uint8 picture with no side longer than `side`."""
    picture, stretch = in_shades(selection.decode()[0], selection.options.frame is not None)
    size = reduced_size(picture.layout.height, picture.layout.width, side)
    if size != picture.layout.shape[:2]:
        picture = replace(reduced(picture, size, True), layout=picture.layout.resized(*size))
    return picture, stretch


def _written(name: str, picture: Picture, quality: float | None = None) -> bytes:
    return as_bytes(new_files(FORMATS[name], picture, OutputQuality(quality))[MAIN_FILE])
