"""Writing a TIFF."""

import io
import math
import struct
from typing import Any

import tifffile
from PIL import TiffImagePlugin
from PIL.ExifTags import IFD, Base

from pcacompress.images import exif
from pcacompress.images.picture import Picture
from pcacompress.system.threads import thread_count


def write_tiff(picture: Picture) -> bytes:
    """A deflated TIFF of any type."""
    metadata = picture.metadata
    tags = exif.parse(metadata.exif or b"")
    groups = {group: tags.get_ifd(group) for group in (IFD.Exif, IFD.GPSInfo) if group in tags}
    extra: list[tuple[int, int, int, Any, bool]] = [
        (tag, tifffile.DATATYPE.ASCII, 0, tags[tag].encode("latin-1"), True)
        for tag in exif.DESCRIPTIVE_TAGS
        if isinstance(tags.get(tag), str)
    ]
    if metadata.xmp:
        extra.append((Base.XMLPacket, tifffile.DATATYPE.BYTE, 0, metadata.xmp, True))
    # tifffile writes no EXIF or GPS directory, so the next tag number holds the place of each.
    extra += [(group + 1, tifffile.DATATYPE.LONG, 1, 0, True) for group in groups]
    stream = io.BytesIO()
    tifffile.imwrite(
        stream,
        picture.to_array(),
        byteorder="<",
        photometric="rgb" if picture.layout.channels == 3 else "minisblack",
        planarconfig=None if picture.alpha is None else "contig",
        extrasamples=None if picture.alpha is None else ["unassalpha"],
        compression="zlib",
        compressionargs={"level": 1},
        predictor=picture.layout.dtype.kind != "f" and picture.layout.dtype.itemsize < 8,
        resolution=metadata.dpi,
        iccprofile=metadata.icc,
        extratags=extra,
        software=False,
        metadata=None,
        maxworkers=thread_count(),
    )
    for group, members in groups.items():
        _append_directory(stream, group, members)
    return stream.getvalue()


def _append_directory(stream: io.BytesIO, group: int, tags: dict[int, Any]) -> None:
    stream.seek(0)
    with tifffile.TiffFile(stream) as tiff:
        placeholder = tiff.pages.first.tags[group + 1].offset
    directory = TiffImagePlugin.ImageFileDirectory_v2(group=group)
    directory.update(exif.writable({tag: tags[tag] for tag in tags if tag != IFD.Interop}, group))
    start = stream.seek(math.ceil(stream.seek(0, io.SEEK_END) / 2) * 2)
    stream.write(directory.tobytes(start))
    stream.seek(placeholder)
    stream.write(struct.pack("<HHII", group, tifffile.DATATYPE.LONG, 1, start))
