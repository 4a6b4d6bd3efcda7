"""What HEIC and AVIF files hold beside their pixels: clips, other pictures and colour spaces."""

from pcacompress.formats.boxes import boxes
from pcacompress.formats.heif.items import PICTURE_TYPES, Item, Items, read_items
from pcacompress.formats.jpeg import trailer
from pcacompress.formats.jpeg.gain_map import APPLE_KIND
from pcacompress.formats.metadata.clip import as_clip
from pcacompress.formats.output_quality import record_size
from pcacompress.formats.reader_results import Raw
from pcacompress.picture.metadata import Metadata

# What notes call the parts that may be left out.
MAKERS_DATA, GAIN_MAP = "a maker's own data", "its HDR gain map"
_APPLE_MAP = "Apple's HDR gain map"
_USUAL_BOXES = {b"ftyp", b"meta", b"mdat", b"moov", b"free", b"skip"}
_ALPHA_ROLES = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
# The numbers in ITU-T H.273 that mean sRGB or "unspecified".
_PLAIN_PRIMARIES = {0, 1, 2}
_PLAIN_TRANSFERS = {0, 1, 2, 6, 13}


def with_other_contents(raw: Raw, items: Items, data: bytes, is_whole: bool) -> Raw:
    """Add the file's motion clip and coded size, and record the parts that are left out.

    `is_whole` is False when one frame of several is read. The other frames then need no note.
    """
    for box in boxes(data):
        if box.kind not in _USUAL_BOXES:
            raw = _with_box(raw, box.kind, data[box.body : box.end])
    if any(_is_makers_own(item, data) for item in items.by_number.values()):
        raw = raw.with_left_out({MAKERS_DATA})
    if is_whole and (tiles := _tiles(items)):
        raw = raw.with_metadata(coding=record_size(coded_size(data), _subsampling(tiles[0], data)))
    others = other_pictures(items, data)
    if not is_whole:
        others.discard(trailer.PARTNER)
    if raw.metadata.gain_map:
        others.discard(_APPLE_MAP)
    return raw.with_left_out_pictures(others)


def _tiles(items: Items) -> list[Item]:
    """The items that hold the primary picture's colour: those of its grid, or else itself."""
    primary = items.by_number.get(items.primary)
    numbers = primary.references.get(b"dimg", [items.primary]) if primary else []
    return [items.by_number[number] for number in numbers if number in items.by_number]


def coded_size(data: bytes) -> int:
    """The number of bytes that the primary picture's colour takes."""
    return sum(span.stop - span.start for tile in _tiles(read_items(data)) for span in tile.extents)


def _subsampling(tile: Item, data: bytes) -> str:
    """The chroma subsampling, from the settings of the HEVC or the AV1 decoder."""
    for box in tile.properties:
        settings = data[box.body : box.end].ljust(17, b"\0")
        if box.kind == b"hvcC":  # two bits give the chroma format
            return {2: "4:2:2", 3: "4:4:4"}.get(settings[16] & 3, "4:2:0")
        if box.kind == b"av1C":  # one bit for subsampling across (8), and one for down (4)
            return {0: "4:4:4", 8: "4:2:2"}.get(settings[2] & 12, "4:2:0")
    return "4:2:0"


def _with_box(raw: Raw, kind: bytes, body: bytes) -> Raw:
    """Take any clip out of a non-standard box, and record the rest of the box as left out."""
    parts = trailer.parts(body, 0)
    clip = next((part for part in parts if part.kind == "clip"), None)
    if clip and not raw.metadata.clip:
        raw = raw.with_metadata(clip=as_clip(body[clip.start : clip.end], raw.metadata.xmp))
    if any(part.kind == "depth" for part in parts):
        raw = raw.with_left_out_pictures({trailer.DEPTH})
    return raw if clip and kind == b"mpvd" else raw.with_left_out({MAKERS_DATA})


def _is_makers_own(item: Item, data: bytes) -> bool:
    is_known = item.type in {*PICTURE_TYPES, b"Exif"} or item.is_xmp
    return not is_known and bool(item.content(data).strip(b"\0"))


def other_pictures(items: Items, data: bytes) -> set[str]:
    """Name the pictures in the file, other than the primary one, its tiles, alpha and thumbnail."""
    pictures = {n: item for n, item in items.by_number.items() if item.type in PICTURE_TYPES}
    inputs = {number for item in pictures.values() for number in item.references.get(b"dimg", ())}
    names = set()
    for number, item in pictures.items():
        box = items.property(number, b"auxC")
        role = data[box.body + 4 : box.end].partition(b"\0")[0] if box else b""
        if role == APPLE_KIND.encode():
            names.add(_APPLE_MAP)
        elif item.type == b"tmap" or b"gainmap" in role:
            names.add(GAIN_MAP)
        elif role and role not in _ALPHA_ROLES:
            names.add(trailer.DEPTH)
        elif not (
            role or number == items.primary or number in inputs or b"thmb" in item.references
        ):
            names.add(trailer.PARTNER)
    return names


def with_colour_space(raw: Raw, primaries: int, transfer: int) -> Raw:
    """Keep a wide-gamut or HDR colour space that is given by H.273 numbers, not by a profile.

    It is kept as PNG's cICP chunk, which has the same numbers.
    """
    if raw.metadata.icc or (primaries in _PLAIN_PRIMARIES and transfer in _PLAIN_TRANSFERS):
        return raw
    body = bytes([primaries, transfer, 0, 1])  # 0 means RGB, and 1 means the full range
    return raw.with_metadata(png_colour={"cICP": body})


def colour_space(metadata: Metadata) -> bytes | None:
    """The H.273 numbers of the primaries and the transfer curve, for a new file."""
    numbers = metadata.png_colour.get("cICP", b"")
    return numbers[:2] if len(numbers) == 4 and not metadata.icc else None
