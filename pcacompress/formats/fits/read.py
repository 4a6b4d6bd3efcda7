"""Read a FITS file's images as named arrays, and make its skeleton from everything else."""

import io
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, BinaryIO

from pcacompress.formats.array_io import empty_array, mapped_array, read_part, read_samples
from pcacompress.formats.arrays import check_header, check_shape
from pcacompress.formats.fits import cards
from pcacompress.formats.fits.header import Hdu, Header, hdus_of
from pcacompress.formats.fits.images import images_of
from pcacompress.formats.fits.samples import SampleFormat
from pcacompress.formats.fits.tiles import is_lossy, read_tiles, tile_shape
from pcacompress.formats.frames import CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.scientific_headers import one_frame
from pcacompress.formats.reader_results import Array, Dataset, Raw, Rest
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.formats.source import SourceFile
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import check_file_size
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings
from pcacompress.system.scratch import scratch_file

_MOST_TABLE_BYTES = 1 << 20  # the most bytes of lookup tables that one image's metadata holds
_MOST_NAMED = 6  # the most HDUs that a note names
_PIECE_BYTES = 1 << 22
_HEADER_SUMS = re.compile("CHECKSUM|ZHECKSUM")  # the checksums that cover a header


def read_fits(file: SourceFile, settings: ReadSettings) -> Dataset:
    """The arrays are the images that have two or more axes."""
    stream = _gunzipped(file, settings.max_pixels) if file.is_gzipped else file.stream
    hdus = list(hdus_of(stream))
    images = images_of(hdus)
    names = {hdu.number: info.name for hdu, info in images}
    others = [hdu for hdu in hdus if hdu.number not in names]
    arrays = [Array(info, partial(_read_image, stream, hdus, others, hdu)) for hdu, info in images]
    return Dataset(arrays, lambda keys, _: _rest(stream, hdus, names, keys))


def _gunzipped(file: SourceFile, max_pixels: int | None) -> BinaryIO:
    """Unpack to a scratch file, because we must seek back and forth, and gzip does that slowly."""
    plain = file.cleanup.enter_context(scratch_file())
    while piece := file.stream.read(_PIECE_BYTES):
        check_file_size(plain.tell() + len(piece), max_pixels)
        plain.write(piece)
    return plain


def _read_image(
    stream: BinaryIO,
    hdus: Sequence[Hdu],
    others: Sequence[Hdu],
    image: Hdu,
    settings: ReadSettings,
) -> Raw:
    """Read one image. `hdus` is every HDU in the file, and `others` those that are not images."""
    samples = SampleFormat.of(image.header)
    axes = _axes(image.header)
    pick = check_header(image.header.image_shape, axes, settings)
    pixels = samples.coded(_read_stored(stream, image, pick, settings.max_pixels))
    tables = _tables_for(image, hdus)
    metadata = Metadata(
        science={"fits": _science(stream, hdus[0], image, tables)},
        nodata=None if samples.blank is None else str(samples.blank),
        scaling=samples.scaling,
    )
    if pick:
        metadata = one_frame(metadata, pick)
        axes = None
    lacking = [
        other
        for other in others
        if other not in tables and (other.number or other.header.data_bytes)
    ]
    left_out = _left_out_names(lacking, stream.seek(0, io.SEEK_END) - hdus[-1].end)
    lossy = is_lossy(image.header)
    return Raw(pixels, metadata, notes=samples.notes, axes=axes, lossy=lossy, left_out=left_out)


def _axes(header: Header) -> str | None:
    count = len(header.image_shape)
    named = header.text(cards.AXES_KEYWORD)
    if count == 2:
        return None
    is_valid = len(named) == count and re.fullmatch(r"[A-WZ]*Y[A-WZ]*X[A-WZ]*", named)
    return named if is_valid else "YX".rjust(count, "Q")


def _read_stored(
    stream: BinaryIO, image: Hdu, pick: CubeFrame | None, max_pixels: int | None
) -> Pixels:
    """The image, or one frame of it, in the type that BITPIX gives."""
    header = image.header
    shape = image.header.image_shape
    samples = SampleFormat.of(image.header)
    dtype = samples.stored.newbyteorder(">")
    if header.is_tiled:  # whole tiles are unpacked, even for one frame
        tile_samples = math.prod(tile_shape(header))
        check_shape((1, 1, tile_samples), "QYX", max_pixels)  # apply a cube's limit to one tile
        return read_tiles(stream, image, pick.key if pick else None)
    if pick:
        return read_part(stream, image.data_start, dtype, shape, pick.key)
    mapped = mapped_array(stream, image.data_start, shape, dtype)
    # A mapped file is read-only, so it will not do if the signedness must be switched in place.
    if mapped is not None and samples.dtype == samples.stored:
        return mapped
    pixels = empty_array(shape, _axes(header), dtype)
    read_samples(stream, image.data_start, dtype, pixels)
    return pixels


def _tables_for(image: Hdu, hdus: Sequence[Hdu]) -> list[Hdu]:
    """The HDUs that hold lookup tables for the image's coordinates; none if they are large."""
    if not (wanted := cards.coordinate_tables(image.header.cards)):
        return []
    tables = [hdu for hdu in hdus[1:] if hdu.name in wanted and hdu is not image]
    return tables if sum(hdu.header.data_bytes for hdu in tables) <= _MOST_TABLE_BYTES else []


def _science(
    stream: BinaryIO, primary: Hdu, image: Hdu, tables: Sequence[Hdu]
) -> cards.FitsHeaders:
    """The headers and tables that a new file of this image alone would need."""
    image_cards = _printable_cards(image.header, cards.STORAGE)
    if image.header.is_tiled:
        image_cards = cards.without(cards.without(image_cards, cards.TILING), cards.TABLE)
    kept: list[dict[str, Any]] = [{"cards": image_cards}]
    if image is not primary:
        kept.insert(0, {"cards": _printable_cards(primary.header, cards.STORAGE)})
    for table in tables:
        data = table.data(stream).decode("latin-1")
        kept.append({"cards": _printable_cards(table.header, cards.CHECKSUMS), "data": data})
    science = {"units": kept, "image": 0 if image is primary else 1}
    axes = _axes(image.header) or "YX"
    return science if axes.endswith("YX") else {**science, "axes": axes}


def _printable_cards(header: Header, stale: re.Pattern[str]) -> list[str]:
    """The cards without the `stale` keywords, and with spaces for characters that FITS forbids."""
    texts = [re.sub(r"[^ -~]", " ", card).rstrip() for card in cards.without(header.cards, stale)]
    while texts and not texts[-1]:  # blank cards at the end are only spare room
        texts.pop()
    return texts


def _left_out_names(hdus: Sequence[Hdu], trailing_bytes: int) -> tuple[str, ...]:
    words = [hdu.name if hdu.name == f"HDU{hdu.number}" else f"the HDU {hdu.name}" for hdu in hdus]
    if len(words) > _MOST_NAMED:
        names = ", ".join(hdu.name for hdu in hdus[:_MOST_NAMED])
        words = [f"{len(words):,} HDUs that are not images ({names}, ...)"]
    if trailing_bytes:
        words.append(f"the {trailing_bytes:,} bytes after its last HDU")
    return tuple(words)


def _rest(stream: BinaryIO, hdus: Sequence[Hdu], names: dict[int, str], keys: KeyFilter) -> Rest:
    """Build the skeleton one HDU at a time, because a header may shrink when it loses keys."""
    parts = list[bytes]()
    gaps = list[Gap]()
    images = list[tuple[str, int]]()
    position = 0
    for hdu in hdus:
        header = _filtered_header(stream, hdu, keys)
        gap_length = 0
        if hdu.number in names:
            # Tiles may be restored at another length, so their padding is cut out too.
            gap_length = hdu.end - hdu.data_start if hdu.header.is_tiled else hdu.header.data_bytes
            gaps.append((position + len(header), gap_length))
            images.append((names[hdu.number], len(header)))
        stream.seek(hdu.data_start + gap_length)
        parts += [header, stream.read(hdu.end - stream.tell())]
        position += len(header) + hdu.end - hdu.data_start
    return Rest(Skeleton(b"".join([*parts, stream.read()]), tuple(gaps), {"images": images}))


def _filtered_header(stream: BinaryIO, hdu: Hdu, keys: KeyFilter) -> bytes:
    """The header's bytes: exactly as in the file, unless a key is removed."""
    kept = cards.kept_cards(hdu.header.cards, keys)
    if kept != hdu.header.cards:
        return Header(cards.without(kept, _HEADER_SUMS)).to_bytes()
    stream.seek(hdu.start)
    return stream.read(hdu.data_start - hdu.start)
