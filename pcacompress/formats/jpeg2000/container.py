"""Parse the boxes around a JPEG 2000 codestream, and apply a metadata policy to them."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pcacompress.formats import aux_xml
from pcacompress.formats.boxes import JPEG2000_BLOCKS, boxes, find_box, packed_box
from pcacompress.formats.jpeg2000.codestream import START, Codestream, parse_codestream
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy
from pcacompress.formats.metadata.private_text import decoded
from pcacompress.formats.tiff import gdal, gdal_exif
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.options import MetadataPolicy

SIGNATURE = packed_box(b"jP  ", b"\r\n\x87\n")
CODESTREAM = b"jp2c"
CMYK, SRGB, GREY, SYCC = 12, 16, 17, 18  # the standard's numbers for colour spaces

# The roles of boxes. Those that are phrases also appear in notes to the user.
_STRUCTURE, _INDEX, _GEOJP2 = "structure", "index", "GeoJP2"
_GMLJP2, _WORLD, _GDAL = "the GMLJP2 box", "the world file box", "GDAL's metadata box"
_OTHER, _MORE_PICTURES = "other programs' boxes", "its other codestreams"
_ROLES = {
    **dict.fromkeys([b"jP  ", b"ftyp", b"rreq", b"jp2h", b"jpch", b"jplh"], _STRUCTURE),
    **dict.fromkeys([b"cidx", b"fidx", b"iptr"], _INDEX),
    bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"): _GEOJP2,
    bytes.fromhex("96a9f1f1dc98402da7aed68e34451809"): _WORLD,
    CODESTREAM: _MORE_PICTURES,
    **JPEG2000_BLOCKS,
}
_UUID_BYTES = 16
_PROFILE_SPACES = {b"GRAY": GREY, b"RGB ": SRGB, b"CMYK": CMYK}
_GDAL_ITEM = re.compile(rb'<MDI key="([^"]*)"[^>]*>([^<]*)</MDI>')
_METRES_PER_INCH = 0.0254


@dataclass(frozen=True)
class _Box:
    """A top-level box, or the bytes that follow the last one."""

    role: str
    as_stored: bytes
    body: bytes
    """Its contents, without the box's header or any UUID."""


@dataclass(frozen=True)
class Container:
    """A file as its codestream and the boxes before and after it. A bare codestream has none."""

    codestream: Codestream
    before: tuple[_Box, ...] = ()
    after: tuple[_Box, ...] = ()

    @property
    def roles(self) -> dict[str, bytes]:
        """The body of the first box of each role."""
        return {box.role: box.body for box in reversed([*self.before, *self.after])}

    @property
    def has_geodata(self) -> bool:
        """Whether it has georeferencing or GDAL's metadata."""
        return not self.roles.keys().isdisjoint([_GEOJP2, _GMLJP2, _WORLD, _GDAL])

    @property
    def has_other_pictures(self) -> bool:
        return _MORE_PICTURES in self.roles

    @property
    def untranslated(self) -> set[str]:
        """The names of the boxes that `metadata` cannot hold."""
        kinds = self.roles.keys() & {_GMLJP2, _WORLD, _GDAL, _OTHER, _MORE_PICTURES}
        if _GEOJP2 in self.roles and not self._science():
            kinds.add("the GeoJP2 box")
        return kinds

    @property
    def copied_exif(self) -> gdal.Items:
        """The items in GDAL's box that it copied from a photo's EXIF."""
        pairs = _GDAL_ITEM.findall(self.roles.get(_GDAL, b""))
        items = [({"name": decoded(name)}, decoded(text)) for name, text in pairs]
        return [item for item in items if gdal_exif.is_copied(item[0]["name"])]

    def header_box(self, *path: bytes) -> bytes:
        """The body of a box inside the JP2 header; empty if there is no such box."""
        data = b"".join(box.as_stored for box in self.before if box.role == _STRUCTURE)
        box = find_box(data, b"jp2h", *path)
        return data[box.body : box.end] if box else b""

    @property
    def palette(self) -> bytes:
        """The body of the palette box; empty if the file has no palette."""
        return self.header_box(b"pclr")

    @property
    def has_resolution(self) -> bool:
        return bool(self.header_box(b"res "))

    @property
    def profile(self) -> bytes | None:
        colour = self.header_box(b"colr")
        # Methods 2 and 3 mean that an ICC profile follows the box's first three bytes.
        return colour[3:] if colour[:1] in (b"\2", b"\3") else None

    @property
    def colour_space(self) -> int | None:
        """The standard's number for it, or for the kind of its ICC profile. None if unknown."""
        if self.profile:
            return _PROFILE_SPACES.get(self.profile[16:20])
        return int.from_bytes(self.header_box(b"colr")[3:7]) or None

    @property
    def channels(self) -> dict[tuple[int, int], int]:
        """Each defined channel's number, by its (type, colour). Only type 0 has a colour."""
        entries = struct.iter_unpack(">3H", self.header_box(b"cdef")[2:])
        return {(kind, 0 if kind else colour): number for number, kind, colour in entries}

    def metadata(self) -> Metadata:
        roles = self.roles
        comment = decoded(self.codestream.comment_text)
        return Metadata(
            icc=self.profile,
            exif=roles.get("exif"),
            xmp=roles.get("xmp"),
            iptc=roles.get("iptc"),
            dpi=self._dpi(),
            science=self._science(),
            text={"Comment": comment} if comment else {},
        )

    def _dpi(self) -> tuple[float, float] | None:
        box = self.header_box(b"res ", b"resc") or self.header_box(b"res ", b"resd")
        with suppress(struct.error, ZeroDivisionError):
            down, down_per, across, across_per, down_power, across_power = struct.unpack(
                ">4H2b", box
            )
            return (
                across / across_per * 10.0**across_power * _METRES_PER_INCH,
                down / down_per * 10.0**down_power * _METRES_PER_INCH,
            )
        return None

    def _science(self) -> dict[str, Any]:
        """The georeferencing in a GeoJP2 box, which is a GeoTIFF of one pixel."""
        if _GEOJP2 not in self.roles:
            return {}
        import tifffile

        from pcacompress.formats.tiff.tags import read_science

        # If the box cannot be read, the skeleton still keeps it.
        with suppress(Exception), tifffile.TiffFile(io.BytesIO(self.roles[_GEOJP2])) as tiff:
            science, _ = read_science(tiff.pages.first, is_described=False, ome_image=None)
            return {"geotiff": science["geotiff"]}
        return {}

    def without_indexes(self) -> "Container":
        """Drop the index boxes, whose offsets would be wrong for a new codestream."""
        before, after = (
            [box for box in side if box.role != _INDEX] for side in (self.before, self.after)
        )
        return replace(self, before=tuple(before), after=tuple(after))

    def keeps_comments(self, policy: MetadataPolicy) -> bool:
        text = self.metadata().text
        return apply_policy(Metadata(text=text), policy)[0].text == text

    def removal_notes(self, policy: MetadataPolicy) -> tuple[str, ...]:
        """A note on the boxes that `rebuilt` leaves out, apart from EXIF, XMP and IPTC."""
        if policy == "all" or _OTHER not in self.roles:
            return ()
        return (f"left out: {_OTHER} (--metadata all keeps them)",)

    def rebuilt(self, codestream: bytes, keys: KeyFilter, policy: MetadataPolicy) -> bytes:
        """The file's bytes, with this codestream and only the boxes that the policy keeps."""
        if not self.before:
            return codestream
        before, after = (
            b"".join(_kept(box, keys, policy) for box in side) for side in (self.before, self.after)
        )
        return b"".join([before, packed_box(CODESTREAM, codestream), after])


def parse_file(data: bytes) -> Container:
    if data.startswith(START):
        return Container(parse_codestream(data))
    if not (box := find_box(data, CODESTREAM)):
        raise ValueError("it has no codestream")
    codestream = parse_codestream(data[box.body : box.end])
    return Container(
        codestream, tuple(_boxes_in(data[: box.start])), tuple(_boxes_in(data[box.end :]))
    )


def _boxes_in(data: bytes) -> Iterator[_Box]:
    end = 0
    for kind, start, body_at, end in boxes(data):
        name = kind
        body = data[body_at:end]
        if kind == b"uuid":
            name = body[:_UUID_BYTES]
            body = body[_UUID_BYTES:].removeprefix(b"Exif\0\0")
        yield _Box(_role(name, body), data[start:end], body)
    if end < len(data):
        yield _Box(_OTHER, data[end:], b"")


def _role(name: bytes, body: bytes) -> str:
    if name == b"asoc" and body.startswith(b"lbl gml.data", 4):
        return _GMLJP2
    if name == b"xml " and b"<GDALMultiDomainMetadata" in body:
        return _GDAL
    return _ROLES.get(name, _OTHER)


def _kept(box: _Box, keys: KeyFilter, policy: MetadataPolicy) -> bytes:
    """The box's bytes under the policy: whole, filtered, or empty if it is removed."""
    if box.role == _GDAL:  # it holds the same XML as GDAL's sidecar
        return packed_box(b"xml ", aux_xml.filtered(box.body, keys, is_lossy=False))
    if policy == "all":
        return box.as_stored
    if box.role in JPEG2000_BLOCKS.values():
        block: dict[str, Any] = {box.role: box.body}
        return metadata_boxes(apply_policy(Metadata(**block), policy)[0])
    return b"" if box.role == _OTHER else box.as_stored


def metadata_boxes(metadata: Metadata) -> bytes:
    """The boxes for the EXIF, XMP and IPTC in `metadata`."""
    blocks = {uuid: getattr(metadata, kind) for uuid, kind in JPEG2000_BLOCKS.items()}
    return b"".join(packed_box(b"uuid", uuid + block) for uuid, block in blocks.items() if block)
