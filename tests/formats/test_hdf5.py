"""HDF5 files come back with their layouts, filters, links and attributes."""

import itertools
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

from pcacompress import (
    EncodeSettings,
    ImageError,
    LimitError,
    OptionError,
    decode,
    decode_file,
    encode,
    encode_file,
)
from pcacompress.formats.read import open_contents
from pcacompress.settings.options import ReadSettings
from pcacompress.system import scratch
from tests.formats.hierarchies import contents, field, round_trip

pytestmark = pytest.mark.usefixtures("folder")

CUBE = field()
GZIP = {"compression": "gzip", "compression_opts": 1}
# With the newest file format, these settings choose each kind of chunk index in turn.
INDEXES = {
    "single": {"chunks": CUBE.shape},
    "fixed array": {"chunks": (4, 16, 16), "maxshape": (9, 70, 50)},
    "paged fixed array": {"chunks": (1, 3, 3)},
    "extensible array": {"chunks": (1, 3, 4), "maxshape": (None, 60, 50)},
    "unlimited last axis": {"chunks": (4, 16, 7), "maxshape": (6, 60, None)},
    "B-tree": {"chunks": (4, 16, 16), "maxshape": (None, None, 50)},
    "deep B-tree": {"chunks": (1, 1, 2), "maxshape": (None, None, None)},
}


def saved(data=CUBE, file=None, **options):
    with h5py.File("in.h5", "w", **file or {}) as made:
        made.create_dataset("cube", data=data, **options)
        made["after"] = np.arange(5)
    return Path("in.h5")


def cube_in(path):
    with h5py.File(path) as file:
        return file["cube"][()]


def arrays_in(path):
    with open_contents(path, ReadSettings()) as read:
        return {array.name: array.is_data for array in read.arrays}


def rich(libver="earliest"):
    """A file with groups, links, scales, strings, records and private attributes."""
    with h5py.File("in.h5", "w", libver=libver) as file:
        group = file.create_group("entry/Größe")
        cube = group.create_dataset("cube", data=CUBE, chunks=(4, 16, 16), shuffle=True, **GZIP)
        file["plain"] = field(dtype=">i2")
        file["axis"] = np.arange(6.0)
        file["axis"].make_scale("time")
        cube.dims[0].attach_scale(file["axis"])
        cube.dims[2].label = "column"
        file["again"], file["soft"] = cube, h5py.SoftLink("/entry/Größe/cube")
        file["dangling"] = h5py.SoftLink("/nowhere")
        file["words"] = ["one", "zwölf"]
        file["record"] = np.dtype([("a", "i4"), ("b", "S3")])
        file.create_dataset(
            "table", data=np.ones((3, 2), file["record"].dtype), dtype=file["record"]
        )
        file["nothing"] = h5py.Empty("f4")
        file.create_dataset("unwritten", (80, 80), "f4")
        file.attrs.update(points_to=cube.ref, empty=h5py.Empty("i2"), truth=True, user="grace")
        cube.attrs.update(units="counts", fixed=np.bytes_("abc"), texts=["a", "bc"])
        group.attrs["Serial Number"] = np.bytes_("SN-8675309")
    return Path("in.h5")


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_everything_comes_back(libver):
    source = rich(libver)
    assert contents(round_trip(source)) == contents(source)
    assert list(arrays_in(source)) == ["again", "plain"]


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i8", "f2", ">f4", "c8", ">c16", "?"])
def test_an_uncompressed_file_comes_back_byte_for_byte(dtype):
    source = saved(np.round(field(dtype="f8")).astype(dtype))
    assert round_trip(source).read_bytes() == source.read_bytes()
    assert np.array_equal(decode("a.npz"), cube_in(source))


@pytest.mark.parametrize(
    "shape", [(70, 70, 1), (70, 70, 2), (70, 70, 3), (1, 5000), (2, 3, 40, 40)]
)
def test_any_shape_comes_back(shape):
    source = saved(field(shape, "u2"))
    assert round_trip(source).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("libver", ["earliest", "v110", "latest"])
@pytest.mark.parametrize("index", INDEXES)
def test_every_index_of_chunks_is_read_and_rewritten(index, libver):
    file = {"libver": (libver, "v110") if libver == "v110" else libver, "userblock_size": 512}
    source = saved(file=file, fillvalue=7, **INDEXES[index])
    assert round_trip(source).read_bytes() == source.read_bytes()

    source = saved(file=file, fletcher32=True, **GZIP, **INDEXES[index])
    decoded = round_trip(source, max_error=0.5)
    assert 0 < np.abs(cube_in(decoded) - CUBE).max() <= 0.5
    assert np.array_equal(cube_in(decoded), decode("a.npz"))


def test_an_extensible_array_with_pages():
    with h5py.File("in.h5", "w", libver="latest") as file:
        options = {"chunks": (1, 8), "maxshape": (None, 8), **GZIP}
        cube = file.create_dataset("cube", (140_000, 8), "f4", **options)
        for start in 0, 131_100, 134_200, 139_000:
            cube[start : start + 900] = field((900, 8))
        values = cube[()]
    decoded = round_trip("in.h5", max_error=0.5)
    assert 0 < np.abs(cube_in(decoded) - values).max() <= 0.5


@pytest.mark.parametrize("layout", ["compact", "implicit"])
def test_layouts_without_an_index(layout):
    creation = h5p.create(h5p.DATASET_CREATE)
    if layout == "compact":
        creation.set_layout(h5d.COMPACT)
    else:
        creation.set_chunk((4, 16, 16))
        creation.set_alloc_time(h5d.ALLOC_TIME_EARLY)
    with h5py.File("in.h5", "w", libver="latest") as file:
        space = h5s.create_simple(CUBE.shape)
        h5py.Dataset(h5d.create(file.id, b"cube", h5t.IEEE_F32LE, space, creation))[...] = CUBE
    assert 0 < np.abs(cube_in(round_trip("in.h5", max_error=0.5)) - CUBE).max() <= 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzf", "shuffle": True},
        {"compression": "szip"},
        {"fletcher32": True},
        {"scaleoffset": 2, **GZIP},
    ],
)
def test_filters_stay_and_add_no_loss(options):
    source = saved(chunks=(4, 32, 32), **options)
    decoded = round_trip(source, max_error=0.3)
    assert 0 < np.abs(cube_in(decoded) - cube_in(source)).max() <= 0.3
    assert np.array_equal(cube_in(decoded), decode("a.npz"))
    assert contents(decoded)["cube"] | {"": 0} == contents(source)["cube"] | {"": 0}


@pytest.mark.parametrize("file", [{}, {"libver": "latest", "userblock_size": 1024}])
def test_chunks_that_have_grown_leave_a_file_that_can_be_added_to(file, monkeypatch):
    source = saved(np.round(CUBE), file, chunks=(2, 16, 16), maxshape=(None, 60, 50), **GZIP)
    encode_file(source, "a.npz", EncodeSettings(max_error=1))
    compress = zlib.compress
    monkeypatch.setattr(zlib, "compress", lambda data, level: compress(data, 0))
    decoded = decode_file("a.npz").output
    assert decoded.stat().st_size > source.stat().st_size
    with h5py.File(decoded, "r+") as opened:
        opened["cube"].resize((8, 60, 50))
        opened["cube"][6:], opened["more"] = 5, CUBE
    assert np.array_equal(cube_in(decoded)[:6, :40], decode("a.npz"))
    assert not cube_in(decoded)[:6, 40:].any()


def test_the_room_of_interleaved_chunks_is_used_again(monkeypatch):
    with h5py.File("in.h5", "w") as file:
        cubes = [
            file.create_dataset(n, (24, 40, 50), "f4", chunks=(1, 40, 50), **GZIP) for n in "ab"
        ]
        for index, cube in itertools.product(range(24), cubes):
            cube[index] = field((40, 50), seed=index)
            file.flush()
    encode_file("in.h5", "a.npz", EncodeSettings(max_error=0.01))
    compress = zlib.compress
    monkeypatch.setattr(zlib, "compress", lambda data, level: compress(data, 0))
    decoded = decode_file("a.npz").output
    with h5py.File(decoded) as file:
        assert np.array_equal(file["b"], decode("a.npz", array="b"))
        assert decoded.stat().st_size < 1.15 * sum(file[n].id.get_storage_size() for n in "ab")


def test_unwritten_chunks_stay_unwritten():
    with h5py.File("in.h5", "w") as file:
        cube = file.create_dataset("cube", CUBE.shape, "f4", chunks=(2, 20, 50), fillvalue=61)
        cube[:4] = CUBE[:4]
    decoded = round_trip("in.h5", max_error=2)
    with h5py.File(decoded) as file:
        assert file["cube"].id.get_num_chunks() == 4
    assert np.array_equal(decode("a.npz") == 61, cube_in("in.h5") == 61)


def test_a_huge_empty_dataset_is_not_read():
    with h5py.File(saved(), "r+") as file:
        file.create_dataset("huge", (10**7, 10**7), "f4", chunks=(8, 8))[5, 5] = 1
    assert "huge stayed as stored" in "".join(encode_file("in.h5", "b.npz").notes)
    assert round_trip("in.h5").read_bytes() == Path("in.h5").read_bytes()


def test_the_size_limit_is_checked():
    with pytest.raises(LimitError):
        encode(saved(), max_pixels=1000)


def test_an_unknown_filter_is_carried_or_refused():
    def add(file):
        options = {"chunks": (70, 70), "compression": 32013, "allow_unknown_filter": True}
        file.create_dataset("zfp", (70, 70), "f4", **options).id.write_direct_chunk((0, 0), b"abc")

    with h5py.File(saved(), "r+") as file:
        add(file)
    assert round_trip("in.h5").read_bytes() == Path("in.h5").read_bytes()
    with h5py.File("in.h5", "w") as file:
        add(file)
    with pytest.raises(ImageError, match="filter 32013 is not supported"):
        encode("in.h5")


def test_a_chunk_that_fails_its_checksum_is_refused():
    source = saved(chunks=CUBE.shape, fletcher32=True)
    source.write_bytes(source.read_bytes().replace(CUBE[0, 0].tobytes(), CUBE[0, 1].tobytes()))
    with pytest.raises(ImageError, match="fails its checksum"):
        encode(source)


@pytest.mark.parametrize("metadata", [None, "none"])
def test_other_files_are_neither_read_nor_written(metadata):
    with h5py.File("other.h5", "w") as file:
        file["secret"] = field(seed=9)
    layout = h5py.VirtualLayout(CUBE.shape, "f4")
    layout[:] = h5py.VirtualSource("other.h5", "secret", CUBE.shape)
    with h5py.File(saved(), "r+") as file:
        file["link"] = h5py.ExternalLink("other.h5", "/secret")
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("outside", data=field(seed=9), external="other.raw")
    Path("other.raw").write_bytes(b"changed since")
    assert list(arrays_in("in.h5")) == ["cube"]
    notes = "; ".join(encode_file("in.h5", "b.npz").notes)
    assert "outside, virtual lies in other files" in notes
    assert "links to other files" in notes

    decoded = round_trip("in.h5", {"metadata": metadata}, max_error=1)
    assert Path("other.raw").read_bytes() == b"changed since"
    with h5py.File(decoded) as file:
        assert np.array_equal(file["link"], field(seed=9))
        assert np.array_equal(file["virtual"], field(seed=9))
        assert file["outside"].external[0][0] == "other.raw"


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_safe_leaves_no_trace_of_private_attributes(libver):
    source = rich(libver)
    expected = contents(source)
    del expected["@user"], expected["entry"]["Größe"]["@Serial Number"]
    decoded = round_trip(source, {"metadata": "safe"})
    assert contents(decoded) == expected
    for secret in b"grace", b"SN-8675309":
        assert secret in source.read_bytes()
        assert secret not in decoded.read_bytes()


def test_references_survive_the_removal_of_attributes_but_regions_cannot():
    with h5py.File(rich(), "r+") as file:
        file.create_dataset("links", data=[file["plain"].ref], dtype=h5py.ref_dtype)
    assert contents(round_trip("in.h5", {"metadata": "safe"}))["links"][""] == ["/plain"]
    with h5py.File("in.h5", "r+") as file:
        file.attrs["corner"] = file["plain"].regionref[0, :2]
    with pytest.raises(ImageError, match="because it holds references to regions"):
        encode("in.h5", metadata="safe")


@pytest.mark.parametrize("options", [{}, {"chunks": (4, 16, 16), **GZIP}])
def test_one_frame_and_the_band_axis(options):
    data = saved(**options).read_bytes()
    assert np.array_equal(decode(encode(data, frame=5)), CUBE[5])
    assert np.array_equal(decode(encode(data, frame=17, band_axis=1)), CUBE[:, 17])


def test_names_tell_data_from_the_rest():
    data = ["counts", "scan/Temperature", "platform", "longwave"]
    others = ["Latitude", "cloudMask", "QA_pixel", "labels/cells", "flux_err", "x"]
    with h5py.File("in.h5", "w") as file:
        for name in data + others:
            file[name] = CUBE
        file["kinds"] = CUBE.astype(h5py.enum_dtype({"a": 1}, "u1"))
        file["tiny_mask"] = np.eye(3)
    assert arrays_in("in.h5") == dict.fromkeys(data, True) | dict.fromkeys(
        [*others, "kinds"], False
    )


@pytest.mark.parametrize("options", [{}, {"chunks": (4, 16, 16), **GZIP}, {"scaleoffset": 0}])
def test_an_array_that_is_too_large_for_memory(options, monkeypatch, tmp_path):
    source = saved(field(dtype=">i2"), **options)
    with h5py.File(source, "r+") as file:
        file["cube"].attrs["valid_max"] = 70
    monkeypatch.setattr(scratch, "LARGE_BYTES", 1000)
    with scratch.scratch_in(tmp_path):
        before, after = cube_in(source), cube_in(round_trip(source, max_error=2))
    assert np.abs(after - before).max() == 2
    assert np.array_equal(after[before > 70], before[before > 70])


def test_any_cube_can_be_decoded_to_hdf5():
    Path("a.npz").write_bytes(encode(CUBE))
    with h5py.File(decode_file("a.npz", "out.h5").output) as file:
        assert np.array_equal(file["data"], CUBE)


def test_safe_removes_the_attributes_of_a_dataset_that_has_two_names():
    with h5py.File("in.h5", "w", track_order=True) as file:
        file["z"] = CUBE
        file["z"].attrs["author"] = "Grace"
        file["a"] = file["z"]
    assert b"Grace" not in round_trip("in.h5", {"metadata": "safe"}).read_bytes()


def test_an_array_is_picked_only_from_the_group_that_is_named():
    with h5py.File("in.h5", "w") as file:
        file["day/temp"], file["day/rain"], file["dusk/rain"] = CUBE, CUBE + 1, CUBE + 2
    archive = encode("in.h5")
    for name in "day/temp", "/Day/Temp", "temp":
        assert np.array_equal(decode(archive, array=name), CUBE)
    with pytest.raises(OptionError, match="there is no array 'night/temp'"):
        decode(archive, array="night/temp")
    with pytest.raises(OptionError, match=r"'rain' could mean 2 arrays \(day/rain, dusk/rain\)"):
        decode(archive, array="rain")
