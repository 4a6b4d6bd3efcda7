"""What an archive holds and where its bytes go, without decoding it."""

from dataclasses import dataclass, replace

from pcacompress.api.methods import codec_of
from pcacompress.archive import Header, read_archive
from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.header import pack_header
from pcacompress.archive.holes import count_holes
from pcacompress.formats.metadata.policy import has_position
from pcacompress.formats.science import science_kinds
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Layout
from pcacompress.settings.methods import Method
from pcacompress.system.files import Source, open_source
from pcacompress.system.forks import undivided


@dataclass(frozen=True)
class ArchiveInfo:
    """`k` and `quality` are set for the methods that have them."""

    method: Method
    layout: Layout
    has_alpha: bool
    size: int  # of the whole file, in bytes
    k: int | None
    quality: float | None
    details: dict[str, object]  # what is particular to the method
    metadata: tuple[str, ...]  # the kinds that it holds
    parts: dict[str, int]  # bytes by part; they add up to `size`
    guarantee: Guarantee | None = None
    exact_samples: int = 0  # no-data and extreme values, which are stored apart
    source_format: str | None = None  # of the file that it was made from

    @property
    def bits_per_pixel(self) -> float:
        return self.layout.bits_per_pixel(self.size)


@undivided()
def archive_info(archive: Source, *, max_pixels: int | None = None) -> ArchiveInfo:
    """Describe an archive, given as its bytes, its path or a binary file."""
    with open_source(archive) as stream:
        opened = read_archive(stream, max_pixels)
        opened.check_members()
        header = opened.header
        own = codec_of(header.method).describe(opened)
        exact_samples = count_holes(header.holes)
    parts = own.parts | _header_parts(header)
    parts["container"] = opened.size - sum(parts.values())
    return ArchiveInfo(
        method=header.method,
        layout=header.layout,
        has_alpha=header.alpha is not None,
        size=opened.size,
        k=own.k,
        quality=header.quality,
        details=own.details,
        metadata=_kinds(header.metadata),
        parts={name: size for name, size in parts.items() if size},
        guarantee=header.guarantee,
        exact_samples=exact_samples,
        source_format=header.metadata.origin.format if header.metadata.origin else None,
    )


def _header_parts(header: Header) -> dict[str, int]:
    bare = Header(header.method, header.layout)
    attached = {
        "gain map": header.metadata.gain_map,
        "motion clip": header.metadata.clip and header.metadata.clip.data,
    }
    parts = {name: len(data or b"") for name, data in attached.items()}
    described = replace(bare, metadata=replace(header.metadata, origin=None))
    metadata = len(pack_header(described)) - len(pack_header(bare)) - sum(parts.values())
    mask = len(header.holes or b"") + len(header.masked or b"")
    return {"alpha": len(header.alpha or b""), "mask": mask, "metadata": metadata, **parts}


def _kinds(metadata: Metadata) -> tuple[str, ...]:
    kinds = metadata.kinds() | science_kinds(metadata.science)
    kinds.pop("science", None)
    return (*kinds.values(), *["GPS position"] * has_position(metadata))
