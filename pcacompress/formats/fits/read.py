"""The image of a FITS file, in physical values, with its headers and its small tables."""

import io
import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import ImageError
from pcacompress.formats.arrays import check_header, check_shape
from pcacompress.formats.blocks import blocks, empty_array
from pcacompress.formats.fits.cards import AXES_KEYWORD, CHECKSUMS, STORAGE, Units
from pcacompress.formats.frames import pick_frame
from pcacompress.formats.raw import Raw
from pcacompress.formats.science import one_frame
from pcacompress.formats.source import SourceFile
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings
from pcacompress.system.quiet import without_warnings

_MOST_TABLE_BYTES = 1 << 20


def read_fits(file: SourceFile, settings: ReadSettings) -> Raw:
    """Among several images `frame` picks one, whole; in a single cube it picks a plane."""
    from astropy.io import fits  # type: ignore[import-untyped, unused-ignore]

    stream = io.BytesIO(file.content())
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    # astropy warns of each card that it mends. Of a file cut short it also only warns.
    with without_warnings(), fits.open(stream, memmap=False) as units:
        images = [unit for unit in units if _is_image(unit)]
        if not images:
            raise ImageError("this FITS file holds no image of two or more axes")
        several = len(images) > 1
        image = images[pick_frame(len(images), settings.frame, "images") if several else 0]
        axes = _axes(image)
        pick = check_header(
            image.shape, axes, replace(settings, frame=None) if several else settings
        )
        _check_length(units[-1], stream, size)
        science, notes = _describe(units, image, stream)
        metadata = Metadata(science={"fits": science})
        if not pick:
            return Raw(_values(image, axes, settings), metadata, notes=notes, axes=axes)
        # Unless a plane lies in one piece, astropy would fetch it a sample at a time.
        whole = image.section if pick.stack.axes.endswith("YX") else _values(image, axes, settings)
        return Raw(np.array(whole[pick.key]), one_frame(metadata, pick), notes=notes)


def _values(image: Any, axes: str | None, settings: ReadSettings) -> Pixels:
    """What astropy gives as `data`, a block at a time: it would scale a copy of the whole."""
    check_shape(image.shape, axes, settings.max_pixels)
    pixels = None
    for key in blocks(image.shape):
        block = image.section[key]
        if pixels is None:  # only now is the type known: BLANK turns integers into floats
            pixels = empty_array(image.shape, axes, block.dtype)
        pixels[key] = block
    return np.asarray(pixels)


def _is_image(unit: Any) -> bool:
    return bool(unit.is_image and len(unit.shape) > 1 and all(unit.shape))


def _axes(image: Any) -> str | None:
    count, named = len(image.shape), str(image.header.get(AXES_KEYWORD))
    if count == 2:
        return None
    sound = len(named) == count and re.fullmatch(r"[A-WZ]*Y[A-WZ]*X[A-WZ]*", named)
    return named if sound else "YX".rjust(count, "Q")


def _check_length(last: Any, stream: BinaryIO, size: int) -> None:
    place = last.fileinfo()
    end = place["datLoc"] + place["datSpan"]
    # Some writers leave out the last padding. A compressed image has the size of its values.
    if min(end, place["datLoc"] + last.size) > size:
        raise EOFError("its data run past its end")
    stream.seek(end)
    if stream.read(8) == b"XTENSION":
        raise EOFError("its last header cannot be read")


def _describe(units: Any, image: Any, stream: BinaryIO) -> tuple[Units, tuple[str, ...]]:
    """The headers of the primary unit and the image, and the other units while they are small."""
    kept: list[dict[str, Any]] = []
    left_out, room, index = [], _MOST_TABLE_BYTES, 0
    for number, unit in enumerate(units):
        index = len(kept) if unit is image else index
        if unit is image or not number:
            kept.append({"cards": _cards(unit, STORAGE)})
        if unit is image or _is_image(unit) or not (number or unit.size):
            continue
        is_table = unit.header.get("XTENSION") in ("TABLE", "BINTABLE")
        if (is_table or not unit.size) and unit.size <= room:
            room -= unit.size
            stream.seek(unit.fileinfo()["datLoc"])
            data = stream.read(unit.size).decode("latin-1")
            kept.append({"cards": _cards(unit, CHECKSUMS), "data": data})
        else:
            left_out.append(f"HDU {number} ({unit.name or 'no name'}, {unit.size:,} bytes)")
    notes = (f"only its image and small tables are kept, not {', '.join(left_out)}",)
    return {"units": kept, "image": index}, notes if left_out else ()


def _cards(unit: Any, stale: re.Pattern[str]) -> list[str]:
    texts = (card.image for card in unit.header.cards if not stale.fullmatch(card.keyword))
    cards = [re.sub(r"[^ -~]", " ", text).rstrip() for text in texts]
    while cards and not cards[-1]:  # room that was left for more
        cards.pop()
    return cards
