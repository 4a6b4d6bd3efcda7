"""Which arrays a TIFF holds, and in which pages.

tifffile finds the shapes. It is asked only once the file has been seen to hold what it declares,
since it would make up missing planes, or pass over them, with no more than a line in its log.
"""

import json
import math
import re
import struct
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element, ParseError

import tifffile
from tifffile import TiffFile, TiffFrame, TiffPage

from pcacompress.errors import ImageError
from pcacompress.formats.tiff import codes, ome
from pcacompress.formats.tiff.tags import page_meaning
from pcacompress.samples.cube import Cube

_PREVIEW, _MASK = 0b001, 0b100  # bits of NewSubfileType
_VENDORS_WITH_AXES = ("lsm", "stk", "fluoview", "sis", "scanimage")


@dataclass(frozen=True)
class Series:
    """An array whose samples, in C order, are those of its pages one after the other."""

    cube: Cube
    pages: list[TiffFrame]
    described: bool = False  # the description of the file, or of its first page, is true of it
    ome_image: int | None = None
    name: str = ""  # as its OME description has it

    @property
    def first(self) -> TiffPage:
        """A page with the shape and the type of them all."""
        return key_of(self.pages[0])

    @property
    def count(self) -> int:
        """Of its pages."""
        return math.prod(self.cube.shape) // self.first.size

    def page(self, index: int) -> TiffFrame:
        """ImageJ and MetaMorph may write a stack as one page and the bare pixels of the others."""
        if index < len(self.pages):
            return self.pages[index]
        offsets = tuple(offset + index * self.first.nbytes for offset in self.pages[0].dataoffsets)
        return _frame(self.pages[0], self.first, offsets)


@dataclass
class Contents:
    """A file's full pictures, and what else was seen while they were listed."""

    pages: list[TiffFrame] = field(default_factory=list)
    kinds: dict[int, Hashable] = field(default_factory=dict)  # by offset; equal if they can stack
    descriptions: set[str] = field(default_factory=set)
    shaped: int = 0  # how many pages start an array of tifffile's
    previews: list[tuple[TiffPage, int]] = field(default_factory=list)
    """Each with the offset of the full page that it follows or belongs to, or 0."""
    with_camera_tags: list[TiffPage] = field(default_factory=list)
    tags: set[int] = field(default_factory=set)  # of all its pages
    has_mask: bool = False
    broken: bool = False  # the chain of pages leads nowhere

    @property
    def is_cut_short(self) -> bool:
        """A lone page with nothing after it may just have a faulty link, and is all there."""
        first = self.pages[0]
        end = first.dataoffsets[-1] + first.databytecounts[-1]
        return self.broken and (
            len(self.pages) > 1 or first.offset < end < first.parent.filehandle.size
        )


def key_of(page: TiffFrame) -> TiffPage:
    """The page that says how this one is stored."""
    assert page.keyframe is not None
    return page.keyframe


def _frame(page: TiffPage | TiffFrame, key: TiffPage, offsets: tuple[int, ...]) -> TiffFrame:
    frame = TiffFrame(
        page.parent,
        page.index,
        offset=page.offset,
        keyframe=key,
        dataoffsets=offsets,
        databytecounts=page.databytecounts,
    )
    frame.jpegtables = page.jpegtables
    return frame


def list_pages(tiff: TiffFile) -> Contents:
    """Read every page's tags, but keep only its offsets: the tags take kilobytes a page."""
    contents, keys, seen = Contents(), dict[int, TiffPage](), set[int]()
    meaning: Hashable = None
    for page in tiff.pages:
        if page.offset in seen and page.offset:  # the chain has come round
            return replace(contents, broken=True)
        seen.add(page.offset)
        own = page.keyframe
        assert own is not None
        if own.subfiletype & (_PREVIEW | _MASK):
            if page is own:  # LSM's thumbnails borrow the tags of the first
                _note(contents, own, contents.pages[-1].offset if contents.pages else 0)
            continue
        _note(contents, own, page.offset)
        key = keys.setdefault(own.hash, own)
        meaning = page_meaning(own) or meaning
        kind = key.shaped, key.dtype, key.bitspersample, key.photometric, key.extrasamples, meaning
        contents.pages.append(_frame(page, key, page.dataoffsets))
        contents.kinds[page.offset] = kind
        contents.descriptions.add(own.description)
        contents.shaped += own.is_shaped
    if not contents.pages:
        raise ImageError("this TIFF has no full picture: it is cut short, or a camera's raw")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize).ljust(tiff.tiff.offsetsize, b"\0")
    contents.broken = bool(struct.unpack(tiff.tiff.offsetformat, link)[0]) and not tiff.is_scanimage
    return contents


def _note(contents: Contents, page: TiffPage, owner: int) -> None:
    """Record what a page and its sub-pages hold beside a full picture."""
    family = [page]
    with suppress(Exception):  # damage there is no reason to refuse the picture
        family += [child.aspage() for child in page.pages or ()]
    for member in family:
        tags = member.tags.keys()
        contents.tags.update(tags)
        if not codes.MAY_NAME_CAMERA.isdisjoint(tags):
            contents.with_camera_tags.append(member)
        if member.subfiletype & _MASK:
            contents.has_mask = True
        elif member.subfiletype & _PREVIEW or member is not page:
            contents.previews.append((member, owner))


def find_series(tiff: TiffFile, contents: Contents, picking: bool) -> list[Series]:
    """The arrays that between them hold every page.

    Someone who is `picking` a frame may have any page that is there, whatever the file declares.
    """
    try:
        if described := _described(tiff, contents):
            return described
    except EOFError:
        if not picking:
            raise
    if len(set(contents.kinds.values())) > 1:
        return [_plain([page]) for page in contents.pages]
    return [_plain(contents.pages)]


def _plain(pages: list[TiffFrame]) -> Series:
    key = key_of(pages[0])
    if len(pages) == 1:
        return Series(Cube(key.shape, key.axes), pages)
    return Series(Cube((len(pages), *key.shape), "I" + key.axes), pages)


def _described(tiff: TiffFile, contents: Contents) -> list[Series]:
    """The series that the file describes; none, if that is not what its pages hold."""
    if not _has_usable_description(tiff, contents):
        return []
    by_offset = {page.offset: page for page in contents.pages}
    found = []
    for number, series in enumerate(tiff.series):
        if series.keyframe.offset not in by_offset:  # a preview
            continue
        if series.kind in ("generic", "uniform"):
            return []
        count = 1 if series.is_truncated else min(len(series), len(contents.pages))
        if series.size > series.keyframe.size * len(contents.pages) and not series.is_truncated:
            raise EOFError("it has fewer pages than it declares")
        listed = [series[index] for index in range(count)]
        if None in listed:
            raise EOFError("some of its planes are missing")
        offsets = [page.offset for page in listed if page is not None]
        if len({contents.kinds.get(offset) for offset in offsets}) > 1:
            return []
        pages = [by_offset[offset] for offset in offsets]
        cube = _cube(series, key_of(pages[0]))
        if series.kind == "ome":
            found.append(Series(cube, pages, True, number, series.name))
        else:
            found.append(Series(cube, pages, True))
    covered = {page.offset for series in found for page in series.pages}
    return found if len(covered) == len(by_offset) else []


def _cube(series: tifffile.TiffPageSeries, key: TiffPage) -> Cube:
    shape, axes = series.shape, series.axes
    if not re.fullmatch(r"[A-WZ]*Y[A-WZ]*X[A-WZ]*", axes):  # a program may call them anything
        outer = shape[: max(0, len(shape) - key.ndim)]
        if math.prod(outer) * key.size != series.size:
            outer = (series.size // key.size,)
        shape, axes = (*outer, *key.shape), "Q" * len(outer) + key.axes
    return (
        Cube(key.shape, key.axes)
        if shape == (*key.shape, 1) and key.ndim == 2
        else Cube(shape, axes)
    )


def _has_usable_description(tiff: TiffFile, contents: Contents) -> bool:
    first, count = tiff.pages.first, len(contents.pages)
    if first.is_shaped:
        # A loop that writes a frame at a time makes each an array of its own.
        return not (1 < count == contents.shaped and _is_one_page(first))
    if first.is_ome and _is_whole(first.description, count):
        # tifffile would hold the name in the description against the file's present one.
        first.description = ome.without_file_names(first.description)
        return True
    if first.is_imagej:
        _check_imagej(tiff, count)
        tiff.is_ome = False
        return True
    return not first.is_ome and any(getattr(tiff, f"is_{name}") for name in _VENDORS_WITH_AXES)


def _is_one_page(page: TiffPage) -> bool:
    return page.description.startswith("{") and (
        math.prod(json.loads(page.description)["shape"]) == page.size
    )


def _check_imagej(tiff: TiffFile, count: int) -> None:
    first, fields = tiff.pages.first, tiff.imagej_metadata or {}
    planes = math.prod(fields.get(name, 1) for name in ("channels", "slices", "frames"))
    declared = planes if planes > 1 else fields.get("images", 1)
    if fields.get("channels") == first.samplesperpixel:
        declared //= first.samplesperpixel
    room = (tiff.filehandle.size - first.dataoffsets[0]) // first.nbytes if first.is_final else 0
    if declared > max(count, room):
        raise EOFError(f"it declares {declared:,} images, and holds fewer")


def _is_whole(description: str, count: int) -> bool:
    """Whether an OME description is of this file alone, and not of a set of files."""
    try:
        root = ome.parse(description)
    except ParseError:
        return False
    images = [image.findall("Pixels")[0] for image in ome.stored_images(root)]
    files = {root.get("UUID"), *(uuid.text for uuid in root.iter("UUID"))} - {None}
    if not images or len(files) > 1:
        return False
    declared = sum(math.prod(ome.plane_counts(pixels).values()) for pixels in images)
    if max(declared, *map(_largest_run, root.iter())) > count:
        raise EOFError(f"it declares more planes than the {count:,} that it holds")
    return True


def _largest_run(element: Element) -> float:
    """How long a list tifffile would make for this element."""
    if element.tag.startswith("ModuloAlong") and "Start" in element.attrib:
        span = float(element.attrib["End"]) - float(element.attrib["Start"])
        return span / float(element.get("Step", 1))
    return int(element.get("PlaneCount", element.get("NumPlanes", 0)))
