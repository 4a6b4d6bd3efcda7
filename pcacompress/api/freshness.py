"""Whether an output that is there already still stands for its source.

A function named `..._fault` returns None if it does, and otherwise words to follow its name.
"""

from contextlib import suppress
from pathlib import Path

from pcacompress.archive import Header, read_archive
from pcacompress.archive.guarantee import Guarantee
from pcacompress.errors import ArchiveError, FileError, PCACompressError, StaleOutputError
from pcacompress.formats.signatures import HEAD_BYTES, identify
from pcacompress.picture.origin import Origin, digest_of
from pcacompress.samples.layout import Layout
from pcacompress.settings.bounds import error_bound, relative_bound
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.system.files import NO_LIMIT, STANDARD_OUTPUT, StrPath, open_source, status_of

_DATE_SLACK = 2  # seconds, the steps in which FAT keeps dates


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
        except ArchiveError as error:
            return f"cannot be used ({error})"
    fault = _origin_fault(archive, opened.header.metadata.origin, source, reading)
    return fault or _guarantee_fault(opened.header, settings or EncodeSettings(), reading)


def _origin_fault(
    archive: StrPath, origin: Origin | None, source: StrPath, reading: ReadSettings
) -> str | None:
    if not origin:
        return "does not record which file it was made from"
    if not origin.digest:
        if reading.frame is None:
            return "holds only one frame or array of a file"
        return date_fault(archive, source)
    if has_digest(source, origin.digest):
        return None
    return "was made from another file, or from this one before it changed"


def _guarantee_fault(header: Header, settings: EncodeSettings, reading: ReadSettings) -> str | None:
    guarantee = header.guarantee
    if settings.lossless:
        wants_all = reading.metadata not in ("safe", "none")
        is_kept = guarantee and (guarantee.lossless if wants_all else guarantee.exact)
        return None if is_kept else "is not lossless"
    if (settings.max_error is None and settings.relative_error is None) or (
        guarantee and _meets(guarantee, settings, header.layout)
    ):
        return None
    return "does not keep to the error bound"


def _meets(guarantee: Guarantee, settings: EncodeSettings, layout: Layout) -> bool:
    if guarantee.visible_only or guarantee.exact:
        return guarantee.exact
    if settings.relative_error is not None:
        return 0 < guarantee.relative <= relative_bound(settings.relative_error)
    bound = error_bound(settings.max_error)
    if bound.from_noise:
        return guarantee.from_noise
    # Of a bound for each band, the header has only the loosest and the tightest.
    asked = [
        amount.value * (layout.peak if amount.is_share else 1)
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
    return origin is not None and has_digest(source, origin.digest)


def has_digest(path: StrPath, digest: bytes) -> bool:
    with open_source(path) as stream:
        return bool(digest) and digest_of(stream) == digest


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
    if has_digest(target, origin.digest):
        raise FileError(f"{target} is the original of this archive; decode to another place")
    # Without a digest, any file of the source's format may be it, unless `decode` named it.
    if not origin.digest and ".decoded" not in target.suffixes:
        with open_source(target) as stream:
            is_alike = identify(stream.read(HEAD_BYTES)) == origin.format
        if is_alike:
            raise FileError(
                f"{target} may be the original, of which this archive has only one frame or "
                "array; decode to another place"
            )
