"""Write and read stored archives. A stored archive holds the source file itself, and codes no
array."""

import io
import zlib
from dataclasses import replace

from pcacompress.api.choice import EXACT
from pcacompress.api.methods import encode_picture
from pcacompress.archive import Archive, Header, read_archive, write_archive
from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.results import Encoded
from pcacompress.errors import damaged
from pcacompress.formats.metadata.facts import PhotoFacts, photo_facts
from pcacompress.formats.metadata.summary import GPS_POSITION, metadata_kinds, private_keys
from pcacompress.formats.read import SourceContents, read_file
from pcacompress.formats.restore import restored_sidecars
from pcacompress.formats.source import SourceFile
from pcacompress.formats.stored_file import StoredFile
from pcacompress.metrics.error import Distortion
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE, Carried
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import pack_file, unpack_file
from pcacompress.settings.format_row import Format
from pcacompress.settings.formats import FORMATS
from pcacompress.settings.methods import STORED
from pcacompress.settings.options import ReadSettings

_MOST_OVERHEAD = 400
"""A photo's facts are copied to the header only while the archive is at most this many bytes larger
than its source."""
_LONGEST_FACT = 2000
"""In characters. This is the limit that IPTC sets for a caption."""


def store(
    contents: SourceContents, whole: StoredFile, reading: ReadSettings, is_exact: bool
) -> Encoded:
    """Make a stored archive of `whole`, the file that `contents` was read from.

    `is_exact` is true if the file is stored to keep its samples exact, and false if it is stored to
    save room or to keep its other pictures.
    """
    main = contents.main
    # Decoding to any other format would convert the samples, or lose a measurement's headers.
    needs_own_format = is_exact and contents.is_converted and not main.source_lossy
    kinds = list(metadata_kinds(main.metadata))
    if contents.has_position:
        kinds.append(GPS_POSITION)
    carried = Carried(
        {name: pack_file(data) for name, data in whole.files.items()},
        tuple(contents.arrays),
        whole.suffix if needs_own_format or _decodes_to_own_format(main) else "",
        tuple(dict.fromkeys(kinds)),
        private_keys(main.metadata),
        main.alpha is not None,
        reading.band_axis,
        whole.own_suffix,
    )
    header = Header(
        STORED,
        main.layout,
        Metadata(origin=main.metadata.origin, carried=carried),
        guarantee=Guarantee(0, 0, partial=not whole.is_unchanged),
        checksum=_checksum(whole.files[MAIN_FILE]),
    )
    header, data = _with_facts(header, photo_facts(main.metadata), whole)
    return Encoded(header, data, lambda: Distortion(0, 0, 1), keeps_hidden=True)


def _with_facts(header: Header, facts: PhotoFacts, whole: StoredFile) -> tuple[Header, bytes]:
    """Add the photo's date, camera, keywords and caption to the header, as far as there is room.

    Return that header and the archive's bytes. These facts let `info` and the viewer describe a
    photo without unpacking it.
    """
    text = {name: value[:_LONGEST_FACT] for name, value in facts.as_text().items()}
    most = sum(map(len, whole.files.values())) + _MOST_OVERHEAD
    while True:
        header = replace(header, metadata=replace(header.metadata, text=text))
        if len(data := write_archive(header)) <= most or not text:
            return header, data
        text = dict(list(text.items())[:-1])


def archive_facts(header: Header) -> PhotoFacts:
    """The date, camera, keywords and caption of any archive, from its header alone."""
    is_stored = header.method == STORED
    return PhotoFacts.from_text(header.metadata.text) if is_stored else photo_facts(header.metadata)


def _decodes_to_own_format(picture: Picture) -> bool:
    """Whether a coded archive of the picture would decode to its source's format by default. A
    stored archive does the same, so that storing never changes an output's name."""
    return bool(picture.metadata.carried and picture.metadata.carried.suffix)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def stored_file(archive: Archive, max_pixels: int | None) -> bytes:
    """The bytes of the source file in a stored archive, checked against their checksum."""
    _, carried = _format_and_carried(archive)
    data = unpack_file(carried.files[MAIN_FILE], max_pixels)
    if _checksum(data) != archive.header.checksum:
        raise damaged("the file in it fails its checksum")
    return data


def stored_picture(archive: Archive, reading: ReadSettings) -> Picture:
    """Read the array or the frame that `reading` picks from the file in a stored archive."""
    file_format, carried = _format_and_carried(archive)
    data = stored_file(archive, reading.max_pixels)
    sidecars = restored_sidecars(file_format, carried, reading.max_pixels)
    file = SourceFile(file_format, io.BytesIO(data), None, sidecars)
    reading = replace(reading, metadata="all", band_axis=carried.band_axis)
    with file.cleanup:
        picture = read_file(file, reading, only_one=True).main
    return replace(
        picture, metadata=replace(picture.metadata, origin=archive.header.metadata.origin)
    )


def as_coded(archive: Archive, reading: ReadSettings) -> Archive:
    """Code one array of a stored file exactly, in memory, and open the result as an archive."""
    picture = stored_picture(archive, replace(reading, frame=None))
    return read_archive(io.BytesIO(encode_picture(picture, EXACT).data), reading.max_pixels)


def _format_and_carried(archive: Archive) -> tuple[Format, Carried]:
    origin = archive.header.metadata.origin
    carried = archive.header.metadata.carried
    if not origin or not carried or MAIN_FILE not in carried.files:
        raise damaged("it claims to hold its source file, but does not")
    return FORMATS[origin.format], carried
