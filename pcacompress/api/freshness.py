"""Whether an output that is there already still stands for its source."""

from pathlib import Path

from pcacompress.archive import read_archive
from pcacompress.errors import ArchiveError
from pcacompress.picture.origin import digest_of
from pcacompress.system.files import NO_LIMIT, StrPath, open_source

_DATE_SLACK = 2  # seconds, the steps in which FAT keeps dates


def archive_fault(archive: StrPath, source: StrPath) -> str | None:
    """Why the archive is not a sound one of this very file, as words to follow its name."""
    with open_source(archive) as stream:
        try:
            opened = read_archive(stream, NO_LIMIT)
            opened.check_members()
        except ArchiveError as error:
            return f"cannot be used ({error})"
    origin = opened.header.metadata.origin
    if not origin or not origin.digest:
        return date_fault(archive, source)
    if has_digest(source, origin.digest):
        return None
    return "was made from another file, or from this one before it changed"


def has_digest(path: StrPath, digest: bytes) -> bool:
    with open_source(path) as stream:
        return digest_of(stream) == digest


def date_fault(output: StrPath, source: StrPath) -> str | None:
    """The same for an output that records no source."""
    found = Path(output).stat()
    if not found.st_size:
        return "is empty"
    is_older = found.st_mtime < Path(source).stat().st_mtime - _DATE_SLACK
    return "is older than its source" if is_older else None


def picture_fault(picture: StrPath, archive: StrPath) -> str | None:
    """The same for a decoded picture. A new archive may have an old date, which is its source's."""
    found, source = Path(picture).stat(), Path(archive).stat()
    if found.st_mtime > source.st_mtime + _DATE_SLACK and found.st_ctime < source.st_ctime:
        return "is of an earlier archive"
    return date_fault(picture, archive)


def copy_fault(copy: StrPath, source: StrPath) -> str | None:
    """The same for a copy."""
    if Path(copy).stat().st_size == Path(source).stat().st_size:
        with open_source(source) as stream:
            if has_digest(copy, digest_of(stream)):
                return None
    return "is not a copy of it"
