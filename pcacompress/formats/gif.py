"""Reading and writing GIF files. Pillow decodes the pixels, and the metadata is read here."""

from collections.abc import Iterator

from pcacompress.formats.metadata.filter import AFTER_PICTURE
from pcacompress.formats.metadata.private_text import decoded
from pcacompress.formats.palette import with_palette
from pcacompress.formats.pillow import from_pillow, select_frame, write_pillow
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.settings.options import ReadSettings

# Offsets in the header, and its size.
_FLAGS_AT, _ASPECT_AT, _HEADER_BYTES = 10, 12, 13
# The first byte of each kind of block.
_PICTURE, _EXTENSION, _END = b",", b"!", b";"
# The first two bytes of three kinds of extension block.
_CONTROL, _COMMENT, _APPLICATION = b"!\xf9", b"!\xfe", b"!\xff"
# How the application blocks that are known here begin.
_XMP, _ICC, _LOOP = b"\x0bXMP DataXMP", b"\x0bICCRGBG1012", b"\x0bNETSCAPE2.0"
# XMP is not cut into pieces. A falling run of bytes follows it, so that readers can skip it.
_XMP_END = b"\1\xff\xfe\xfd"
_SQUARE = (0, 49)  # values of the aspect byte that mean square pixels


def read_gif(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.GifImagePlugin import GifImageFile

    image = select_frame(GifImageFile(file.stream), settings)
    raw = from_pillow(image)
    data = file.content()
    if image.mode == "P" and settings.frame is None:
        raw = with_palette(raw, image, settings)
    comments = []
    for kind, body in _blocks(data):
        if kind == _COMMENT:
            comments.append(decoded(_joined(body)).rstrip("\0"))
        elif kind == _APPLICATION and body.startswith(_XMP) and not raw.metadata.xmp:
            raw = raw.with_metadata(xmp=body[len(_XMP) :].partition(_XMP_END)[0])
        elif kind == _APPLICATION and body.startswith(_ICC) and not raw.metadata.icc:
            raw = raw.with_metadata(icc=_joined(body[len(_ICC) :]))
        elif kind == _END:
            raw = raw.with_left_out({AFTER_PICTURE} if any(body) else set())
        elif kind not in (_PICTURE, _CONTROL) and not body.startswith(_LOOP):
            raw = raw.with_left_out({"other programs' blocks"})
    raw = raw.with_metadata(text={"Comment": "\n".join(comments)} if any(comments) else {})
    return raw.with_left_out(set() if data[_ASPECT_AT] in _SQUARE else {"the shape of its pixels"})


def _blocks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each block's kind and data. The last has the kind _END, and all the bytes that are left."""
    at = _HEADER_BYTES + _palette_bytes(data[_FLAGS_AT])
    while data.startswith((_PICTURE, _EXTENSION), at) and at + 2 < len(data):
        if data.startswith(_PICTURE, at):
            # Ten bytes that end in flags, any palette, and one byte for the size of the LZW codes.
            flags = int.from_bytes(data[at + 9 : at + 10])
            kind = _PICTURE
            start = at + 10 + _palette_bytes(flags) + 1
        else:
            kind = data[at : at + 2]
            start = at + 2
        at = start
        while at < len(data) and data[at]:
            at += 1 + data[at]
        yield kind, data[start:at]
        at += 1
    yield _END, data[at:].removeprefix(_END)


def _palette_bytes(flags: int) -> int:
    """The top bit says whether a palette follows, and the lowest three give its size."""
    entries = 2 << (flags & 7)
    return 3 * entries if flags & 0x80 else 0


def _joined(body: bytes) -> bytes:
    """Join the pieces of a block's data. Each piece follows one byte that gives its length."""
    pieces = []
    at = 0
    while at < len(body):
        end = at + 1 + body[at]
        pieces.append(body[at + 1 : end])
        at = end
    return b"".join(pieces)


def write_gif(picture: Picture) -> bytes:
    return write_pillow("GIF", picture, optimize=False)  # optimizing renumbers the palette
