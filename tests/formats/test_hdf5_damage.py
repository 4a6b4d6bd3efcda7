"""A damaged HDF5 or NetCDF file, or a damaged skeleton, gives either a file or a clear error."""

import io
import random
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import h5py
import pytest

from pcacompress import (
    ArchiveError,
    ImageError,
    PCACompressError,
    ReadSettings,
    decode_file,
    encode,
)
from pcacompress.formats.hdf5.restore import restore_hdf5
from pcacompress.formats.hdf5.write import write_netcdf
from pcacompress.formats.read import open_contents
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.write import explained
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.picture.packing import unpack_file
from pcacompress.settings.formats import FORMATS
from tests.formats.hierarchies import field, weather
from tests.formats.skeletons import damaged_json

pytestmark = pytest.mark.usefixtures("folder")

ODD_VALUES = [0, 1, -1, 3, 2**31, 2**40, 2**70, -(2**40), 0.5, None, True, "", "../x", [], [0], {}]


def filtered_in_every_way():
    with h5py.File("in.h5", "w", libver="latest", userblock_size=512) as file:
        for name in "gzip", "lzf", "szip", None:
            options = {"chunks": (2, 16, 16), "shuffle": bool(name), "fletcher32": name == "gzip"}
            file.create_dataset(str(name), data=field((3, 20, 20)), compression=name, **options)
    return "in.h5"


SOURCES = {
    "HDF5": filtered_in_every_way,
    "NetCDF 3": lambda: weather("in.nc", "NETCDF3_CLASSIC"),
    "NetCDF 4": lambda: weather("in.nc", compression="zlib", complevel=1),
}


def taken_apart(source):
    """The skeleton, and each array's picture by its name."""
    with open_contents(source, ReadSettings()) as read:
        packed = read.main.metadata.carried.files[MAIN_FILE]
        pictures = {
            info.name: picture for info, picture in zip(read.arrays, read.pictures, strict=True)
        }
    return Skeleton.from_bytes(unpack_file(packed, None), None), pictures


@pytest.mark.parametrize("kind", SOURCES)
def test_a_damaged_skeleton(kind):
    (skeleton, pictures), chance, refused = taken_apart(SOURCES[kind]()), random.Random(0), 0
    for _ in range(150):
        data, stream = bytearray(skeleton.data), io.BytesIO()
        data[chance.choice([0, 512]) + chance.randrange(48)] = chance.randrange(256)
        instructions = damaged_json(skeleton.instructions, chance, ODD_VALUES)
        changed = Skeleton(bytes(data), skeleton.gaps, instructions)
        try:
            with explained(FORMATS["HDF5"]):
                restore_hdf5(changed, pictures.__getitem__, stream)
        except PCACompressError:
            refused += 1
        assert len(stream.getvalue()) < 3 * skeleton.size
    assert refused > 50


@pytest.mark.parametrize("change", [{"chunk": [2**20] * 3}, {"skips": [2**40] * 8}, {"shape": [3]}])
def test_impossible_sizes_are_refused(change):
    skeleton, pictures = taken_apart(filtered_in_every_way())
    skeleton.instructions["arrays"]["gzip"] |= change
    with pytest.raises(ArchiveError, match="do not fit"):
        restore_hdf5(skeleton, pictures.__getitem__, io.BytesIO())


def test_a_changed_description():
    picture, chance, refused = taken_apart(weather("in.nc"))[1]["air"], random.Random(0), 0
    for _ in range(60):
        science, stream = damaged_json(picture.metadata.science, chance, ODD_VALUES), io.BytesIO()
        changed = replace(picture, metadata=replace(picture.metadata, science=science))
        try:
            with explained(FORMATS["NetCDF"]):
                write_netcdf(changed)(stream)
        except ImageError:
            refused += 1
        assert len(stream.getvalue()) < 3 * picture.colour.nbytes
    assert refused > 10


@pytest.mark.parametrize("kind", SOURCES)
def test_a_changed_or_shortened_source(kind):
    source, chance = Path(SOURCES[kind]()), random.Random(0)
    whole, pieces = source.read_bytes(), taken_apart(source)[0].pieces()
    places = [start + at for start, piece in pieces for at, byte in enumerate(piece[:4000]) if byte]
    for _ in range(25):
        data = bytearray(whole)
        data[chance.choice(places)] ^= 1 << chance.randrange(8)
        with suppress(PCACompressError):
            taken_apart(bytes(data))
        with pytest.raises(ImageError):
            taken_apart(whole[: chance.randrange(len(whole) - 4)])


def test_a_heap_on_which_the_library_would_hang():
    with h5py.File(filtered_in_every_way(), "r+") as file:
        file.attrs["title"] = "a string"
    data = Path("in.h5").read_bytes()
    free_space = data.index(b"a string") + 8
    with pytest.raises(ImageError, match="heap of strings is damaged"):
        encode(data[:free_space] + bytes(16) + data[free_space + 16 :])


def test_a_string_that_claims_to_be_huge():
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("cube", data=field()).attrs["title"] = "a string"
    data = Path("in.h5").read_bytes()
    heap = data.index(b"GCOL").to_bytes(8, "little")
    with pytest.raises(ImageError, match="longer than the file"):
        encode(data.replace(b"\x08\0\0\0" + heap, b"\x08\0\0\x10" + heap))


def test_restoring_needs_no_library(monkeypatch):
    source = Path(weather("in.nc"))
    Path("a.npz").write_bytes(encode(source))
    for name in [name for name in sys.modules if name.startswith("pcacompress.formats.hdf5.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert decode_file("a.npz").output.read_bytes() == source.read_bytes()
