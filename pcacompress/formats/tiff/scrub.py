"""Remove private metadata from every directory of a TIFF, without touching its pixels."""

import io
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from PIL.ExifTags import IFD, Base

from pcacompress.formats.metadata import exif
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy, holds_camera_exif
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.formats.tiff import codes, headers
from pcacompress.formats.tiff.structure import Directory, Entry, Structure
from pcacompress.formats.tiff.survey import Survey, survey_tiff
from pcacompress.formats.tiff.tags import read_exif, without_private_tags
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.options import MetadataPolicy

_LONGEST_PADDING = 8  # an unused run of up to this many bytes is only padding
_UNUSED = "bytes that no tag points to"


def scrub_tiff(data: bytes, policy: MetadataPolicy) -> tuple[bytes, list[str]] | None:
    """Return a whole file with a photo's metadata policy applied, and notes on what was removed.

    Returns None if a measurement would lose tags that are not a camera's, or if private data could
    remain in a preview or in an embedded JPEG.
    """
    stream = io.BytesIO(data)
    with ExitStack() as cleanup, suppress(ValueError):
        survey = survey_tiff(stream, cleanup)
        if survey.contents.previews and not survey.is_measured:
            return None
        scrubber = Scrubber(Structure(Skeleton(data)), stream, policy, is_strict=True)
        notes = scrubber.run(survey, KeyFilter("none" if policy == "none" else "all"))
        if not (survey.is_measured and policy == "safe" and scrubber.removed_ordinary_tags):
            return bytes(scrubber.structure.data), notes
    return None


@dataclass
class Scrubber:
    """Applies a metadata policy by editing `structure`. `stream` is the unedited file."""

    structure: Structure
    stream: BinaryIO
    policy: MetadataPolicy
    is_strict: bool
    """If false, only a camera's data are removed, and descriptions and unknown tags are kept."""
    removed_ordinary_tags: bool = False
    """Set when a tag was removed only because of `is_strict`."""
    _private_tags: list[Base] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _left_out: set[str] = field(default_factory=set)

    def run(self, survey: Survey, keys: KeyFilter) -> list[str]:
        """Scrub, and return notes on what was removed. Raises ValueError if some might remain."""
        structure = self.structure
        self._check_can_scrub(survey)
        self._private_tags = survey.private_tags if self.is_strict else []
        pixels = [*survey.pixel_ranges(), *codes.ghost_header(structure)]
        unused = [(start, structure.read(start, size)) for start, size in structure.unused(pixels)]
        by_offset = {directory.offset: directory for directory in structure.directories}
        for directory in structure.directories:
            if directory.is_page:
                self._scrub_page(directory, by_offset, keys)
        # An unknown tag may point into bytes that look unused.
        is_thorough = self.is_strict or not codes.has_unknown_pointers(structure.walk())
        self._erase(structure.unused(pixels), unused, is_thorough)
        structure.directories = structure.walk()
        if self._left_out:
            kinds = ", ".join(sorted(self._left_out))
            self._notes.append(f"left out of its tags: {kinds} (--metadata all keeps everything)")
        return list(dict.fromkeys(self._notes))

    def _check_can_scrub(self, survey: Survey) -> None:
        offsets = {directory.offset for directory in self.structure.directories}
        if not offsets >= survey.contents.kinds.keys():
            raise ValueError("some of its pages cannot be edited")
        has_header = headers.is_header(survey.first.description.encode())
        if self.is_strict and survey.arrays[0].series.is_described and not has_header:
            raise ValueError("its shape is in a vendor's tag, which would have to go")
        if any(map(self._has_jpeg_with_exif, self.structure.directories)):
            raise ValueError("a JPEG inside it has EXIF of its own")

    def _has_jpeg_with_exif(self, page: Directory) -> bool:
        with suppress(ValueError, IndexError):  # the page's pixels are not in the skeleton
            offsets, _ = page.segment_tags()[0]
            head = self.structure.read(self.structure.numbers(offsets)[0], 32)
            return head.startswith(b"\xff\xd8") and b"Exif\0\0" in head
        return False

    def _erase(
        self, unused_now: Iterable[Gap], unused_before: list[tuple[int, bytes]], is_thorough: bool
    ) -> None:
        """Zero the bytes that no tag points to any more.

        If `is_thorough`, the bytes that were unused already are zeroed too, because an editor may
        have left old tags in them.
        """
        for start, size in unused_now:
            self.structure.write(start, bytes(size))
        for start, data in unused_before:
            if not is_thorough or len(data) <= _LONGEST_PADDING:
                self.structure.write(start, data)
            elif any(data):
                self._left_out.add(_UNUSED)

    def _scrub_page(
        self, page: Directory, by_offset: dict[int, Directory], keys: KeyFilter
    ) -> None:
        if all(entry.code in codes.STORAGE_TAGS for entry in page.entries):
            return
        headers.filter_page(self.structure, page, keys)
        before = self._photo_metadata(page)
        after, notes = apply_policy(before, self.policy)
        self._notes += notes
        main_tags, exif_tags = _unchanged_tags(before.exif, after.exif)
        blocks = {Base.XMLPacket: (before.xmp, after.xmp), Base.IPTCNAA: (before.iptc, after.iptc)}
        entries = []
        for entry in page.entries:
            if entry.code in blocks:
                entries += self._block_entries(page, entry, *blocks[Base(entry.code)])
            elif entry.code == IFD.Exif:
                offsets = self.structure.numbers(entry)
                directory = by_offset.get(offsets[0] if offsets else 0)
                if exif_tags and directory and directory.group == IFD.Exif:
                    kept = [tag for tag in directory.entries if tag.code in exif_tags]
                    self._set_entries(directory, kept)
                    entries.append(entry)
            elif self._keeps(page, entry, main_tags):
                entries.append(entry)
        self._set_entries(page, entries)

    def _set_entries(self, directory: Directory, entries: list[Entry]) -> None:
        directory.entries = entries
        self.structure.save(directory)

    def _photo_metadata(self, page: Directory) -> Metadata:
        """The page's EXIF, XMP and IPTC, in the form that `apply_policy` takes."""
        structure = self.structure
        block = None
        xmp, iptc = (
            structure.value(entry) if (entry := page.find(code)) else None
            for code in (Base.XMLPacket, Base.IPTCNAA)
        )
        with suppress(Exception):  # tags that cannot be read are not kept
            tags = read_exif(self.stream, page.offset, structure.order, structure.is_big)
            block = exif.descriptive_block(tags)
        if self._private_tags:
            block = without_private_tags(block)
        return Metadata(exif=block, xmp=xmp, iptc=iptc)

    def _block_entries(
        self, page: Directory, entry: Entry, before: bytes | None, after: bytes | None
    ) -> list[Entry]:
        """The entry for what the policy left of an XMP or IPTC block; no entry if it left none."""
        if not after or entry is not page.find(entry.code):
            return []
        if after == before:
            return [entry]
        return [
            self.structure.with_value(entry._replace(kind=codes.BLOCK_TYPES[entry.code]), after)
        ]

    def _has_camera_exif(self, entry: Entry) -> bool:
        with suppress(ValueError):  # the tag's value lies outside the skeleton
            return holds_camera_exif(self.structure.value(entry))
        return False

    def _keeps(self, page: Directory, entry: Entry, main_tags: set[int]) -> bool:
        """Whether to keep a tag. `main_tags` are those that the policy left unchanged."""
        code = entry.code
        if code in codes.STORAGE_TAGS or code in codes.SCIENCE_TAGS:
            return True
        if code == Base.ImageDescription and headers.is_header(self.structure.value(entry)):
            return True
        if code in self._private_tags:
            self.removed_ordinary_tags = True
            return False
        # Of two tags with one number, Pillow shows the policy only the last.
        if code in main_tags and entry is [tag for tag in page.entries if tag.code == code][-1]:
            return True
        is_spared = code not in codes.CAMERA_TAGS and not self.is_strict
        if is_spared and not self._has_camera_exif(entry):
            return True
        if code not in codes.CAMERA_TAGS:
            self.removed_ordinary_tags = True
        is_named_by_policy = code in exif.DESCRIPTIVE_TAGS or code == IFD.GPSInfo
        if not is_named_by_policy:
            self._left_out.add(codes.describe(code))
        return False


def _unchanged_tags(before: bytes | None, after: bytes | None) -> tuple[set[int], set[int]]:
    """The tags that a policy left unchanged: in the main directory, and in the EXIF directory."""

    def same(old: Any, new: Any) -> set[int]:
        return {code for code in new if repr(old.get(code)) == repr(new[code])}

    old, new = exif.parse(before or b""), exif.parse(after or b"")
    exif_tags = same(old.get_ifd(IFD.Exif), new.get_ifd(IFD.Exif))
    if exif_tags:
        exif_tags |= codes.EXIF_STORAGE_TAGS
    return same(old, new) - {IFD.GPSInfo}, exif_tags
