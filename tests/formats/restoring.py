"""Round trips and mutations for the tests of JPEG 2000, PNM and NIfTI."""

import io
import random
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcacompress import (
    EncodeSettings,
    PCACompressError,
    ReadSettings,
    decode_file,
    decode_picture,
    encode,
    encode_file,
)
from pcacompress.formats.restore import restored_file
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.write import with_errors_explained
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.picture.packing import pack_file, unpack_file
from pcacompress.settings.formats import FORMATS

ODD_VALUES = [None, -1, 0, 3, 10**30, 1.5, "", ">", [], [0, 0, 0], [2, "a"], [[1]], {"a": 1}, True]


def round_trip(name, data, metadata=None, **options):
    """Encode and decode in the working folder. Returns the report and the decoded file's bytes."""
    Path(name).write_bytes(data)
    reading = ReadSettings(metadata=metadata)
    report = encode_file(name, "a.npz", EncodeSettings(**options), reading, force=True)
    back = Path("back" + "".join(Path(name).suffixes))
    back.unlink(missing_ok=True)
    return report, decode_file("a.npz", back).output.read_bytes()


def everything_in(archive):
    """All that an archive holds beside coded samples, unpacked, to search for a secret."""
    metadata = decode_picture(archive).metadata
    files = metadata.carried.files.values() if metadata.carried else ()
    with zipfile.ZipFile(archive) as members:
        parts = [members.read(name) for name in members.namelist()]
    parts += [repr(metadata).encode(), metadata.exif or b"", metadata.xmp or b""]
    return b"".join([*parts, *(unpack_file(file, None) for file in files)])


def mutated(data, rng, within=None):
    if rng.random() < 0.2:
        return data[: rng.randrange(len(data))]
    changed = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        changed[rng.randrange(min(within or len(data), len(data)))] = rng.randrange(256)
    return bytes(changed)


def refusals_of_damaged_sources(data, within, count=120):
    """Count the damaged copies that are refused. Any other error fails the test."""
    rng, accepted = random.Random(0), 0
    for _ in range(count):
        with suppress(PCACompressError):
            encode(mutated(data, rng, within), max_pixels=20_000)
            accepted += 1
    return count - accepted


def refusals_of_damaged_skeletons(data, count=150):
    """The same, with the damage in the archive's skeleton or its restore instructions."""
    picture, rng, accepted = decode_picture(encode(data, lossless=True)), random.Random(0), 0
    row, carried = FORMATS[picture.metadata.origin.format], picture.metadata.carried
    skeleton = Skeleton.from_bytes(unpack_file(carried.files[MAIN_FILE], None), None)
    for _ in range(count):
        if skeleton.instructions and rng.random() < 0.4:
            plan = {
                **skeleton.instructions,
                rng.choice(sorted(skeleton.instructions)): rng.choice(ODD_VALUES),
            }
            damaged = replace(skeleton, instructions=plan).to_bytes()
        else:
            damaged = mutated(skeleton.to_bytes(), rng, 120)
        files, stream = {MAIN_FILE: pack_file(damaged)}, io.BytesIO()
        with suppress(PCACompressError):
            write = restored_file(row, replace(carried, files=files), lambda _: picture, 20_000)
            with_errors_explained(row, write)(stream)
            assert len(stream.getvalue()) < 10 * len(data)
            accepted += 1
    return count - accepted


def ramp(shape, dtype, top=100):
    """Smooth values from 0 to `top`, which any coder shrinks, and which differ along each axis."""
    values = sum((axis + 1) * index for axis, index in enumerate(np.indices(shape)))
    return (values * (top / values.max())).round().astype(dtype)
