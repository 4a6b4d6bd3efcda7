"""Whether an output that is there already still stands for its source.

A function named `..._fault` returns None if it does, and otherwise words to follow its name.
"""

from contextlib import suppress
from pathlib import Path

from pcacompress.api.whole_source import settings_by_array
from pcacompress.archive import Archive, Header, read_archive
from pcacompress.errors import (
    ArchiveError,
    FileError,
    ForeignArchiveError,
    ImageError,
    OptionError,
    PCACompressError,
    StaleOutputError,
)
from pcacompress.formats.describe import GPS_POSITION, metadata_kinds, private_keys
from pcacompress.formats.source import format_of, open_file, owners_of
from pcacompress.picture.origin import DIGEST_BYTES, Origin, digest_of
from pcacompress.settings.bounds import error_bound, relative_bound
from pcacompress.settings.methods import STORED
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.system.files import (
    NO_LIMIT,
    STANDARD_OUTPUT,
    Force,
    StrPath,
    open_source,
    status_of,
)

_DATE_SLACK = 2  # seconds, the steps in which FAT keeps dates
_ROUNDING = 1 + 1e-9  # a bound may have been converted to stored units and back


def archive_fault(
    archive: StrPath,
    source: StrPath,
    settings: EncodeSettings | None = None,
    reading: ReadSettings | None = None,
) -> str | None:
    """Why the archive is not a sound one of this very file, as exact as the settings ask."""
    reading = reading or ReadSettings()
    with open_source(archive) as stream:
        try:
            opened = read_archive(stream, NO_LIMIT)
            opened.check_members()
            looseness = _guarantee_fault(opened, settings or EncodeSettings(), reading)
        except ArchiveError as error:
            return f"cannot be used ({error})"
    metadata = opened.header.metadata
    if reading.metadata in ("safe", "none") and (
        GPS_POSITION in metadata_kinds(metadata) or private_keys(metadata)
    ):
        looseness = looseness or f"holds metadata that --metadata {reading.metadata} leaves out"
    return _origin_fault(archive, metadata.origin, source, reading) or looseness


def _origin_fault(
    archive: StrPath, origin: Origin | None, source: StrPath, reading: ReadSettings
) -> str | None:
    if not origin:
        return "does not record which file it was made from"
    if not origin.digest:
        if reading.frame is None and reading.array is None:
            return "holds only one frame or array of a file"
        return date_fault(archive, source)
    digest = _source_digest(source)
    if digest == origin.digest:
        return None
    if digest[:DIGEST_BYTES] == origin.digest[:DIGEST_BYTES]:
        return "does not hold the sidecars as they are now"
    return "was made from another file, or from this one before it changed"


def _guarantee_fault(
    archive: Archive, settings: EncodeSettings, reading: ReadSettings
) -> str | None:
    if not settings.lossless and not settings.is_bounded:
        return None
    fault = "is not lossless" if settings.lossless else "does not keep to the error bound"
    guarantee, picks_part = archive.header.guarantee, reading.frame is not None or reading.array
    wants_all = reading.metadata in (None, "all") and not picks_part
    if not guarantee or (settings.lossless and wants_all and not guarantee.lossless):
        return fault
    if archive.header.method == STORED:
        return None
    try:
        asked = settings_by_array(archive.arrays, settings, reading)
    except OptionError:  # the bounds do not fit its arrays
        return fault
    headers = [archive.of_array(index, NO_LIMIT).header for index in range(len(asked))]
    return None if all(map(_meets, headers, asked)) else fault


def _meets(header: Header, settings: EncodeSettings) -> bool:
    """Whether one array is at least as exact as its settings ask."""
    guarantee, layout = header.stated_guarantee, header.layout
    if not guarantee or guarantee.visible_only:
        return False
    if guarantee.exact:
        return True
    if settings.relative_error is not None:
        return 0 < guarantee.relative <= relative_bound(settings.relative_error)
    bound = error_bound(0 if settings.max_error is None else settings.max_error)
    if bound.from_noise:
        return guarantee.from_noise
    # Of a bound for each band, the header has only the loosest and the tightest.
    span = layout.percentile_span * header.error_scale
    asked = [
        amount.value * (span if amount.is_share else 1) * _ROUNDING
        for amount in bound.amounts[: layout.channels]
    ]
    return guarantee.bound <= max(asked) and guarantee.tightest <= min(asked)


def origin_of(archive: StrPath) -> Origin | None:
    """What the archive records of its source; None also for any file that is no sound archive."""
    with suppress(PCACompressError), open_source(archive) as stream:
        return read_archive(stream, NO_LIMIT).header.metadata.origin
    return None


def is_archive_of(path: StrPath, source: StrPath) -> bool:
    """Whether the file is an archive of these very bytes, and so holds nothing that they lack."""
    origin = origin_of(path)
    if not origin or not origin.digest:
        return False
    return _source_digest(source).startswith(origin.digest)  # it may have gained sidecars since


def is_original(path: StrPath, origin: Origin) -> bool:
    """Whether the archive was made from this file, whatever has become of its sidecars."""
    with open_source(path) as stream:
        return bool(origin.digest) and origin.digest.startswith(digest_of(stream))


def _source_digest(source: StrPath) -> bytes:
    """As an archive of it would record it; empty if it can have no archive."""
    with suppress(ImageError), open_file(source) as file:
        return file.digest()
    return b""


def date_fault(output: StrPath, source: StrPath) -> str | None:
    """For an output that has no digest of its source."""
    found = Path(output).stat()
    if not found.st_size:
        return "is empty"
    is_older = found.st_mtime < Path(source).stat().st_mtime - _DATE_SLACK
    return "is older than its source" if is_older else None


def picture_fault(picture: StrPath, archive: StrPath) -> str | None:
    """For a decoded picture. A new archive may have an old date, which is its source's."""
    found, source = Path(picture).stat(), Path(archive).stat()
    if found.st_mtime > source.st_mtime + _DATE_SLACK and found.st_ctime < source.st_ctime:
        return "is of an earlier archive"
    return date_fault(picture, archive)


def copy_fault(copy: StrPath, source: StrPath) -> str | None:
    if Path(copy).stat().st_size == Path(source).stat().st_size:
        with open_source(source) as stream, open_source(copy) as other:
            if digest_of(stream) == digest_of(other):
                return None
    return "is not a copy of it"


def refuse_foreign(target: Path, force: Force) -> None:
    """For a name that the user did not choose. A folder run's guard moves such a file aside."""
    if isinstance(force, bool) and target != STANDARD_OUTPUT and target.is_file():
        try:
            with open_source(target) as stream:
                read_archive(stream, NO_LIMIT)
        except ForeignArchiveError:
            raise FileError(f"{target} is another program's file; name an output with -o") from None
        except PCACompressError:
            pass  # a damaged archive of ours, which `force` may replace


def refuse_stale(target: Path, source: StrPath) -> None:
    """For an archive that was held back: the old one must not go on passing for the picture's."""
    if target == STANDARD_OUTPUT or not target.exists():
        return
    if fault := archive_fault(target, source) if status_of(source) else "is of an earlier picture":
        raise StaleOutputError(
            f"{source}: its archive would be larger, but the old {target} {fault}; "
            "remove that, or leave out --skip-if-larger"
        )


def refuse_original(origin: Origin | None, target: Path) -> None:
    """Even `force` does not replace a file with what its own archive has left of it."""
    if not origin or not target.is_file():
        return
    for owner in owners_of(target):  # a file means something else once its sidecar has changed
        refuse_original(origin, owner)
    if is_original(target, origin):
        raise FileError(f"{target} is the original of this archive; decode to another place")
    # Without a digest, any file of the source's format may be it, unless `decode` named it.
    if not origin.digest and ".decoded" not in target.suffixes:
        row = format_of(target)
        if row and row.name == origin.format:
            raise FileError(
                f"{target} may be the original, of which this archive has only one frame or "
                "array; decode to another place"
            )
