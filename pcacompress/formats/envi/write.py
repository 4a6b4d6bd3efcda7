"""Write a new ENVI file with its header, or restore one from its skeleton."""

from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import damaged
from pcacompress.formats.array_io import block_bytes
from pcacompress.formats.envi.header import STORAGE, Fields, fields_of
from pcacompress.formats.envi.storage import DATA_TYPES, INTERLEAVES, Storage
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Skeleton
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Pixels
from pcacompress.system.files import Contents

ARRAY_NAME = "data"

_TYPE_NUMBERS = {name: number for number, name in DATA_TYPES.items()}


def restore_instructions(storage: Storage) -> dict[str, Any]:
    """What the restorer needs from the header, which is a sidecar that it cannot see."""
    return {
        "shape": storage.shape,
        "data_type": storage.data_type,
        "interleave": storage.interleave,
        "byte_order": storage.byte_order,
    }


def restore_envi(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    match skeleton.instructions:
        case {
            "shape": [int(bands), int(lines), int(samples)],
            "data_type": int(data_type),
            "interleave": str(interleave),
            "byte_order": int(byte_order),
        } if data_type in DATA_TYPES and interleave in INTERLEAVES and byte_order in (0, 1):
            storage = Storage((bands, lines, samples), data_type, interleave, byte_order)
        case _:
            raise damaged("it does not say how its ENVI file is laid out")
    cube = _bands_first(decoded(ARRAY_NAME))
    is_expected = (cube.shape, cube.dtype.name) == (storage.shape, storage.dtype.name)
    if not is_expected or [length for _, length in skeleton.gaps] != [cube.nbytes]:
        raise damaged("its array does not match its ENVI file")
    skeleton.write(stream)
    skeleton.put(stream, skeleton.gaps[0][0], cube.transpose(storage.order), storage.endian)


def write_envi(picture: Picture) -> dict[str, Contents]:
    """Write little-endian samples and a header. An ENVI source's interleave is kept."""
    cube = _bands_first(picture)
    source_fields = picture.metadata.science.get("envi", {})
    interleave = source_fields.get("interleave", "bsq")
    if interleave not in INTERLEAVES:
        raise ValueError("its ENVI header is damaged")
    fields = {
        "samples": str(cube.shape[2]),
        "lines": str(cube.shape[1]),
        "bands": str(cube.shape[0]),
        "header offset": "0",
        "file type": "ENVI Standard",
        "data type": str(_TYPE_NUMBERS[cube.dtype.name]),
        "interleave": interleave,
        "byte order": "0",
    }
    if picture.metadata.nodata:
        fields["data ignore value"] = picture.metadata.nodata
    if not picture.layout.cube and picture.layout.channels == 3:
        fields["default bands"] = "{1, 2, 3}"
    fields |= {key: value for key, value in source_fields.items() if not STORAGE.fullmatch(key)}
    return {
        MAIN_FILE: partial(_write_samples, cube.transpose(INTERLEAVES[interleave])),
        "{stem}.hdr": _header(fields, _comments(picture)),
    }


def _cube_of(picture: Picture) -> Cube | None:
    """The shape and axes of `picture.values()`, in which a complex sample is one value."""
    cube = picture.layout.cube
    if cube and picture.metadata.is_complex:
        return Cube(cube.shape[:-1], cube.axes[:-1])
    return cube


def _bands_first(picture: Picture) -> Pixels:
    """The array as (bands, lines, samples). A cube's other axes are merged into the bands."""
    cube = _cube_of(picture)
    values = picture.values() if picture.metadata.is_complex else picture.to_array()
    return (cube.planes(values) if cube else np.atleast_3d(values)).transpose(2, 0, 1)


def _comments(picture: Picture) -> list[str]:
    comments = [f"Lossy compression by pcacompress: {picture.loss}"] if picture.loss else []
    if (cube := _cube_of(picture)) and len(cube.shape) > 3:
        comments.append(f"The bands are those of an array of shape {cube.shape} ({cube.axes})")
    return comments


def _header(fields: Fields, comments: list[str]) -> bytes:
    lines = [f"{key} = {value}" for key, value in fields.items()]
    header = "\n".join(["ENVI", *lines, *(f"; {comment}" for comment in comments), ""]).encode()
    if fields_of(header).keys() != fields.keys():  # a value had further fields hidden in it
        raise ValueError("its ENVI header is damaged")
    return header


def _write_samples(samples: Pixels, stream: BinaryIO) -> None:
    stream.writelines(block_bytes(samples, "<"))
