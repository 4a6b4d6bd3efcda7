"""Describe an archive for the viewer's page, as JSON. The page shows all of it as plain text."""

from pcacompress.api.stored import archive_facts
from pcacompress.archive import Archive
from pcacompress.formats.write import PictureInfo
from pcacompress.settings.methods import METHODS, STORED
from pcacompress.system.text import size_text
from pcacompress.view.parts import Part, array_index, frame_count, whole_array


def facts(archive: Archive) -> dict[str, object]:
    """What the grid sorts and filters by: `taken`, `camera`, `keywords` and `caption`."""
    return archive_facts(archive.header)._asdict()


def details(archive: Archive, part: Part, max_pixels: int | None) -> dict[str, object]:
    """The facts, and everything else that the panel beside one array's picture shows."""
    index = array_index(archive, part)
    output_info = _outline(archive, part, max_pixels)
    header = archive.of_array(index, max_pixels).header
    method = METHODS[header.method].title
    origin = archive.header.metadata.origin
    if header.quality:
        method += f", at quality {header.quality:g}"
    return facts(archive) | {
        "width": output_info.layout.width,
        "height": output_info.layout.height,
        "dtype": output_info.dtype,
        "frames": frame_count(output_info),
        "size": size_text(archive.size),
        "method": method,
        "guarantee": str(header.stated_guarantee or "lossy, with no bound on the error"),
        "source": origin.format if origin else None,
        "array": index,
        "arrays": [{"name": array.name, "units": array.units} for array in archive.arrays],
    }


def _outline(archive: Archive, part: Part, max_pixels: int | None) -> PictureInfo:
    """The array's layout and metadata. For a stored photo they come from the header, with no
    decode.
    """
    header = archive.header
    if header.method == STORED and not header.layout.cube and not archive.arrays:
        return PictureInfo(header.layout, header.has_alpha, header.metadata)
    return whole_array(archive, part, max_pixels).output_info
