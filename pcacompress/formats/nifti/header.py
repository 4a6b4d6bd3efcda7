"""Keep a NIfTI header with an array, so that a frame or a window can be written as a new file.

`formats/metadata/scientific_headers.py` calls each kind of header a *dialect*, and calls this
module's `filtered`, `narrowed` and `cropped`. The header is kept as a dict with these keys:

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

SavedHeader = dict[str, Any]

LONGEST_HEADER = 540  # NIfTI-2's
EXTENSION_FLAG_BYTES = 4  # bytes after the header that say whether extensions follow
_TEXT_FIELDS = ("descrip", "aux_file", "db_name", "data_type", "intent_name", "unused_str")
"""The free text, in which scanners and converters may name the patient."""
_STANDARD_INTENT_NAME = re.compile(rb"Conn(Unknown|(Dense|Parcel)[A-Za-z]*|PPS[rc])|mrs_v\d+_\d+")
"""The values of `intent_name` by which CIFTI and NIfTI-MRS say what kind of file it is."""


def parse_header(data: bytes) -> Any:
    """Parse the start of a file into a nibabel header, with every field left as it is."""
    from nibabel.nifti1 import Nifti1Header
    from nibabel.nifti2 import Nifti2Header

    is_version_2 = data[4:7] == b"n+2"  # its magic string
    kind: Any = Nifti2Header if is_version_2 else Nifti1Header
    return kind(data[: kind.sizeof_hdr], check=False)  # the check would change fields


def split_text(header: Any) -> tuple[bytes, dict[str, str]]:
    """The header's bytes with zeros for its free text, and that text by field."""
    header = header.copy()
    text = {}
    for name in _TEXT_FIELDS:
        content = header[name].item() if name in header.keys() else b""  # noqa: SIM118 (no dict)
        is_standard = name == "intent_name" and _STANDARD_INTENT_NAME.fullmatch(content)
        if content and not is_standard:
            text[name] = content.decode("latin-1")
            header[name] = b""
    return header.binaryblock, text


def dialect_of(header: Any, planes: list[int]) -> SavedHeader:
    cleared, text = split_text(header)
    start = [0] * len(header.get_data_shape())
    return {"header": cleared.hex(), "text": text, "planes": planes, "start": start}


def filtered(saved: SavedHeader, keys: KeyFilter) -> SavedHeader:
    """Drop the free text unless the policy is `all`. Any of it may be private."""
    keys.found.update(saved["text"])
    return saved if keys.policy == "all" else {**saved, "text": {}}


def narrowed(saved: SavedHeader, pick: CubeFrame, samples_per_pixel: int) -> SavedHeader:
    """The header for one frame."""
    return {**_moved(saved, pick.position), "frame": True}


def cropped(saved: SavedHeader, crop: Crop) -> SavedHeader:
    return _moved(saved, dict(zip(saved["planes"], (crop.top, crop.left), strict=True)))


def _moved(saved: SavedHeader, steps: dict[int, int]) -> SavedHeader:
    return {**saved, "start": [at + steps.get(axis, 0) for axis, at in enumerate(saved["start"])]}


def header_for(saved: SavedHeader, shape: tuple[int, ...]) -> Any:
    """The source's header, adjusted for the part that begins at `start` and has this shape."""
    header = parse_header(bytes.fromhex(saved["header"]))
    for name in saved["text"].keys() & _TEXT_FIELDS:
        header[name] = saved["text"][name].encode("latin-1")
    full_shape = header.get_data_shape()
    if saved.get("frame"):
        sizes = dict(zip(saved["planes"], shape, strict=True))
        last_axis = max(saved["planes"])
        count = max(min(len(full_shape), 3), last_axis + 1)  # one slice is still a volume
        shape = tuple(sizes.get(axis, 1) for axis in range(count))
    _move_origin(header, [*saved["start"], 0, 0][:4])  # padded or cut to x, y, z and time
    _forget_cut_axes(header, full_shape, shape)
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
        # pixdim[0] is not a spacing but the sign of the third axis (qfac). Some writers leave it 0.
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
        for name, place in zip("xyz", header.get_qform()[:3] @ corner, strict=True):
            header[f"qoffset_{name}"] = place
    if start[3]:
        header["toffset"] += start[3] * header["pixdim"][4]


def _forget_cut_axes(header: Any, full_shape: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Clear the slice timing if slices were cut away, and the intent if a vector was cut."""
    padded = (*shape, *(1 for _ in full_shape))
    cut = {axis for axis, size in enumerate(full_shape) if padded[axis] != size}
    _, _, slice_axis = header.get_dim_info()
    if slice_axis in cut:
        header["slice_code"] = header["slice_start"] = header["slice_end"] = 0
    if any(axis >= 4 for axis in cut):  # the axes after x, y, z and time hold each voxel's vector
        header.set_intent("none")
