"""Applying a metadata policy to every directory of a TIFF, without touching its pixels."""

import io
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from PIL.ExifTags import IFD, Base

from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.metadata import exif
from pcacompress.formats.metadata.policy import apply_policy, holds_camera_exif
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.formats.tiff import codes, headers
from pcacompress.formats.tiff.structure import Directory, Entry, Structure
from pcacompress.formats.tiff.survey import Survey, survey
from pcacompress.formats.tiff.tags import read_exif, without_private_tags
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.options import MetadataPolicy

_LONGEST_PADDING = 8  # bytes between two parts of a file
_UNUSED = "bytes that no tag points to"


def scrub_tiff(data: bytes, policy: MetadataPolicy) -> tuple[bytes, list[str]] | None:
    """The file under a photo's policy, and notes on what went. None if that would cost a
    measurement its own tags, or if a preview or a JPEG inside it may hold what has to go."""
    stream = io.BytesIO(data)
    with ExitStack() as cleanup, suppress(ValueError):
        found = survey(stream, cleanup)
        if found.contents.previews and not found.is_measured:
            return None
        scrub = Scrub(Structure(Skeleton(data)), stream, policy, is_strict=True)
        notes = scrub.run(found, KeyFilter("none" if policy == "none" else "all"))
        if not (found.is_measured and policy == "safe" and scrub.took_own_tags):
            return bytes(scrub.structure.data), notes
    return None


@dataclass
class Scrub:
    """Edits `structure`, which is that of the file in `stream`."""

    structure: Structure
    stream: BinaryIO
    policy: MetadataPolicy
    is_strict: bool
    """False spares a measurement's descriptions and unknown tags: only a camera's own data go."""
    took_own_tags: bool = False
    """Something went that would have been spared."""
    _private_tags: list[Base] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _left_out: set[str] = field(default_factory=set)

    def run(self, found: Survey, keys: KeyFilter) -> list[str]:
        """Returns notes on what went. Raises ValueError if it cannot be sure that all has."""
        structure = self.structure
        self._check(found)
        self._private_tags = found.private_tags if self.is_strict else []
        pixels = [*found.pixel_ranges(), *codes.ghost_header(structure)]
        unused = [(start, structure.read(start, size)) for start, size in structure.unused(pixels)]
        by_offset = {directory.offset: directory for directory in structure.directories}
        for directory in structure.directories:
            if directory.is_page:
                self._page(directory, by_offset, keys)
        # A tag that we do not know may point into what looks unused.
        is_thorough = self.is_strict or not codes.has_unknown_pointers(structure.walk())
        self._erase(structure.unused(pixels), unused, is_thorough)
        structure.directories = structure.walk()
        if self._left_out:
            kinds = ", ".join(sorted(self._left_out))
            self._notes.append(f"left out of its tags: {kinds} (--metadata all keeps all)")
        return list(dict.fromkeys(self._notes))

    def _check(self, found: Survey) -> None:
        offsets = {directory.offset for directory in self.structure.directories}
        if not offsets >= found.contents.kinds.keys():
            raise ValueError("some of its pages cannot be edited")
        has_header = headers.is_header(found.first.description.encode())
        if self.is_strict and found.parts[0].series.described and not has_header:
            raise ValueError("its shape is in a vendor's tag, which would have to go")
        if any(map(self._holds_exif, self.structure.directories)):
            raise ValueError("a JPEG inside it has EXIF of its own")

    def _holds_exif(self, page: Directory) -> bool:
        with suppress(ValueError, IndexError):  # it has no pixels here
            offsets, _ = page.segment_tags()[0]
            head = self.structure.read(self.structure.numbers(offsets)[0], 32)
            return head.startswith(b"\xff\xd8") and b"Exif\0\0" in head
        return False

    def _erase(
        self, runs: Iterable[Gap], unused: list[tuple[int, bytes]], is_thorough: bool
    ) -> None:
        """Zero what is no longer used. An editor may have left old tags in what never was."""
        for start, size in runs:
            self.structure.write(start, bytes(size))
        for start, data in unused:
            if not is_thorough or len(data) <= _LONGEST_PADDING:
                self.structure.write(start, data)
            elif any(data):
                self._left_out.add(_UNUSED)

    def _page(self, page: Directory, by_offset: dict[int, Directory], keys: KeyFilter) -> None:
        if all(entry.code in codes.STORAGE for entry in page.entries):
            return
        headers.filter_page(self.structure, page, keys)
        before = self._photo_metadata(page)
        after, notes = apply_policy(before, self.policy)
        self._notes += notes
        main, camera = _unchanged_tags(before.exif, after.exif)
        blocks = {Base.XMLPacket: (before.xmp, after.xmp), Base.IPTCNAA: (before.iptc, after.iptc)}
        entries = []
        for entry in page.entries:
            if entry.code in blocks:
                entries += self._block(page, entry, *blocks[Base(entry.code)])
            elif entry.code == IFD.Exif:
                directory = by_offset.get(next(iter(self.structure.numbers(entry)), 0))
                if camera and directory and directory.group == IFD.Exif:
                    self._keep(directory, [own for own in directory.entries if own.code in camera])
                    entries.append(entry)
            elif self._keeps(page, entry, main):
                entries.append(entry)
        self._keep(page, entries)

    def _keep(self, directory: Directory, entries: list[Entry]) -> None:
        directory.entries = entries
        self.structure.save(directory)

    def _photo_metadata(self, page: Directory) -> Metadata:
        structure, block = self.structure, None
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

    def _block(
        self, page: Directory, entry: Entry, before: bytes | None, after: bytes | None
    ) -> list[Entry]:
        """The entry for what the policy left of an XMP packet or of IPTC records, if anything."""
        if not after or entry is not page.find(entry.code):
            return []
        if after == before:
            return [entry]
        return [
            self.structure.with_value(entry._replace(kind=codes.BLOCK_TYPES[entry.code]), after)
        ]

    def _has_camera_exif(self, entry: Entry) -> bool:
        with suppress(ValueError):  # it points to nothing that the file keeps
            return holds_camera_exif(self.structure.value(entry))
        return False

    def _keeps(self, page: Directory, entry: Entry, main: set[int]) -> bool:
        code = entry.code
        if code in codes.STORAGE or code in codes.SCIENCE:
            return True
        if code == Base.ImageDescription and headers.is_header(self.structure.value(entry)):
            return True
        if code in self._private_tags:
            self.took_own_tags = True
            return False
        if code in main and entry is [own for own in page.entries if own.code == code][-1]:
            return True  # Pillow, and so the policy, sees only the last of two
        is_spared = code not in codes.OF_CAMERA and not self.is_strict
        if is_spared and not self._has_camera_exif(entry):
            return True
        self.took_own_tags |= code not in codes.OF_CAMERA
        if code not in exif.DESCRIPTIVE_TAGS and code != IFD.GPSInfo:  # the policy names those
            self._left_out.add(codes.describe(code))
        return False


def _unchanged_tags(before: bytes | None, after: bytes | None) -> tuple[set[int], set[int]]:
    """The tags of the main directory, and of the camera's, that a policy left as they were."""

    def same(old: Any, new: Any) -> set[int]:
        return {code for code in new if repr(old.get(code)) == repr(new[code])}

    old, new = exif.parse(before or b""), exif.parse(after or b"")
    camera = same(old.get_ifd(IFD.Exif), new.get_ifd(IFD.Exif))
    return same(old, new) - {IFD.GPSInfo}, camera | codes.CAMERA_STORAGE if camera else camera
