"""Check whether an existing output is up to date, and refuse overwrites that would lose data.

A function named `..._fault` returns None if the output is up to date. Otherwise it returns the
reason, worded to follow the output's name, such as "is older than its source".
"""

from contextlib import suppress
from pathlib import Path

from pcacompress.api.choice import settings_by_array
from pcacompress.api.missing_metadata import missing_from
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
from pcacompress.formats.band_scales import largest_scale
from pcacompress.formats.metadata.summary import GPS_POSITION, metadata_kinds, private_keys
from pcacompress.formats.source import format_of, open_file, owners_of
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.origin import DIGEST_BYTES, Origin, digest_of
from pcacompress.settings.bounds import ErrorBound, error_bound, relative_bound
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

_DATE_SLACK = 2
"""In seconds. FAT file systems round dates to steps of this size."""
_ROUNDING = 1 + 1e-9
"""The factor by which a bound may have grown when it was converted to stored units and back."""


def archive_fault(
    archive: StrPath,
    source: StrPath,
    settings: EncodeSettings | None = None,
    reading: ReadSettings | None = None,
) -> str | None:
    """Check that the archive is undamaged, was made from this file, and meets the settings."""
    reading = reading or ReadSettings()
    with open_source(archive) as stream:
        try:
            opened = read_archive(stream, NO_LIMIT)
            opened.check_members()
            settings_fault = _guarantee_fault(opened, settings or EncodeSettings(), reading)
        except ArchiveError as error:
            return f"cannot be used ({error})"
    metadata = opened.header.metadata
    return (
        _origin_fault(archive, metadata.origin, source, reading)
        or settings_fault
        or _metadata_fault(archive, metadata, source, reading)
    )


def _metadata_fault(
    archive: StrPath, metadata: Metadata, source: StrPath, reading: ReadSettings
) -> str | None:
    """Check the archive's metadata against the policy, if the user chose one."""
    if reading.metadata == "all":
        kinds = missing_from(archive, source, reading).metadata
        return f"lacks metadata that --metadata all keeps ({', '.join(kinds)})" if kinds else None
    if reading.metadata and (GPS_POSITION in metadata_kinds(metadata) or private_keys(metadata)):
        return f"holds metadata that --metadata {reading.metadata} leaves out"
    return None


def _origin_fault(
    archive: StrPath, origin: Origin | None, source: StrPath, reading: ReadSettings
) -> str | None:
    """Check that the archive was made from the source and its sidecars as they are now."""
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
    """Check that the archive is lossless, or within an error bound, if the settings ask for
    that."""
    if not settings.lossless and not settings.is_bounded:
        return None
    fault = "is not lossless" if settings.lossless else "does not keep to the error bound"
    guarantee = archive.header.guarantee
    picks_part = reading.frame is not None or reading.array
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
    guarantee = header.stated_guarantee
    layout = header.layout
    if not guarantee or guarantee.visible_only:
        return False
    if guarantee.exact:
        return True
    if settings.relative_error is not None:
        return 0 < guarantee.relative <= relative_bound(settings.relative_error)
    bound = error_bound(0 if settings.max_error is None else settings.max_error)
    if bound.from_noise:
        return guarantee.from_noise
    if bound.per_band and _meets_each_band(header.metadata.band_bounds, bound):
        return True
    # In a list, a percentage is of its own band's range, which the header does not record.
    span = 0 if bound.per_band else layout.percentile_span * header.error_scale
    unit = 1 / largest_scale(header.metadata)  # as `bound_units.py` tightened the archive's bound
    return all(
        guarantee.bound <= amount.value * (span if amount.is_share else unit) * _ROUNDING
        for amount in bound.amounts[: layout.channels]
    )


def _meets_each_band(recorded: str | None, asked: ErrorBound) -> bool:
    """Whether the list of bounds that an archive records is as tight as this one in every band."""
    try:
        used = error_bound(recorded).amounts
    except OptionError:  # it records no list
        return False
    return len(used) == len(asked.amounts) and all(
        not old.value or (old.is_share == new.is_share and old.value <= new.value * _ROUNDING)
        for old, new in zip(used, asked.amounts, strict=True)
    )


def origin_of(archive: StrPath) -> Origin | None:
    """What the archive records about its source. It is None for a file that is not a readable
    archive."""
    with suppress(PCACompressError), open_source(archive) as stream:
        return read_archive(stream, NO_LIMIT).header.metadata.origin
    return None


def is_archive_of(path: StrPath, source: StrPath) -> bool:
    """Whether `path` is an archive of this exact source, so that replacing it loses nothing."""
    origin = origin_of(path)
    if not origin or not origin.digest:
        return False
    return _source_digest(source).startswith(origin.digest)  # it may have gained sidecars since


def is_original(path: StrPath, origin: Origin) -> bool:
    """Whether `path` is the file that `origin` records. Its sidecars may have changed since."""
    with open_source(path) as stream:
        return bool(origin.digest) and origin.digest.startswith(digest_of(stream))


def _source_digest(source: StrPath) -> bytes:
    """The digest that an archive of the source would record, or b"" if it cannot be encoded."""
    with suppress(ImageError), open_file(source) as file:
        return file.digest()
    return b""


def date_fault(output: StrPath, source: StrPath) -> str | None:
    """Check by dates alone an output that does not record a digest of its source."""
    status = Path(output).stat()
    if not status.st_size:
        return "is empty"
    is_older = status.st_mtime < Path(source).stat().st_mtime - _DATE_SLACK
    return "is older than its source" if is_older else None


def picture_fault(picture: StrPath, archive: StrPath) -> str | None:
    """Check a decoded picture against its archive.

    An archive takes the modification date of its source, so a new archive can look old. The time at
    which its status changed shows when it was really written.
    """
    decoded = Path(picture).stat()
    source = Path(archive).stat()
    if decoded.st_mtime > source.st_mtime + _DATE_SLACK and decoded.st_ctime < source.st_ctime:
        return "is of an earlier archive"
    return date_fault(picture, archive)


def copy_fault(copy: StrPath, source: StrPath) -> str | None:
    """Check that a copied file has the same bytes as its source."""
    if Path(copy).stat().st_size == Path(source).stat().st_size:
        with open_source(source) as stream, open_source(copy) as other:
            if digest_of(stream) == digest_of(other):
                return None
    return "is not a copy of it"


def refuse_foreign(target: Path, force: Force) -> None:
    """Refuse to overwrite another program's .npz file, when the user did not choose its name.

    In a folder run, `force` is a guard that moves such a file aside, so nothing is refused.
    """
    if isinstance(force, bool) and target != STANDARD_OUTPUT and target.is_file():
        try:
            with open_source(target) as stream:
                read_archive(stream, NO_LIMIT)
        except ForeignArchiveError:
            raise FileError(f"{target} is another program's file; name an output with -o") from None
        except PCACompressError:
            pass  # a damaged archive of ours, which `force` may replace


def refuse_stale(target: Path, source: StrPath) -> None:
    """Refuse to leave an outdated archive at `target` when `--skip-if-larger` wrote no new one."""
    if target == STANDARD_OUTPUT or not target.exists():
        return
    # A source that came through a pipe cannot be read again to compare.
    fault = archive_fault(target, source) if status_of(source) else "is of an earlier picture"
    if fault:
        raise StaleOutputError(
            f"{source}: its archive would be larger, but the old {target} {fault}; "
            "remove that, or leave out --skip-if-larger"
        )


def refuse_original(origin: Origin | None, target: Path) -> None:
    """Refuse to decode over the file that the archive was made from, even with `force`."""
    if not origin or not target.is_file():
        return
    for owner in owners_of(target):  # replacing the original's sidecar would change its meaning
        refuse_original(origin, owner)
    if is_original(target, origin):
        raise FileError(f"{target} is the original of this archive; decode to another place")
    # Without a digest, any file in the source's format may be the original, unless its name shows
    # that `decode` wrote it.
    if not origin.digest and ".decoded" not in target.suffixes:
        file_format = format_of(target)
        if file_format and file_format.name == origin.format:
            raise FileError(
                f"{target} may be the original, of which this archive has only one frame or "
                "array; decode to another place"
            )
