"""What HEIC and AVIF files hold beside their pixels."""

from pcacompress.formats.boxes import boxes
from pcacompress.formats.coding import record_size
from pcacompress.formats.heif.items import PICTURE_TYPES, Item, Items, read_items
from pcacompress.formats.jpeg import trailer
from pcacompress.formats.jpeg.gain_map import APPLE_KIND
from pcacompress.formats.metadata.clip import as_clip
from pcacompress.formats.raw import Raw
from pcacompress.picture.metadata import Metadata

MAKERS_DATA, GAIN_MAP = "a maker's own data", "its HDR gain map"
_APPLE_MAP = "Apple's HDR gain map"
_USUAL_BOXES = {b"ftyp", b"meta", b"mdat", b"moov", b"free", b"skip"}
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
# H.273 code points that mean sRGB, or nothing at all.
_PLAIN_PRIMARIES = {0, 1, 2}
_PLAIN_TRANSFERS = {0, 1, 2, 6, 13}


def with_extras(raw: Raw, items: Items, data: bytes, is_whole: bool) -> Raw:
    """Add its motion clip, and record what else it holds that no library of ours gives.

    `is_whole` is false for one frame of several, whose fellows nobody expects.
    """
    for box in boxes(data):
        if box.kind not in _USUAL_BOXES:
            raw = _with_box(raw, box.kind, data[box.body : box.end])
    if any(_is_makers_own(item, data) for item in items.by_number.values()):
        raw = raw.lacking({MAKERS_DATA})
    if is_whole and (tiles := _tiles(items)):
        raw = raw.having(coding=record_size(coded_size(data), _subsampling(tiles[0], data)))
    others = other_pictures(items, data) - (set() if is_whole else {trailer.PARTNER})
    return raw.lacking_pictures(others - {_APPLE_MAP} if raw.metadata.gain_map else others)


def _tiles(items: Items) -> list[Item]:
    """The items that hold the primary picture's colour: those of its grid, or else itself."""
    primary = items.by_number.get(items.primary)
    numbers = primary.references.get(b"dimg", [items.primary]) if primary else []
    return [items.by_number[number] for number in numbers if number in items.by_number]


def coded_size(data: bytes) -> int:
    """The bytes of the primary picture's colour."""
    return sum(span.stop - span.start for tile in _tiles(read_items(data)) for span in tile.extents)


def _subsampling(tile: Item, data: bytes) -> str:
    for box in tile.properties:
        settings = data[box.body : box.end].ljust(17, b"\0")
        if box.kind == b"hvcC":
            return {2: "4:2:2", 3: "4:4:4"}.get(settings[16] & 3, "4:2:0")
        if box.kind == b"av1C":
            return {0: "4:4:4", 8: "4:2:2"}.get(settings[2] & 12, "4:2:0")
    return "4:2:0"


def _with_box(raw: Raw, kind: bytes, body: bytes) -> Raw:
    parts = trailer.parts(body, 0)
    clip = next((part for part in parts if part.kind == "clip"), None)
    if clip and not raw.metadata.clip:
        raw = raw.having(clip=as_clip(body[clip.start : clip.end], raw.metadata.xmp))
    if any(part.kind == "depth" for part in parts):
        raw = raw.lacking_pictures({trailer.DEPTH})
    return raw if clip and kind == b"mpvd" else raw.lacking({MAKERS_DATA})


def _is_makers_own(item: Item, data: bytes) -> bool:
    is_known = item.type in {*PICTURE_TYPES, b"Exif"} or item.is_xmp
    return not is_known and bool(item.content(data).strip(b"\0"))


def other_pictures(items: Items, data: bytes) -> set[str]:
    """In words, the pictures beside the primary one that are not its tiles, alpha or thumbnail."""
    pictures = {n: item for n, item in items.by_number.items() if item.type in PICTURE_TYPES}
    inputs = {number for item in pictures.values() for number in item.references.get(b"dimg", ())}
    found = set()
    for number, item in pictures.items():
        box = items.property(number, b"auxC")
        role = data[box.body + 4 : box.end].partition(b"\0")[0] if box else b""
        if role == APPLE_KIND.encode():
            found.add(_APPLE_MAP)
        elif item.type == b"tmap" or b"gainmap" in role:
            found.add(GAIN_MAP)
        elif role and role not in _ALPHA:
            found.add(trailer.DEPTH)
        elif not (
            role or number == items.primary or number in inputs or b"thmb" in item.references
        ):
            found.add(trailer.PARTNER)
    return found


def with_colour_space(raw: Raw, primaries: int, transfer: int) -> Raw:
    """Carry a wide-gamut or HDR colour space that is given by H.273 numbers, not by a profile."""
    if raw.metadata.icc or (primaries in _PLAIN_PRIMARIES and transfer in _PLAIN_TRANSFERS):
        return raw
    return raw.having(png_colour={"cICP": bytes([primaries, transfer, 0, 1])})  # RGB, full range


def colour_space(metadata: Metadata) -> bytes | None:
    """The reverse: the numbers of the primaries and of the transfer curve, for a new file."""
    numbers = metadata.png_colour.get("cICP", b"")
    return numbers[:2] if len(numbers) == 4 and not metadata.icc else None
