"""Keep a NIfTI header with an array, so that a frame or a window can be written as a new file.

This is the `nifti` dialect of `formats/metadata/scientific_headers.py`. Its value has these keys:

    header   the source's header in hexadecimal, with zeros in place of its free text
    text     that text, by field
    planes   the numbers of the two axes that are the rows and the columns
    start    where the array starts in the source, as an index along each axis
    frame    true if the array is one plane, and so lacks the other axes

Picking a frame or a window only changes `start`, so nibabel is needed only to read or write a file.
"""

import re
from typing import Any

import numpy as np

from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter

Value = dict[str, Any]

LONGEST_HEADER = 540  # NIfTI-2's
EXTENSION_FLAG_BYTES = 4  # these follow the header, and say whether extensions come next
_TEXT_FIELDS = ("descrip", "aux_file", "db_name", "data_type", "intent_name", "unused_str")
"""The free text, in which scanners and converters may name the patient."""
_STANDARD_INTENT_NAME = re.compile(rb"Conn(Unknown|(Dense|Parcel)[A-Za-z]*|PPS[rc])|mrs_v\d+_\d+")
"""The values of `intent_name` by which CIFTI and NIfTI-MRS say what kind of file it is."""


def parse_header(data: bytes) -> Any:
    """Parse the start of a file into a nibabel header, with every field left as it is."""
    from nibabel.nifti1 import Nifti1Header
    from nibabel.nifti2 import Nifti2Header

    kind: Any = Nifti2Header if data.startswith(b"n+2", 4) else Nifti1Header
    return kind(data[: kind.sizeof_hdr], check=False)  # the check would change fields


def split_text(header: Any) -> tuple[bytes, dict[str, str]]:
    """The header's bytes with zeros for its free text, and that text by field."""
    header, text = header.copy(), {}
    for name in _TEXT_FIELDS:
        content = header[name].item() if name in header.keys() else b""  # noqa: SIM118 (no dict)
        is_standard = name == "intent_name" and _STANDARD_INTENT_NAME.fullmatch(content)
        if content and not is_standard:
            text[name] = content.decode("latin-1")
            header[name] = b""
    return header.binaryblock, text


def dialect_of(header: Any, planes: list[int]) -> Value:
    cleared, text = split_text(header)
    start = [0] * len(header.get_data_shape())
    return {"header": cleared.hex(), "text": text, "planes": planes, "start": start}


def filtered(value: Value, keys: KeyFilter) -> Value:
    """We cannot tell what the free text holds, so all of it counts as private."""
    keys.found.update(value["text"])
    return value if keys.policy == "all" else {**value, "text": {}}


def narrowed(value: Value, pick: CubeFrame, samples: int) -> Value:
    return {**_moved(value, pick.position), "frame": True}


def cropped(value: Value, crop: Crop) -> Value:
    return _moved(value, dict(zip(value["planes"], (crop.top, crop.left), strict=True)))


def _moved(value: Value, steps: dict[int, int]) -> Value:
    return {**value, "start": [at + steps.get(axis, 0) for axis, at in enumerate(value["start"])]}


def header_for(value: Value, shape: tuple[int, ...]) -> Any:
    """The source's header, adjusted for the part that begins at `start` and has this shape."""
    header = parse_header(bytes.fromhex(value["header"]))
    for name in value["text"].keys() & _TEXT_FIELDS:
        header[name] = value["text"][name].encode("latin-1")
    whole = header.get_data_shape()
    if value.get("frame"):
        sizes = dict(zip(value["planes"], shape, strict=True))
        count = max(min(len(whole), 3), max(sizes) + 1)  # one slice is still a volume
        shape = tuple(sizes.get(axis, 1) for axis in range(count))
    _move_origin(header, [*value["start"], 0, 0][:4])
    _forget_cut_axes(header, whole, shape)
    spacing = header["pixdim"].copy()
    header.set_data_shape(shape)
    header["pixdim"] = spacing  # nibabel resets the spacing of any axis that was dropped
    return header


def _move_origin(header: Any, start: list[int]) -> None:
    """Shift both affines and the time offset, so that each voxel keeps its place and time."""
    corner = np.array([*start[:3], 1])
    if header["sform_code"]:
        for name, place in zip("xyz", header.get_sform()[:3] @ corner, strict=True):
            header[f"srow_{name}"][3] = place
    if header["qform_code"]:
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # some writers leave it 0
        for name, place in zip("xyz", header.get_qform()[:3] @ corner, strict=True):
            header[f"qoffset_{name}"] = place
    if start[3]:
        header["toffset"] += start[3] * header["pixdim"][4]


def _forget_cut_axes(header: Any, whole: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Clear the slice timing if slices were cut away, and the intent if a vector was cut."""
    padded = (*shape, *(1 for _ in whole))
    cut = {axis for axis, size in enumerate(whole) if padded[axis] != size}
    if header.get_dim_info()[2] in cut:
        header["slice_code"] = header["slice_start"] = header["slice_end"] = 0
    if max(cut, default=0) >= 4:
        header.set_intent("none")
