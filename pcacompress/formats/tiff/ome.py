"""The OME-XML description of a microscope's image.

This is the `ome` dialect of `formats/metadata/scientific_headers.py`. Its value is the XML of one
image.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter

_NEEDED_ELEMENTS = {"Image", "Pixels", "Channel", "TiffData", "Plane", "AnnotationRef"}
_OPTIONAL_ATTRIBUTES = {"Name", "Fluor", "Color", "Creator"}  # `--metadata none` removes these


def parse(text: str) -> Element:
    """Parse the XML, and move each namespace out of the tags into an `xmlns` attribute."""

    def strip_namespaces(element: Element, outer: str) -> Element:
        namespace, _, element.tag = element.tag.lstrip("{").rpartition("}")
        if namespace != outer:
            element.set("xmlns", namespace)
        for child in element:
            strip_namespaces(child, namespace)
        return element

    return strip_namespaces(ElementTree.fromstring(text), "")


def serialise(root: Element) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root, "unicode")


def stored_images(root: Element) -> list[Element]:
    """The images whose planes are a TIFF's pages."""
    return [image for image in root.findall("Image") if image.find("Pixels/TiffData") is not None]


def plane_counts(pixels: Element) -> dict[str, int]:
    """How many pages a Pixels element has along T, Z and C, the slowest axis first."""
    counts = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in pixels.attrib["DimensionOrder"]}
    counts["C"] //= next(
        (int(channel.get("SamplesPerPixel", 1)) for channel in pixels.iter("Channel")), 1
    )
    return {axis: counts[axis] for axis in reversed(counts) if axis not in "XY"}


def without_file_names(text: str) -> str:
    """Remove the references to files, from a description whose planes are all in its own file."""
    root = parse(text)
    _remove(root, lambda child: child.tag == "UUID")
    return serialise(root)


@lru_cache(1)
def _parsed(text: str) -> tuple[Element, list[Element]]:
    """The shared tree and its images, which callers must not change.

    It is cached because a plate can have thousands of images.
    """
    root = parse(text)
    return root, stored_images(root)


def one_image(text: str, index: int) -> str:
    """Describe one of the stored images as if it were alone in a file, with its planes in order."""
    full_tree, images = _parsed(text)
    others = ("Image", "Plate") if len(full_tree.findall("Image")) > 1 else ()
    root = Element(full_tree.tag, full_tree.attrib)
    root.extend(
        deepcopy(child) for child in full_tree if child is images[index] or child.tag not in others
    )
    _remove(root, lambda child: child.tag == "HashSHA1")
    return _standalone_text(root)


def filtered(text: str, keys: KeyFilter) -> str:
    return _standalone_text(without_keys(parse(text), keys))


def without_keys(root: Element, keys: KeyFilter) -> Element:
    """Remove the filtered keys from the tree, in place. It still describes the same pages."""

    def unwanted(child: Element) -> bool:
        is_needed = child.tag in (*_NEEDED_ELEMENTS, "StructuredAnnotations") or _is_modulo(child)
        return not keys.keeps(_key(child), is_needed)

    size = len(list(root.iter()))
    _remove(root, unwanted, spare=_is_modulo)
    for element in root.iter():
        for name in list(element.attrib):
            if not keys.keeps(name, name not in _OPTIONAL_ATTRIBUTES):
                del element.attrib[name]
    if len(list(root.iter())) < size:
        _remove_dead_references(root)
    return root


def _key(element: Element) -> str:
    """The name to filter an element by: its tag, or the key of a key-value annotation."""
    if element.tag == "OriginalMetadata":
        return element.findtext("Key", "")
    return element.get("K", "") if element.tag == "M" else element.tag


def narrowed(text: str, pick: CubeFrame, samples_per_pixel: int) -> str:
    """Describe one frame as an image of its own."""
    root = parse(text)
    pixels = root.findall("Image/Pixels")[0]
    counts = plane_counts(pixels)
    page, sample = pick.in_page(samples_per_pixel)
    place = dict(zip(counts, np.unravel_index(page, tuple(counts.values())), strict=True))
    channel = pixels.findall("Channel")[place["C"] :][:1]

    def elsewhere(child: Element) -> bool:
        if child.tag == "Plane":
            return any(int(child.attrib[f"The{axis}"]) != place[axis] for axis in place)
        other_channel = child.tag == "Channel" and child not in channel
        return other_channel or child.tag == "ROI" or _is_modulo(child)

    _remove(root, elsewhere)
    channel_count = str(samples_per_pixel if sample is None else 1)
    pixels.attrib.update(SizeT="1", SizeZ="1", SizeC=channel_count)
    for element in channel:
        element.set("SamplesPerPixel", channel_count)
    for plane in pixels.iter("Plane"):
        plane.attrib.update(TheT="0", TheZ="0", TheC="0")
    pixels.attrib.pop("Interleaved", None)
    root.attrib.pop("UUID", None)  # the UUID identifies the original file, not this one
    return _standalone_text(root)


def cropped(text: str, crop: Crop) -> str:
    """Set the new size, and drop the regions of interest and the stage positions.

    A stage position may be that of the picture's corner or of its centre, so it cannot be moved.
    """
    root = parse(text)
    _remove(root, lambda child: child.tag in ("ROI", "StageLabel"))
    root.findall("Image/Pixels")[0].attrib.update(SizeX=str(crop.width), SizeY=str(crop.height))
    for plane in root.iter("Plane"):
        for name in "PositionX", "PositionY", "PositionXUnit", "PositionYUnit":
            plane.attrib.pop(name, None)
    root.attrib.pop("UUID", None)  # the UUID identifies the original file, not this one
    return _standalone_text(root)


def _is_modulo(element: Element) -> bool:
    """Whether this is the annotation that splits Z, C or T into two axes."""
    return element.get("Namespace", "").endswith("modulo")


def _remove(
    parent: Element,
    unwanted: Callable[[Element], bool],
    spare: Callable[[Element], bool] = lambda _: False,
) -> None:
    """Remove the `unwanted` elements at any depth, except inside those that are to be spared."""
    parent[:] = [child for child in parent if not unwanted(child)]
    for child in parent:
        if not spare(child):
            _remove(child, unwanted, spare)


def _remove_dead_references(root: Element) -> None:
    def is_reference(element: Element) -> bool:
        return element.tag.endswith("Ref") or element.tag == "Leader"

    known = {element.get("ID") for element in root.iter() if not is_reference(element)}
    _remove(root, lambda child: is_reference(child) and child.get("ID") not in known)
    _remove(root, lambda child: child.tag == "StructuredAnnotations" and not len(child))


def _standalone_text(root: Element) -> str:
    """Serialise the tree without dead references, and with the storage that `write.py` uses."""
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
