"""Remove keys from the scientific headers in a TIFF's tags: GDAL's, ImageJ's, OME's, tifffile's."""

import json

import tifffile
from PIL.ExifTags import Base

from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.tiff import gdal, imagej, ome, shaped
from pcacompress.formats.tiff.codes import GDAL_METADATA, IMAGEJ_LENGTHS, IMAGEJ_METADATA
from pcacompress.formats.tiff.structure import Directory, Structure

_IMAGEJ = (b"ImageJ=", b"SCIFIO=")


def is_header(description: bytes) -> bool:
    """Whether a description is ImageJ's, OME's or tifffile's, and so gives the array its shape."""
    text = description.rstrip(b"\0 \t\r\n")
    is_shaped = text.startswith(b"shape=") or (text.startswith(b"{") and b'"shape":' in text)
    return is_shaped or text.startswith(_IMAGEJ) or text.endswith(b"OME>")


def filter_page(structure: Structure, page: Directory, keys: KeyFilter) -> None:
    """Rewrite each of the page's headers that loses a key.

    The old values stay in the file as unused bytes, which the caller erases.
    """
    if keys.policy == "all" and not keys.removes:
        return
    try:
        changed = _filtered_imagej_tags(structure, page, keys)
        for index, entry in enumerate(page.entries):
            value = changed.get(entry.code)
            if entry.code == GDAL_METADATA:
                value = _filtered_gdal(structure.value(entry), keys)
            elif entry.code == Base.ImageDescription and is_header(text := structure.value(entry)):
                value = _filtered_description(text.rstrip(b"\0 \t\r\n"), keys)
            if value is not None:
                page.entries[index] = structure.with_value(entry, value)
    except Exception as error:  # each dialect's parser has errors of its own
        raise ValueError("one of its headers is damaged") from error
    page.entries = [entry for entry in page.entries if changed.get(entry.code) != b""]


def _filtered_gdal(value: bytes, keys: KeyFilter) -> bytes | None:
    """The tag's new value, or None if nothing is removed."""
    items = gdal.parse(value.rstrip(b"\0").decode())
    kept = gdal.filtered(items, keys)
    return None if kept == items else gdal.serialise(kept) + b"\0"


def _filtered_description(text: bytes, keys: KeyFilter) -> bytes | None:
    """The description's new value, or None if nothing is removed."""
    if text.startswith(_IMAGEJ):
        entries = imagej.parse(text.decode("latin-1"), {})
        kept = imagej.filtered(entries, keys)
        lines = "".join(f"{name}={value}\n" for name, value in kept["fields"].items())
        return None if kept == entries else lines.encode("latin-1") + b"\0"
    if text.startswith(b"{"):
        fields = json.loads(text)
        kept = shaped.filtered(fields, keys)
        return None if kept == fields else json.dumps(kept).encode() + b"\0"
    if text.endswith(b"OME>"):
        root = ome.parse(text.decode())
        before = ome.serialise(root)
        after = ome.serialise(ome.without_keys(root, keys))
        return None if after == before else after.encode() + b"\0"
    return None


def _filtered_imagej_tags(
    structure: Structure, page: Directory, keys: KeyFilter
) -> dict[int, bytes]:
    """New values for ImageJ's two binary tags if they lose a key; b"" if a tag is to go."""
    body, lengths = page.find(IMAGEJ_METADATA), page.find(IMAGEJ_LENGTHS)
    if not body or not lengths:
        return {}
    read = tifffile.tifffile.imagej_metadata
    entries = imagej.parse(
        "", read(structure.value(body), structure.numbers(lengths), structure.order)
    )
    del entries["fields"]
    if (kept := imagej.filtered(entries, keys)) == entries:
        return {}
    _, binary_entries = imagej.serialise({"fields": {}, **kept})
    tags = tifffile.imagej_metadata_tag(binary_entries, structure.order)
    values = {code: value for code, _, _, value, _ in tags}
    return {IMAGEJ_METADATA: b"", IMAGEJ_LENGTHS: b""} | values
