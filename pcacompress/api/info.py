"""What an archive holds and where its bytes go, without decoding it."""

from dataclasses import dataclass, replace

from pcacompress.archive import Archive, Header, read_archive
from pcacompress.archive.header import pack_header
from pcacompress.images.exif import has_position
from pcacompress.images.picture import Metadata
from pcacompress.rows.factors import stored_rank
from pcacompress.samples.layout import Layout
from pcacompress.settings.options import DEFAULT_MAX_PIXELS, Method
from pcacompress.system.files import Source, open_source

_ROW_ARRAYS = ("U_k", "coefficients", "mean")


@dataclass(frozen=True)
class ArchiveInfo:
    """`k` is set for row PCA, and `quality` for the patch method."""

    method: Method
    layout: Layout
    has_alpha: bool
    size: int  # of the whole file, in bytes
    k: int | None
    quality: float | None
    details: dict[str, object]  # what is particular to the method
    metadata: tuple[str, ...]  # the kinds that it holds
    parts: dict[str, int]  # bytes by part; they add up to `size`

    @property
    def bits_per_pixel(self) -> float:
        return self.layout.bits_per_pixel(self.size)


def archive_info(archive: Source, *, max_pixels: int = DEFAULT_MAX_PIXELS) -> ArchiveInfo:
    """Describe an archive, given as its bytes, its path or a binary file."""
    with open_source(archive) as stream:
        opened = read_archive(stream, max_pixels)
        header = opened.header
        k = stored_rank(opened.array, header.layout) if header.method == "rows" else None
        details, parts = _rows(opened) if header.method == "rows" else _patch(opened)
    parts |= _header_parts(header)
    parts["container"] = opened.size - sum(parts.values())
    return ArchiveInfo(
        method=header.method,
        layout=header.layout,
        has_alpha=header.alpha is not None,
        size=opened.size,
        k=k,
        quality=header.quality,
        details=details,
        metadata=_kinds(header.metadata),
        parts={name: size for name, size in parts.items() if size},
    )


def _rows(archive: Archive) -> tuple[dict[str, object], dict[str, int]]:
    parts = {name: archive.stored_size(name) for name in _ROW_ARRAYS}
    parts["scales"] = sum(archive.stored_size(f"{name}_scale") for name in _ROW_ARRAYS)
    is_float = archive.array("mean").dtype.kind == "f"
    return {"precision": "float32" if is_float else "quantised"}, parts


def _patch(archive: Archive) -> tuple[dict[str, object], dict[str, int]]:
    from pcacompress.patch.decoder.survey import survey

    found = survey(archive.payload, archive.header.layout)
    details: dict[str, object] = {
        "model": found.model,
        "content": "drawn" if found.drawn else "photo",
        "step": found.step,
        "strips": found.strips,
    }
    return details, dict(found.parts)


def _header_parts(header: Header) -> dict[str, int]:
    bare = replace(header, metadata=Metadata(), alpha=None)
    metadata = len(pack_header(replace(header, alpha=None))) - len(pack_header(bare))
    return {"alpha": len(header.alpha or b""), "metadata": metadata}


def _kinds(metadata: Metadata) -> tuple[str, ...]:
    return (*metadata.kinds().values(), *["GPS position"] * has_position(metadata))
