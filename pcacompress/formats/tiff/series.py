"""Work out which arrays a TIFF holds, and which pages make up each.

tifffile finds the shapes, but only after we have checked that the file holds all that it declares.
Otherwise tifffile would invent or skip the missing planes, and say so only in its log.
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
_VENDORS_WITH_AXES = ("lsm", "stk", "fluoview", "sis", "scanimage")  # their tags give a shape


@dataclass(frozen=True)
class Series:
    """An array whose samples, in C order, are those of its pages one after the other."""

    cube: Cube
    pages: list[TiffFrame]
    is_described: bool = False  # the shape comes from a description in the file, such as ImageJ's
    ome_image: int | None = None  # the index of its image in the OME description
    name: str = ""  # the name of that image

    @property
    def first(self) -> TiffPage:
        """The first page's keyframe, which gives the shape and the type of every page."""
        return keyframe_of(self.pages[0])

    @property
    def count(self) -> int:
        """The number of pages, including any that have no directory."""
        return math.prod(self.cube.shape) // self.first.size

    def page(self, index: int) -> TiffFrame:
        """A page by its index, even if it has no directory.

        ImageJ and MetaMorph may write a stack as one page, followed by the bare pixels of the
        others.
        """
        if index < len(self.pages):
            return self.pages[index]
        offsets = tuple(offset + index * self.first.nbytes for offset in self.pages[0].dataoffsets)
        return _page_of_offsets(self.pages[0], self.first, offsets)


@dataclass
class Contents:
    """A file's full-size pages, and what else was found while they were listed."""

    pages: list[TiffFrame] = field(default_factory=list)
    kinds: dict[int, Hashable] = field(default_factory=dict)
    """A value for each page's offset. Pages with equal values can be part of one array."""
    descriptions: set[str] = field(default_factory=set)
    shaped_count: int = 0
    """How many pages have tifffile's own description, which starts an array."""
    previews: list[tuple[TiffPage, int]] = field(default_factory=list)
    """The overviews and thumbnails, each with the offset of its full page, or 0 if it has none."""
    with_camera_tags: list[TiffPage] = field(default_factory=list)
    tags: set[int] = field(default_factory=set)
    """The number of every tag on any page."""
    masks: list[TiffPage] = field(default_factory=list)
    """The pages that say which pixels are valid, including those for overviews."""
    has_sub_pages: bool = False
    """Some page has a picture of its own under it (in a SubIFD) that is not marked as a smaller
    copy. Its size says nothing about that, since a label or a detail is smaller too."""
    has_broken_link: bool = False
    """The chain of pages loops, or ends with a link to nowhere."""

    @property
    def is_cut_short(self) -> bool:
        """Whether pages seem to be missing.

        A single page with nothing after it is taken to be complete, even if its link is faulty.
        """
        first = self.pages[0]
        end = first.dataoffsets[-1] + first.databytecounts[-1]
        return self.has_broken_link and (
            len(self.pages) > 1 or first.offset < end < first.parent.filehandle.size
        )


def keyframe_of(page: TiffFrame) -> TiffPage:
    """The page that says how this one is stored."""
    assert page.keyframe is not None
    return page.keyframe


def _page_of_offsets(
    page: TiffPage | TiffFrame, keyframe: TiffPage, offsets: tuple[int, ...]
) -> TiffFrame:
    """A page that holds only its offsets, and takes the rest from the keyframe."""
    frame = TiffFrame(
        page.parent,
        page.index,
        offset=page.offset,
        keyframe=keyframe,
        dataoffsets=offsets,
        databytecounts=page.databytecounts,
    )
    frame.jpegtables = page.jpegtables
    return frame


def list_pages(tiff: TiffFile) -> Contents:
    """List the pages. Only their offsets are kept, because the tags take kilobytes a page."""
    contents = Contents()
    keyframes = dict[int, TiffPage]()
    seen = set[int]()
    meaning: Hashable = None
    for page in tiff.pages:
        if page.offset in seen and page.offset:  # the chain loops
            return replace(contents, has_broken_link=True)
        seen.add(page.offset)
        full = page.keyframe  # the page with all its tags
        assert full is not None
        if full.subfiletype & (_PREVIEW | _MASK):
            if page is full:  # LSM's later thumbnails share the tags of the first
                _record_extras(contents, full, contents.pages[-1].offset if contents.pages else 0)
            continue
        _record_extras(contents, full, page.offset)
        keyframe = keyframes.setdefault(full.hash, full)
        meaning = page_meaning(full) or meaning
        contents.pages.append(_page_of_offsets(page, keyframe, page.dataoffsets))
        contents.kinds[page.offset] = (
            *(keyframe.shaped, keyframe.dtype, keyframe.bitspersample),
            *(keyframe.photometric, keyframe.extrasamples, meaning),
        )
        contents.descriptions.add(full.description)
        if full.is_shaped:
            contents.shaped_count += 1
    if not contents.pages:
        raise ImageError(
            "this TIFF has no full-size picture; it is cut short, or is a camera raw file"
        )
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize).ljust(tiff.tiff.offsetsize, b"\0")
    contents.has_broken_link = (
        bool(struct.unpack(tiff.tiff.offsetformat, link)[0]) and not tiff.is_scanimage
    )
    return contents


def _record_extras(contents: Contents, page: TiffPage, owner: int) -> None:
    """Record the tags, masks and previews of a page and its sub-pages.

    `owner` is the offset of the full page that any preview is a copy of.
    """
    family = [page]
    with suppress(Exception):  # damage there is no reason to refuse the picture
        family += [child.aspage() for child in page.pages or ()]
    for member in family:
        tags = member.tags.keys()
        contents.tags.update(tags)
        if not codes.MAY_IDENTIFY_CAMERA.isdisjoint(tags):
            contents.with_camera_tags.append(member)
        if member.subfiletype & _MASK:
            contents.masks.append(member)
        elif member.subfiletype & _PREVIEW:
            contents.previews.append((member, owner))
        elif member is not page:
            contents.has_sub_pages = True


def find_series(tiff: TiffFile, contents: Contents, is_picking: bool) -> list[Series]:
    """Group the pages into arrays, so that each page is in one.

    A file with fewer pages than it declares is refused, unless the user `is_picking` one frame.
    """
    try:
        if described := _described_series(tiff, contents):
            return described
    except EOFError:
        if not is_picking:
            raise
    if len(set(contents.kinds.values())) > 1:
        return [_undescribed_series([page]) for page in contents.pages]
    return [_undescribed_series(contents.pages)]


def _undescribed_series(pages: list[TiffFrame]) -> Series:
    keyframe = keyframe_of(pages[0])
    if len(pages) == 1:
        return Series(Cube(keyframe.shape, keyframe.axes), pages)
    return Series(Cube((len(pages), *keyframe.shape), "I" + keyframe.axes), pages)


def _described_series(tiff: TiffFile, contents: Contents) -> list[Series]:
    """The series that the file's description gives; an empty list if its pages do not match."""
    if not _has_usable_description(tiff, contents):
        return []
    by_offset = {page.offset: page for page in contents.pages}
    described = []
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
        cube = _cube(series, keyframe_of(pages[0]))
        array = Series(cube, pages, is_described=True)
        if series.kind == "ome":
            array = replace(array, ome_image=number, name=series.name)
        described.append(array)
    covered = {page.offset for series in described for page in series.pages}
    return described if len(covered) == len(by_offset) else []


def _cube(series: tifffile.TiffPageSeries, keyframe: TiffPage) -> Cube:
    """The series' shape and axes. If they lack Y and X, they are taken from its pages."""
    shape, axes = series.shape, series.axes
    if not re.fullmatch(r"[A-WZ]*Y[A-WZ]*X[A-WZ]*", axes):  # a program may call them anything
        outer = shape[: max(0, len(shape) - keyframe.ndim)]
        if math.prod(outer) * keyframe.size != series.size:
            outer = (series.size // keyframe.size,)
        shape = (*outer, *keyframe.shape)
        axes = "Q" * len(outer) + keyframe.axes
    if shape == (*keyframe.shape, 1) and keyframe.ndim == 2:
        return Cube(keyframe.shape, keyframe.axes)
    return Cube(shape, axes)


def _has_usable_description(tiff: TiffFile, contents: Contents) -> bool:
    first = tiff.pages.first
    count = len(contents.pages)
    if first.is_shaped:
        # A program that writes one frame at a time describes each as an array. We stack them.
        each_is_described = count > 1 and contents.shaped_count == count
        return not (each_is_described and _describes_one_page(first))
    if first.is_ome and _is_single_file(first.description, count):
        # Otherwise tifffile would find no planes in a file that has been renamed.
        first.description = ome.without_file_names(first.description)
        return True
    if first.is_imagej:
        _check_imagej(tiff, count)
        tiff.is_ome = False
        return True
    return not first.is_ome and any(getattr(tiff, f"is_{name}") for name in _VENDORS_WITH_AXES)


def _describes_one_page(page: TiffPage) -> bool:
    return page.description.startswith("{") and (
        math.prod(json.loads(page.description)["shape"]) == page.size
    )


def _check_imagej(tiff: TiffFile, count: int) -> None:
    """Raise EOFError if the file has fewer images than ImageJ's description declares."""
    first = tiff.pages.first
    fields = tiff.imagej_metadata or {}
    planes = math.prod(fields.get(name, 1) for name in ("channels", "slices", "frames"))
    declared = planes if planes > 1 else fields.get("images", 1)
    if fields.get("channels") == first.samplesperpixel:
        declared //= first.samplesperpixel
    room = (tiff.filehandle.size - first.dataoffsets[0]) // first.nbytes if first.is_final else 0
    if declared > max(count, room):
        raise EOFError(f"it declares {declared:,} images, and holds fewer")


def _is_single_file(description: str, count: int) -> bool:
    """Whether an OME description is about this file alone, and not a set of files.

    Raises EOFError if it declares more planes than the file's `count` pages.
    """
    try:
        root = ome.parse(description)
    except ParseError:
        return False
    images = [image.findall("Pixels")[0] for image in ome.stored_images(root)]
    files = {root.get("UUID"), *(uuid.text for uuid in root.iter("UUID"))} - {None}
    if not images or len(files) > 1:
        return False
    declared = sum(math.prod(ome.plane_counts(pixels).values()) for pixels in images)
    if max(declared, *map(_declared_length, root.iter())) > count:
        raise EOFError(f"it declares more planes than the {count:,} that it holds")
    return True


def _declared_length(element: Element) -> float:
    """The length of the list that tifffile would allocate for this element."""
    if element.tag.startswith("ModuloAlong") and "Start" in element.attrib:
        span = float(element.attrib["End"]) - float(element.attrib["Start"])
        return span / float(element.get("Step", 1))
    return int(element.get("PlaneCount", element.get("NumPlanes", 0)))
