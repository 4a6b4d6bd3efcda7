"""Writing JPEG 2000, without loss."""

from pcacompress.formats.boxes import JPEG2000_BLOCKS, boxes, packed_box
from pcacompress.picture import Picture


def write_jpeg2000(picture: Picture) -> bytes:
    import imagecodecs

    data = bytes(imagecodecs.jpeg2k_encode(picture.to_array(), codecformat="jp2", planar=False))
    header, icc = next(box for box in boxes(data) if box.kind == b"jp2h"), picture.metadata.icc
    parts = [
        packed_box(b"colr", b"\2\0\0" + icc) if icc and kind == b"colr" else data[start:end]
        for kind, start, _, end in boxes(data, header.body, header.end)
    ]
    blocks = {name: getattr(picture.metadata, kind) for name, kind in JPEG2000_BLOCKS.items()}
    after = [packed_box(b"uuid", name + block) for name, block in blocks.items() if block]
    new_header = packed_box(b"jp2h", b"".join(parts))
    return b"".join([data[: header.start], new_header, *after, data[header.end :]])
