"""The images of a FITS file, as they are stored, and the skeleton that holds all else."""

import io
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, BinaryIO

from pcacompress.formats.arrays import check_header, check_shape
from pcacompress.formats.bare import read_part, read_samples
from pcacompress.formats.blocks import empty_array, mapped_array
from pcacompress.formats.fits import cards
from pcacompress.formats.fits.header import Header, Unit, units_of
from pcacompress.formats.fits.images import images_of
from pcacompress.formats.fits.samples import Samples
from pcacompress.formats.fits.tiles import is_lossy, read_tiles, tile_shape
from pcacompress.formats.frames import Pick
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.raw import Array, Dataset, Raw, Rest
from pcacompress.formats.science import one_frame
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.formats.source import SourceFile
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import check_file_size
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings
from pcacompress.system.scratch import scratch_file

_MOST_TABLE_BYTES = 1 << 20  # of the tables that go with one image
_MOST_NAMED = 6
_PIECE_BYTES = 1 << 22
_HEADER_SUMS = re.compile("CHECKSUM|ZHECKSUM")


def read_fits(file: SourceFile, settings: ReadSettings) -> Dataset:
    """Each image of two or more axes, under its name."""
    stream = _inflated(file, settings.max_pixels) if file.is_gzipped else file.stream
    units = list(units_of(stream))
    images = images_of(units)
    names = {unit.number: info.name for unit, info in images}
    others = [unit for unit in units if unit.number not in names]
    arrays = [
        Array(info, partial(_read_image, stream, units, others, unit)) for unit, info in images
    ]
    return Dataset(arrays, lambda keys, _: _rest(stream, units, names, keys))


def _inflated(file: SourceFile, max_pixels: int | None) -> BinaryIO:
    """A plain copy. The headers lie among the data, and gzip cannot go back."""
    plain = file.cleanup.enter_context(scratch_file())
    while piece := file.stream.read(_PIECE_BYTES):
        check_file_size(plain.tell() + len(piece), max_pixels)
        plain.write(piece)
    return plain


def _read_image(
    stream: BinaryIO,
    units: Sequence[Unit],
    others: Sequence[Unit],
    image: Unit,
    settings: ReadSettings,
) -> Raw:
    """`others` are the `units` that are no images."""
    samples, axes = Samples.of(image.header), _axes(image.header)
    pick = check_header(image.header.image_shape, axes, settings)
    pixels = samples.coded(_stored(stream, image, pick, settings.max_pixels))
    tables = _tables_for(image, units)
    metadata = Metadata(
        science={"fits": _science(stream, units[0], image, tables)},
        nodata=None if samples.blank is None else str(samples.blank),
        scaling=samples.scaling,
    )
    if pick:
        metadata, axes = one_frame(metadata, pick), None
    lacking = [u for u in others if u not in tables and (u.number or u.header.data_bytes)]
    left_out = _in_words(lacking, stream.seek(0, io.SEEK_END) - units[-1].end)
    lossy = is_lossy(image.header)
    return Raw(pixels, metadata, notes=samples.notes, axes=axes, lossy=lossy, left_out=left_out)


def _axes(header: Header) -> str | None:
    count, named = len(header.image_shape), header.text(cards.AXES_KEYWORD)
    if count == 2:
        return None
    sound = len(named) == count and re.fullmatch(r"[A-WZ]*Y[A-WZ]*X[A-WZ]*", named)
    return named if sound else "YX".rjust(count, "Q")


def _stored(stream: BinaryIO, image: Unit, pick: Pick | None, max_pixels: int | None) -> Pixels:
    header, shape, samples = image.header, image.header.image_shape, Samples.of(image.header)
    dtype = samples.stored.newbyteorder(">")
    if header.is_tiled:  # whole tiles are unpacked, even for one frame
        check_shape((1, 1, math.prod(tile_shape(header))), "QYX", max_pixels)
        return read_tiles(stream, image, pick.key if pick else None)
    if pick:
        return read_part(stream, image.data_start, dtype, shape, pick.key)
    mapped = mapped_array(stream, image.data_start, shape, dtype)
    if mapped is not None and samples.dtype == samples.stored:  # or else it must be changed
        return mapped
    pixels = empty_array(shape, _axes(header), dtype)
    read_samples(stream, image.data_start, dtype, pixels)
    return pixels


def _tables_for(image: Unit, units: Sequence[Unit]) -> list[Unit]:
    """The extensions in which its world coordinates are looked up, unless they are large."""
    if not (wanted := cards.coordinate_tables(image.header.cards)):
        return []
    tables = [unit for unit in units[1:] if unit.name in wanted and unit is not image]
    return tables if sum(unit.header.data_bytes for unit in tables) <= _MOST_TABLE_BYTES else []


def _science(stream: BinaryIO, primary: Unit, image: Unit, tables: Sequence[Unit]) -> cards.Units:
    """What a new file of this image alone needs."""
    own = _printable(image.header, cards.STORAGE)
    if image.header.is_tiled:
        own = cards.without(cards.without(own, cards.TILING), cards.TABLE)
    kept: list[dict[str, Any]] = [{"cards": own}]
    if image is not primary:
        kept.insert(0, {"cards": _printable(primary.header, cards.STORAGE)})
    for table in tables:
        data = table.data(stream).decode("latin-1")
        kept.append({"cards": _printable(table.header, cards.CHECKSUMS), "data": data})
    science = {"units": kept, "image": int(image is not primary)}
    axes = _axes(image.header) or "YX"
    return science if axes.endswith("YX") else {**science, "axes": axes}


def _printable(header: Header, stale: re.Pattern[str]) -> list[str]:
    texts = [re.sub(r"[^ -~]", " ", card).rstrip() for card in cards.without(header.cards, stale)]
    while texts and not texts[-1]:  # room that was left for more
        texts.pop()
    return texts


def _in_words(units: Sequence[Unit], trailing_bytes: int) -> tuple[str, ...]:
    words = [
        unit.name if unit.name == f"HDU{unit.number}" else f"the HDU {unit.name}" for unit in units
    ]
    if len(words) > _MOST_NAMED:
        names = ", ".join(unit.name for unit in units[:_MOST_NAMED])
        words = [f"{len(words):,} HDUs that are not images ({names}, ...)"]
    if trailing_bytes:
        words.append(f"the {trailing_bytes:,} bytes after its last HDU")
    return tuple(words)


def _rest(stream: BinaryIO, units: Sequence[Unit], names: dict[int, str], keys: KeyFilter) -> Rest:
    """A header may shrink when keys go, so the skeleton is put together a unit at a time."""
    parts, gaps, images, position = list[bytes](), list[Gap](), list[tuple[str, int]](), 0
    for unit in units:
        header, cut = _filtered_header(stream, unit, keys), 0
        if unit.number in names:
            # A table of tiles comes back at another length, and so needs new padding.
            cut = unit.end - unit.data_start if unit.header.is_tiled else unit.header.data_bytes
            gaps.append((position + len(header), cut))
            images.append((names[unit.number], len(header)))
        stream.seek(unit.data_start + cut)
        parts += [header, stream.read(unit.end - stream.tell())]
        position += len(header) + unit.end - unit.data_start
    return Rest(Skeleton(b"".join([*parts, stream.read()]), tuple(gaps), {"images": images}))


def _filtered_header(stream: BinaryIO, unit: Unit, keys: KeyFilter) -> bytes:
    """Its very bytes, unless a key has to go."""
    kept = cards.kept_cards(unit.header.cards, keys)
    if kept != unit.header.cards:
        return Header(cards.without(kept, _HEADER_SUMS)).to_bytes()
    stream.seek(unit.start)
    return stream.read(unit.data_start - unit.start)
