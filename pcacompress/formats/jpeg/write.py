"""Writing a JPEG, with its gain map and its motion clip where phones look for them."""

import hashlib
import struct
from dataclasses import replace

from pcacompress.formats.jpeg import segments
from pcacompress.formats.jpeg.gain_map import ADOBE_NAMESPACE
from pcacompress.formats.jpeg.segments import APP1, APP2, ISO_GAIN_MAP, MOST_BYTES, XMP, packed
from pcacompress.formats.metadata import iptc, xmp
from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.formats.output_quality import QualityTarget
from pcacompress.formats.pillow import write_pillow
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata

_PRIMARY_IMAGE = 0x030000  # MPF's type for the main picture


def write_jpeg(picture: Picture, target: QualityTarget) -> bytes:
    metadata = picture.metadata
    plain = replace(picture, metadata=replace(metadata, xmp=None))
    data = write_pillow("JPEG", plain, quality=target.quality, subsampling=target.subsampling)
    # Our own segments go after the last application segment that Pillow wrote.
    at = max(end for marker, _, end in segments.head_segments(data) if marker >= segments.APP0)
    head = data[:at] + _xmp_segments(metadata) + _text_segments(metadata)
    head += _makers_segments(metadata.jpeg_segments or b"")
    if metadata.gain_map:
        if ISO_GAIN_MAP in metadata.gain_map:
            head += packed(APP2, ISO_GAIN_MAP + bytes(4))  # the photo gives only the version
        head += _mpf_index(len(head), len(data) - at, len(metadata.gain_map))
    clip = metadata.clip.data if metadata.clip else b""
    return b"".join([head, data[at:], metadata.gain_map or b"", clip])


def _makers_segments(carried: bytes) -> bytes:
    """Only application segments get through, since an archive could hold any bytes here."""
    return segments.makers_own(segments.head_segments(segments.START + carried))


def _text_segments(metadata: Metadata) -> bytes:
    """The IPTC records and the comment, each split over as many segments as it needs."""
    resource = iptc.as_resource(metadata.iptc) if metadata.iptc else b""
    comment = metadata.text.get("Comment", "").encode()
    room = MOST_BYTES - len(segments.PHOTOSHOP)
    return b"".join(
        packed(marker, name + data[at : at + room])
        for marker, name, data in (
            (segments.APP13, segments.PHOTOSHOP, resource),
            (segments.COMMENT, b"", comment),
        )
        for at in range(0, len(data), room)
    )


def _xmp_segments(metadata: Metadata) -> bytes:
    """The XMP packet, as extended XMP in several segments if it is too long for one."""
    pointers = _pointers(metadata)
    packet = xmp.with_first(metadata.xmp, pointers) if pointers else metadata.xmp
    if not packet or len(XMP + packet) <= MOST_BYTES:
        return packed(APP1, XMP + packet) if packet else b""
    # Many programs read only the first packet, so the captions go there too if they fit.
    full_packet = metadata.xmp or b""
    digest = hashlib.md5(full_packet, usedforsecurity=False).hexdigest().upper()
    pointers += xmp.description({"xmpNote:HasExtendedXMP": [("", digest)]})
    first = xmp.with_first(xmp.safe_packet(full_packet, MetadataFilter()), pointers)
    first = first if len(XMP + first) <= MOST_BYTES else xmp.with_first(None, pointers)
    head = segments.EXTENDED_XMP + digest.encode() + len(full_packet).to_bytes(4)
    room = MOST_BYTES - len(head) - 4
    pieces = [
        head + at.to_bytes(4) + full_packet[at : at + room]
        for at in range(0, len(full_packet), room)
    ]
    return b"".join(packed(APP1, body) for body in [XMP + first, *pieces])


def _pointers(metadata: Metadata) -> bytes:
    """The XMP that tells a viewer where the gain map and the clip are.

    It follows Ultra HDR and Motion Photo 1.0, and gives the clip in the older MicroVideo form too.
    """
    fields: dict[str, object] = {}
    items = []
    if metadata.gain_map:
        if ADOBE_NAMESPACE in metadata.gain_map:
            fields["hdrgm:Version"] = "1.0"
        items.append(("image/jpeg", "GainMap", len(metadata.gain_map)))
    if clip := metadata.clip:
        for name in "GCamera:MotionPhoto", "GCamera:MicroVideo":
            fields |= {
                name: 1,
                f"{name}Version": 1,
                f"{name}PresentationTimestampUs": clip.still_at,
            }
        fields["GCamera:MicroVideoOffset"] = len(clip.data)
        items.append(("video/mp4", "MotionPhoto", len(clip.data)))
    if not fields:
        return b""
    listed = "".join(
        f'<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="{mime}" '
        f'Item:Semantic="{meaning}"'
        + (f' Item:Length="{length}"' if length else "")
        + "/></rdf:li>"
        for mime, meaning, length in [("image/jpeg", "Primary", 0), *items]
    )
    directory = f"<Container:Directory><rdf:Seq>{listed}</rdf:Seq></Container:Directory>"
    return xmp.description({name: [("", str(value))] for name, value in fields.items()}, directory)


def _mpf_index(before: int, after: int, map_size: int) -> bytes:
    """The MPF segment that lists the photo and its gain map.

    `before` and `after` count the photo's bytes around it. Offsets count from the segment's "MM".
    """
    directory = struct.pack(
        ">4sIH HHI4s HHII HHII I",
        *(b"MM\0*", 8, 3),
        *(0xB000, 7, 4, b"0100"),  # the version
        *(0xB001, 4, 1, 2),  # the number of pictures
        *(0xB002, 7, 32, 50),  # their entries, which follow
        0,
    )
    offset = len(directory) + 32 + after
    entries = struct.pack(">3I4x3I4x", _PRIMARY_IMAGE, before + 8 + offset, 0, 0, map_size, offset)
    return packed(APP2, segments.MPF + directory + entries)
