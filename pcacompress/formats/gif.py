"""GIF files."""

from collections.abc import Iterator

from pcacompress.formats.metadata.filter import AFTER_PICTURE
from pcacompress.formats.metadata.words import decoded
from pcacompress.formats.palette import with_palette
from pcacompress.formats.pillow import from_pillow, select, write_pillow
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.settings.options import ReadSettings

_FLAGS_AT, _ASPECT_AT, _HEADER_BYTES = 10, 12, 13
_PICTURE, _EXTENSION, _END = b",", b"!", b";"
_CONTROL, _COMMENT, _APPLICATION = b"!\xf9", b"!\xfe", b"!\xff"
_XMP, _ICC, _LOOP = b"\x0bXMP DataXMP", b"\x0bICCRGBG1012", b"\x0bNETSCAPE2.0"
_XMP_END = b"\1\xff\xfe\xfd"  # of the ramp that lets a reader skip the packet as if it were blocks
_SQUARE = (0, 49)


def read_gif(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.GifImagePlugin import GifImageFile

    image = select(GifImageFile(file.stream), settings)
    raw, data = from_pillow(image), file.content()
    if image.mode == "P" and settings.frame is None:
        raw = with_palette(raw, image, settings)
    comments = []
    for kind, body in _blocks(data):
        if kind == _COMMENT:
            comments.append(decoded(_joined(body)).rstrip("\0"))
        elif kind == _APPLICATION and body.startswith(_XMP) and not raw.metadata.xmp:
            raw = raw.having(xmp=body[len(_XMP) :].partition(_XMP_END)[0])
        elif kind == _APPLICATION and body.startswith(_ICC) and not raw.metadata.icc:
            raw = raw.having(icc=_joined(body[len(_ICC) :]))
        elif kind == _END:
            raw = raw.lacking({AFTER_PICTURE} if any(body) else set())
        elif kind not in (_PICTURE, _CONTROL) and not body.startswith(_LOOP):
            raw = raw.lacking({"other programs' blocks"})
    raw = raw.having(text={"Comment": "\n".join(comments)} if any(comments) else {})
    return raw.lacking(set() if data[_ASPECT_AT] in _SQUARE else {"the shape of its pixels"})


def _blocks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and the data of each. The last is of the kind _END, with all that is left."""
    at = _HEADER_BYTES + _palette_bytes(data[_FLAGS_AT])
    while data.startswith((_PICTURE, _EXTENSION), at) and at + 2 < len(data):
        if data.startswith(_PICTURE, at):
            kind, start = _PICTURE, at + 11 + _palette_bytes(int.from_bytes(data[at + 9 : at + 10]))
        else:
            kind, start = data[at : at + 2], at + 2
        at = start
        while at < len(data) and data[at]:
            at += 1 + data[at]
        yield kind, data[start:at]
        at += 1
    yield _END, data[at:].removeprefix(_END)


def _palette_bytes(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0


def _joined(body: bytes) -> bytes:
    """A block's data comes in pieces, each after one byte that gives its length."""
    pieces, at = [], 0
    while at < len(body):
        pieces.append(body[at + 1 : (at := at + 1 + body[at])])
    return b"".join(pieces)


def write_gif(picture: Picture) -> bytes:
    return write_pillow("GIF", picture, optimize=False)  # which would renumber the palette
