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
    """The bytes of each sidecar that exists, under its pattern in `Format.sidecars`."""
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
        return cast(
            BinaryIO, self.cleanup.enter_context(gzip.GzipFile(mode="rb", fileobj=self.stored))
        )

    def content(self) -> bytes:
        """All the bytes of `stream`."""
        self.stream.seek(0)
        return self.stream.read()

    @property
    def suffix(self) -> str:
        """The file's own suffix if it belongs to its format, or else the format's usual one."""
        actual = suffix_of(self.path.name).removesuffix(".gz") if self.path else ""
        usual = actual if actual in self.format.suffixes else self.format.suffixes[0]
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
        file_format = _format_of(stream, path)
        if file_format is None or (file_format.headers and not path):
            stream.seek(0)
            raise ImageError(_reason_for_refusal(stream.read(HEAD_BYTES)))
        sidecar_paths = sidecars_of(path, file_format) if path else {}
        sidecars = {pattern: sidecar.read_bytes() for pattern, sidecar in sidecar_paths.items()}
        yield SourceFile(file_format, stream, path, sidecars, cleanup)


def main_file(source: StrPath) -> Path:
    """The path itself or, if it is a header such as ENVI's, the data file that it describes."""
    path = Path(source)
    if is_zarr(path):
        raise ImageError("this is a Zarr folder; open it with zarr and give `encode` the array")
    file_format = (
        identify(_head(path)) if path.suffix.lower() == ".hdr" and path.is_file() else None
    )
    if not file_format or not file_format.headers:
        return path
    names = [path.stem + suffix for suffix in ("", *file_format.suffixes)]
    names += [path.stem + suffix.upper() for suffix in file_format.suffixes]
    # By inode, because two of these names are one file on a disk that ignores case.
    by_inode = {file.stat().st_ino: file for file in map(path.with_name, names) if file.is_file()}
    if len(by_inode) > 1:
        choices = " and ".join(file.name for file in by_inode.values())
        raise ImageError(
            f"this {file_format.name} header could belong to {choices}; name one of them"
        )
    if not by_inode:
        raise ImageError(
            f"this {file_format.name} header has no data file, such as {names[1]}, beside it"
        )
    (data_file,) = by_inode.values()
    return data_file


def starts_as_archive(head: bytes) -> bool:
    """Whether these first bytes are those of a pcacompress archive."""
    return head.startswith(ZIP) and bool(_FIRST_MEMBER.match(head, _FIRST_MEMBER_AT))


def is_zarr(folder: Path) -> bool:
    return folder.is_dir() and any((folder / name).is_file() for name in _ZARR_MARKERS)


def format_of(path: Path) -> Format | None:
    """The format that the file's content shows, or that a header beside it shows."""
    with path.open("rb") as stream:
        return _format_of(stream, path)


def sidecars_of(path: Path, file_format: Format) -> dict[str, Path]:
    """The files beside `path` that belong with it, under their patterns."""
    sidecars: dict[str, Path] = {}
    for pattern in file_format.sidecars:
        upper = pattern.upper().replace("{STEM}", "{stem}").replace("{NAME}", "{name}")
        for sidecar in sidecar_path(path, pattern), sidecar_path(path, upper):
            if sidecar != path and sidecar not in sidecars.values() and _is_file(sidecar):
                sidecars.setdefault(pattern, sidecar)
    return sidecars


def owners_of(sidecar: Path) -> list[Path]:
    """The files that this one is a sidecar of."""
    names = set[str]()
    for file_format in FORMATS.values():
        for pattern in file_format.sidecars:
            tail = pattern.format(stem="", name="")
            if sidecar.name.lower().endswith(tail) and (base := sidecar.name[: -len(tail)]):
                suffixes = [*file_format.suffixes, *map(str.upper, file_format.suffixes)]
                names.update(base + suffix for suffix in ("", *suffixes))
    files = [file for file in map(sidecar.with_name, sorted(names)) if _is_file(file)]
    return [
        file
        for file in files
        if (its_format := format_of(file)) and sidecar in sidecars_of(file, its_format).values()
    ]


def sidecar_path(path: Path, pattern: str) -> Path:
    return path.with_name(pattern.format(stem=path.stem, name=path.name))


def _format_of(stream: BinaryIO, path: Path | None) -> Format | None:
    head = stream.read(HEAD_BYTES)
    suffix = path.suffix.lower() if path else ""
    if path and (described := _format_from_header(path, identify(head))):
        return described
    if head.startswith(GZIP):
        stream.seek(0)
        try:
            file_format = identify(gzip.GzipFile(mode="rb", fileobj=stream).read(HEAD_BYTES))
        except (OSError, EOFError, zlib.error):
            return None
        return file_format if file_format and file_format.gzipped else None
    file_format = identify(head, suffix)
    return None if file_format and file_format.headers else file_format


def _format_from_header(path: Path, by_signature: Format | None) -> Format | None:
    """The format of a file of samples whose header lies beside it, as in ENVI.

    Samples can match some format's signature by chance. So the header overrules `by_signature` if
    the file has one of the suffixes of the header's format.
    """
    with_headers = (file_format for file_format in FORMATS.values() if file_format.headers)
    for file_format in with_headers:
        has_suffix = path.suffix.lower() in ("", *file_format.suffixes)
        if has_suffix or not by_signature:
            for pattern, header in sidecars_of(path, file_format).items():
                is_its_own = has_suffix or "{name}" in pattern
                if (
                    pattern in file_format.headers
                    and is_its_own
                    and file_format.matches(_head(header))
                ):
                    return file_format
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
    if (file_format := identify(head)) and file_format.headers:
        return f"this is an {file_format.name} header; give the path of its data file"
    if head.startswith(GZIP):
        names = " or ".join(
            file_format.name for file_format in FORMATS.values() if file_format.gzipped
        )
        return f"this gzip file is damaged, or is not {names}; unpack it first"
    return f"not a picture in a known format ({', '.join(FORMATS)})"
