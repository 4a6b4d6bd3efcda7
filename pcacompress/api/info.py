"""Describe an archive without decoding it: what it holds, and where its bytes go."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pcacompress.api.methods import codec_of
from pcacompress.api.reports import ArrayReport, archive_bits_per_pixel
from pcacompress.api.stored import archive_facts
from pcacompress.archive import Archive, Header, read_archive
from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.header import pack_header
from pcacompress.archive.results import Description
from pcacompress.archive.special import count_special
from pcacompress.formats.metadata.header_keys import names_position
from pcacompress.formats.metadata.summary import GPS_POSITION, metadata_kinds, private_keys
from pcacompress.formats.write import PictureInfo
from pcacompress.picture.carried import find_array, main_array
from pcacompress.samples.layout import Layout
from pcacompress.settings.methods import STORED, Method
from pcacompress.system.files import Source, open_source
from pcacompress.system.forks import fork_guard


@dataclass(frozen=True)
class ArchiveInfo:
    """What `archive_info` returns. `k` and `quality` are None for a method that has none."""

    method: Method
    layout: Layout
    has_alpha: bool
    size: int  # of the whole file, in bytes
    k: int | None
    quality: float | None
    details: dict[str, object]  # facts that only this method has
    metadata: tuple[str, ...]  # the kinds of metadata that it holds, such as "EXIF"
    parts: dict[str, int]  # bytes by part; they add up to `size`
    guarantee: Guarantee | None = None
    exact_samples: int = 0  # how many are kept exactly: no-data, outliers and very common values
    source_format: str | None = None  # of the file that it was made from
    arrays: tuple[ArrayReport, ...] = ()  # if its source names them
    private_keys: tuple[str, ...] = ()  # in its scientific headers; `metadata="safe"` removes them
    taken: str | None = None  # in ISO 8601, with an offset from UTC if the photo gives one
    camera: str | None = None
    keywords: tuple[str, ...] = ()
    caption: str | None = None

    @property
    def bits_per_pixel(self) -> float:
        return archive_bits_per_pixel(self.size, self.layout, self.arrays)

    @property
    def has_position(self) -> bool:
        """Whether the archive says where its source was taken."""
        return GPS_POSITION in self.metadata or names_position(self.private_keys)


@fork_guard()
def archive_info(
    archive: Source, *, array: str | None = None, max_pixels: int | None = None
) -> ArchiveInfo:
    """Describe an archive without decoding it.

    Args:
        archive: its bytes, its path, or a binary file.
        array: the array that `layout`, `guarantee` and `details` are to describe, if there are
            several. By default it is the first data array.
        max_pixels: refuse an archive that declares more pixels, or in a cube more samples.

    Example:
        >>> import pcacompress
        >>> info = pcacompress.archive_info(pcacompress.encode("photo.jpg", k=40))
        >>> info.method, info.k, info.layout.width
        ('rows', 40, 640)
    """
    with open_source(archive) as stream:
        whole = read_archive(stream, max_pixels)
        whole.check_members()
        is_stored = whole.header.method == STORED
        arrays = tuple(array_reports(whole, max_pixels))
        index = main_array(whole.arrays) if array is None else find_array(whole.arrays, array)
        opened = whole.of_array(index, max_pixels)
        header = opened.header
        origin = whole.header.metadata.origin
        description = Description() if is_stored else _describe(opened)
        exact_samples = 0 if header.chunk else count_special(header.special)
    parts = description.parts | _header_parts(header)
    if not is_stored:
        parts["other arrays"] = sum(one.size or 0 for n, one in enumerate(arrays) if n != index)
    parts["container"] = opened.size - sum(parts.values())
    # A stored archive's own text is only a copy of a few facts from its file.
    held = replace(header.metadata, text={}) if is_stored else header.metadata
    return ArchiveInfo(
        method=header.method,
        layout=header.layout,
        has_alpha=header.has_alpha,
        size=opened.size,
        k=description.k,
        quality=header.quality,
        details=description.details,
        metadata=metadata_kinds(held),
        parts={name: size for name, size in parts.items() if size},
        guarantee=header.stated_guarantee,
        exact_samples=exact_samples,
        source_format=origin.format if origin else None,
        arrays=arrays,
        private_keys=private_keys(whole.header.metadata),
        **archive_facts(header)._asdict(),
    )


def _describe(archive: Archive) -> Description:
    """Ask the method to describe its data. In a chunked array, the middle chunk stands for all."""
    header = archive.header
    count = len(archive.header.grid)
    description = codec_of(header.method).describe(archive.chunk(count // 2))
    if not header.chunk:
        return description
    details = {"chunks": count, "chunk shape": "x".join(map(str, header.chunk))}
    details |= {name: value for name, value in description.details.items() if name != "blocks"}
    return Description(details, {"chunks": archive.own_size})


def array_reports(archive: Archive, max_pixels: int | None) -> Iterator[ArrayReport]:
    """A report on each named array of the archive."""
    for index, array in enumerate(archive.arrays):
        if archive.header.method == STORED:
            yield ArrayReport(array.name, array.shape, array.units, archive.header.guarantee)
            continue
        array_archive = archive.of_array(index, max_pixels)
        dtype = PictureInfo(array_archive.header.layout, False, array_archive.header.metadata).dtype
        yield ArrayReport(
            array.name,
            array.shape,
            array.units,
            array_archive.header.stated_guarantee,
            dtype,
            array_archive.own_size or None,
        )


def _header_parts(header: Header) -> dict[str, int]:
    """The bytes that each part of the header takes, by the name that `info` shows."""
    bare = Header(header.method, header.layout)
    files = header.metadata.carried.files if header.metadata.carried else {}
    attached = {
        "source file" if header.method == STORED else "rest of the file": b"".join(files.values()),
        "gain map": header.metadata.gain_map,
        "motion clip": header.metadata.clip and header.metadata.clip.data,
    }
    parts = {name: len(data or b"") for name, data in attached.items()}
    described = replace(bare, metadata=replace(header.metadata, origin=None))
    metadata = len(pack_header(described)) - len(pack_header(bare)) - sum(parts.values())
    mask = len(header.special or b"") + len(header.masked or b"")
    return {"alpha": len(header.alpha or b""), "mask": mask, "metadata": metadata, **parts}
