"""Opening a source file: finding its format and its sidecars, and unpacking any gzip.

A *sidecar* is a file that belongs with another and is named after it, such as a.tfw for a.tif.
"""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, cast

from pcacompress.errors import ImageError
from pcacompress.picture.origin import digest_of
from pcacompress.settings.format_row import Format
from pcacompress.settings.formats import (
    FORMATS,
    GZIP,
    HEAD_BYTES,
    ZIP,
    identify,
    suffix_of,
    unsupported_format_name,
)
from pcacompress.system.files import Source, StrPath, naming, open_source, reporting

_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")
# The names that the first member of one of our archives can have.
_FIRST_MEMBER = re.compile(rb"(h|a\d+)(-0)?\.npy")
_FIRST_MEMBER_AT = 30  # where a zip file holds the name of its first member


@dataclass(frozen=True)
class SourceFile:
    """An open source file, as a format's reader is given it."""

    format: Format
    stored: BinaryIO
    """The file as it lies on the disk."""
    path: Path | None = None
    """None for bytes, a pipe, or a file that an archive holds."""
    sidecars: Mapping[str, bytes] = field(default_factory=dict)
    """The bytes of each sidecar that exists, under its pattern in the format's row."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Closes a library's handles, which must stay open until the arrays have been read."""

    @cached_property
    def is_gzipped(self) -> bool:
        self.stored.seek(0)
        return self.format.gzipped and self.stored.read(len(GZIP)) == GZIP

    @cached_property
    def stream(self) -> BinaryIO:
        """The file, with any gzip unpacked. It can seek, but under gzip seeking back is slow."""
        is_gzipped = self.is_gzipped
        self.stored.seek(0)
        if not is_gzipped:
            return self.stored
        return cast(BinaryIO, self.cleanup.enter_context(gzip.GzipFile("", "rb", 0, self.stored)))

    def content(self) -> bytes:
        """All the bytes of `stream`."""
        self.stream.seek(0)
        return self.stream.read()

    @property
    def suffix(self) -> str:
        """The file's own suffix if it belongs to its format, or else the format's usual one."""
        own = suffix_of(self.path.name).removesuffix(".gz") if self.path else ""
        usual = own if own in self.format.suffixes else self.format.suffixes[0]
        return usual + ".gz" if self.is_gzipped else usual

    def size(self) -> int:
        """The size of the file and its sidecars, in bytes.

        This and `digest` move the file's position, so call them before reading from `stream`.
        """
        return self.stored.seek(0, io.SEEK_END) + sum(map(len, self.sidecars.values()))

    def digest(self) -> bytes:
        return digest_of(self.stored, *self.sidecars.values())


@contextmanager
def open_file(source: Source) -> Iterator[SourceFile]:
    """Open a path, bytes or a binary file. Errors raised within the block gain the path."""
    path = None
    if isinstance(source, str | os.PathLike) and source != "-":
        with naming(source), reporting("read", source):
            source = path = main_file(source)
    with open_source(source) as stream, ExitStack() as cleanup:
        row = _format_of(stream, path)
        if row is None or (row.headers and not path):
            stream.seek(0)
            raise ImageError(_reason_for_refusal(stream.read(HEAD_BYTES)))
        found = sidecars_of(path, row) if path else {}
        sidecars = {pattern: sidecar.read_bytes() for pattern, sidecar in found.items()}
        yield SourceFile(row, stream, path, sidecars, cleanup)


def main_file(source: StrPath) -> Path:
    """The path itself or, if it is a header such as ENVI's, the data file that it describes."""
    path = Path(source)
    if is_zarr(path):
        raise ImageError("this is a Zarr folder; open it with zarr and give `encode` the array")
    row = identify(_head(path)) if path.suffix.lower() == ".hdr" and path.is_file() else None
    if not row or not row.headers:
        return path
    names = [path.stem + suffix for suffix in ("", *row.suffixes)]
    names += [path.stem + suffix.upper() for suffix in row.suffixes]
    # By inode, because two of these names are one file on a disk that ignores case.
    found = {file.stat().st_ino: file for file in map(path.with_name, names) if file.is_file()}
    if len(found) > 1:
        choices = " and ".join(file.name for file in found.values())
        raise ImageError(f"this {row.name} header could belong to {choices}; name one of them")
    if not found:
        raise ImageError(f"this {row.name} header has no data file, such as {names[1]}, beside it")
    return found.popitem()[1]


def starts_as_archive(head: bytes) -> bool:
    """Whether these first bytes are those of a pcacompress archive."""
    return head.startswith(ZIP) and bool(_FIRST_MEMBER.match(head, _FIRST_MEMBER_AT))


def is_zarr(folder: Path) -> bool:
    return folder.is_dir() and any((folder / name).is_file() for name in _ZARR_MARKERS)


def format_of(path: Path) -> Format | None:
    """The format that the file's content shows, or that a header beside it shows."""
    with path.open("rb") as stream:
        return _format_of(stream, path)


def sidecars_of(path: Path, row: Format) -> dict[str, Path]:
    """The files beside `path` that belong with it, under their patterns."""
    found: dict[str, Path] = {}
    for pattern in row.sidecars:
        upper = pattern.upper().replace("{STEM}", "{stem}").replace("{NAME}", "{name}")
        for sidecar in sidecar_path(path, pattern), sidecar_path(path, upper):
            if sidecar != path and sidecar not in found.values() and _is_file(sidecar):
                found.setdefault(pattern, sidecar)
    return found


def owners_of(sidecar: Path) -> list[Path]:
    """The files that this one is a sidecar of."""
    names = set[str]()
    for row in FORMATS.values():
        for pattern in row.sidecars:
            tail = pattern.format(stem="", name="")
            if sidecar.name.lower().endswith(tail) and (base := sidecar.name[: -len(tail)]):
                suffixes = [*row.suffixes, *map(str.upper, row.suffixes)]
                names.update(base + suffix for suffix in ("", *suffixes))
    files = [file for file in map(sidecar.with_name, sorted(names)) if _is_file(file)]
    return [
        file
        for file in files
        if (found := format_of(file)) and sidecar in sidecars_of(file, found).values()
    ]


def sidecar_path(path: Path, pattern: str) -> Path:
    return path.with_name(pattern.format(stem=path.stem, name=path.name))


def _format_of(stream: BinaryIO, path: Path | None) -> Format | None:
    head, suffix = stream.read(HEAD_BYTES), path.suffix.lower() if path else ""
    if path and (described := _format_from_header(path, identify(head))):
        return described
    if head.startswith(GZIP):
        stream.seek(0)
        try:
            row = identify(gzip.GzipFile("", "rb", 0, stream).read(HEAD_BYTES))
        except (OSError, EOFError, zlib.error):
            return None
        return row if row and row.gzipped else None
    row = identify(head, suffix)
    return None if row and row.headers else row


def _format_from_header(path: Path, by_signature: Format | None) -> Format | None:
    """The format of a file of samples whose header lies beside it, as in ENVI.

    Samples can match some format's signature by chance. So the header overrules `by_signature` if
    the file has one of the suffixes of the header's format.
    """
    for row in (row for row in FORMATS.values() if row.headers):
        has_suffix = path.suffix.lower() in ("", *row.suffixes)
        if has_suffix or not by_signature:
            for pattern, header in sidecars_of(path, row).items():
                is_its_own = has_suffix or "{name}" in pattern
                if pattern in row.headers and is_its_own and row.matches(_head(header)):
                    return row
    return None


def _is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, this does not raise an error for a name that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def _reason_for_refusal(head: bytes) -> str:
    """Tell the user why a file that starts with these bytes cannot be read."""
    if not head:
        return "the file is empty"
    if head.startswith(ZIP):
        if starts_as_archive(head):
            return "this is an archive, not a picture; did you mean `decode`?"
        return "this is another program's .npz or zip file; save the array as .npy, and encode that"
    if name := unsupported_format_name(head):
        return f"this is a {name} file, which pcacompress does not read"
    if (row := identify(head)) and row.headers:
        return f"this is an {row.name} header; give the path of its data file"
    if head.startswith(GZIP):
        names = " or ".join(row.name for row in FORMATS.values() if row.gzipped)
        return f"this gzip file is damaged, or is not {names}; unpack it first"
    return f"not a picture in a known format ({', '.join(FORMATS)})"
