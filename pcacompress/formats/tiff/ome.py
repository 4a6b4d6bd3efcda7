"""The OME-XML description of a microscope's image."""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.keys import KeyFilter

_NEEDED = {"Image", "Pixels", "Channel", "TiffData", "Plane", "AnnotationRef"}
_LABELS = {"Name", "Fluor", "Color", "Creator"}  # attributes that the numbers can do without


def parse(text: str) -> Element:
    """The tree with bare tags: each namespace is an `xmlns` attribute where it begins."""

    def bare(element: Element, outer: str) -> Element:
        space, _, element.tag = element.tag.lstrip("{").rpartition("}")
        if space != outer:
            element.set("xmlns", space)
        for child in element:
            bare(child, space)
        return element

    return bare(ElementTree.fromstring(text), "")


def serialise(root: Element) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root, "unicode")


def stored_images(root: Element) -> list[Element]:
    """The images whose planes are a TIFF's pages."""
    return [image for image in root.findall("Image") if image.find("Pixels/TiffData") is not None]


def plane_counts(pixels: Element) -> dict[str, int]:
    """How many pages a Pixels element has along T, Z and C, the slowest axis first."""
    counts = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in pixels.attrib["DimensionOrder"]}
    counts["C"] //= next((int(c.get("SamplesPerPixel", 1)) for c in pixels.iter("Channel")), 1)
    return {axis: counts[axis] for axis in reversed(counts) if axis not in "XY"}


def without_file_names(text: str) -> str:
    """A description whose planes are all in the file that holds it."""
    root = parse(text)
    _remove(root, lambda _, child: child.tag == "UUID")
    return serialise(root)


@lru_cache(1)
def _parsed(text: str) -> tuple[Element, list[Element]]:
    """Not to be changed. A plate has thousands of images, so it is parsed once for them all."""
    root = parse(text)
    return root, stored_images(root)


def one_image(text: str, index: int) -> str:
    """The description of one stored image in a file of its own, with its planes in order."""
    whole, images = _parsed(text)
    others = ("Image", "Plate") if len(whole.findall("Image")) > 1 else ()
    root = Element(whole.tag, whole.attrib)
    root.extend(deepcopy(own) for own in whole if own is images[index] or own.tag not in others)
    _remove(root, lambda _, child: child.tag == "HashSHA1")
    return _finished(root)


def filtered(text: str, keys: KeyFilter) -> str:
    return _finished(without_keys(parse(text), keys))


def without_keys(root: Element, keys: KeyFilter) -> Element:
    """The tree, pruned in place. It goes on describing the same pages."""

    def unwanted(_: Element, child: Element) -> bool:
        is_needed = child.tag in (*_NEEDED, "StructuredAnnotations") or _is_modulo(child)
        return not keys.keeps(_key(child), is_needed)

    size = len(list(root.iter()))
    _remove(root, unwanted, spare=_is_modulo)
    for element in root.iter():
        for name in [name for name in element.attrib if not keys.keeps(name, name not in _LABELS)]:
            del element.attrib[name]
    if len(list(root.iter())) < size:
        _remove_dead_references(root)
    return root


def _key(element: Element) -> str:
    """An entry of a map annotation, or of a vendor's own metadata, gives its key as data."""
    if element.tag == "OriginalMetadata":
        return element.findtext("Key", "")
    return element.get("K", "") if element.tag == "M" else element.tag


def narrowed(text: str, pick: Pick, samples: int) -> str:
    root = parse(text)
    pixels = root.findall("Image/Pixels")[0]
    counts, (page, sample) = plane_counts(pixels), pick.in_page(samples)
    place = dict(zip(counts, np.unravel_index(page, tuple(counts.values())), strict=True))
    channel = pixels.findall("Channel")[place["C"] :][:1]

    def elsewhere(_: Element, child: Element) -> bool:
        if child.tag == "Plane":
            return any(int(child.attrib[f"The{axis}"]) != place[axis] for axis in place)
        other_channel = child.tag == "Channel" and child not in channel
        return other_channel or child.tag == "ROI" or _is_modulo(child)

    _remove(root, elsewhere)
    kept = str(samples if sample is None else 1)
    pixels.attrib.update(SizeT="1", SizeZ="1", SizeC=kept)
    for element in channel:
        element.set("SamplesPerPixel", kept)
    for plane in pixels.iter("Plane"):
        plane.attrib.update(TheT="0", TheZ="0", TheC="0")
    pixels.attrib.pop("Interleaved", None)
    root.attrib.pop("UUID", None)  # it names the whole
    return _finished(root)


def cropped(text: str, crop: Crop) -> str:
    """Without the regions drawn on the whole, or the stage's positions, which were its corner's
    or its middle's."""
    root = parse(text)
    _remove(root, lambda _, child: child.tag in ("ROI", "StageLabel"))
    root.findall("Image/Pixels")[0].attrib.update(SizeX=str(crop.width), SizeY=str(crop.height))
    for plane in root.iter("Plane"):
        for name in "PositionX", "PositionY", "PositionXUnit", "PositionYUnit":
            plane.attrib.pop(name, None)
    root.attrib.pop("UUID", None)  # it names the whole
    return _finished(root)


def _is_modulo(element: Element) -> bool:
    """Whether this is the annotation that splits Z, C or T into two axes."""
    return element.get("Namespace", "").endswith("modulo")


def _remove(
    parent: Element,
    unwanted: Callable[[Element, Element], bool],
    spare: Callable[[Element], bool] = lambda _: False,
) -> None:
    """Prune the tree, but not inside the elements to `spare`."""
    parent[:] = [child for child in parent if not unwanted(parent, child)]
    for child in parent:
        if not spare(child):
            _remove(child, unwanted, spare)


def _remove_dead_references(root: Element) -> None:
    def is_reference(element: Element) -> bool:
        return element.tag.endswith("Ref") or element.tag == "Leader"

    known = {element.get("ID") for element in root.iter() if not is_reference(element)}
    _remove(root, lambda _, child: is_reference(child) and child.get("ID") not in known)
    _remove(root, lambda _, child: child.tag == "StructuredAnnotations" and not len(child))


def _finished(root: Element) -> str:
    """The text, with no reference to what is gone, and storage as our writer has it."""
    _remove_dead_references(root)
    pixels = root.findall("Image/Pixels")[0]
    pages = Element("TiffData", IFD="0", PlaneCount=str(math.prod(plane_counts(pixels).values())))
    others = [child for child in pixels if child.tag not in ("Channel", "TiffData")]
    pixels[:] = [*pixels.findall("Channel"), pages, *others]
    if "BigEndian" in pixels.attrib:
        pixels.set("BigEndian", "false")
    if pixels.get("Type") == "bit":
        pixels.attrib.update(Type="uint8", SignificantBits="8")
    return serialise(root)
