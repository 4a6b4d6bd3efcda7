"""ENVI files come back with their headers, and a part of one keeps its place on the map."""

import contextlib
import io
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
import rasterio

from pcacompress import (
    ArchiveError,
    ImageError,
    LimitError,
    PCACompressError,
    ReadSettings,
    decode,
    decode_file,
    encode,
)
from pcacompress.archive import read_archive
from pcacompress.formats import array_io
from pcacompress.formats.envi.storage import DATA_TYPES
from pcacompress.formats.frames import Crop
from pcacompress.formats.metadata.scientific_headers import one_window
from pcacompress.formats.read import read_picture
from pcacompress.formats.write import new_files
from pcacompress.picture.packing import unpack_file
from pcacompress.settings.formats import FORMATS
from pcacompress.system import scratch
from pcacompress.system.files import as_bytes
from tests.formats.skeletons import (
    damaged_bytes,
    is_read_into_files,
    restored,
    sizes_after_damage,
    taken_apart,
)
from tests.pictures import assert_same, noise

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]

CUBE = np.random.default_rng(0).normal(1000, 20, (3, 30, 40)).astype(np.int16)
ORDERS = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
BANDS = """description = {
Café field; plot a = 3}
band names = {blue, green,
  near infrared}
wavelength units = Nanometers
wavelength = {450.5, 550, 850}
default bands = {3, 2, 1}
data ignore value = -9999
"""
UTM = "map info = {UTM, 1, 1, 400000, 5000000, 10, 10, 31, North, WGS-84}\n"
PLACES = [
    UTM,
    "map info = {UTM, 1.5, 2.5, 400000, 5000000, 10, 20, 5, South, WGS-84, units=Meters}\n",
    "map info = {UTM, 1, 1, 400000, 5000000, 7, 7, 11, North, WGS-84, rotation=-31.5}\n",
    "map info = {UTM, 1, 1, 400000, 5000000, 7, 7, 11, North, WGS-84, rotation=180}\n",
    "map info = {Geographic Lat/Lon, 1, 1, -120.5, 38, 1e-3, 1e-3, WGS-84, units=Degrees}\n",
    "map info = {Lambert Azimuthal Equal Area, 1, 1, 4321000, 3210000, 30, 30}\n"
    f"coordinate system string = {{{rasterio.CRS.from_epsg(3035).to_wkt(version='WKT1_ESRI')}}}\n",
]


def save(cube=CUBE, more="", interleave="bil", big_endian=False, before=b"", after=b""):
    """Write cube.img and cube.hdr, and return the header's text."""
    order = ">" if big_endian else "<"
    stored = cube.transpose(ORDERS[interleave]).astype(cube.dtype.newbyteorder(order))
    Path("cube.img").write_bytes(before + stored.tobytes() + after)
    (number,) = (number for number, name in DATA_TYPES.items() if name == cube.dtype.name)
    header = "ENVI\nsamples = {2}\nlines = {1}\nbands = {0}\n".format(*cube.shape)
    header += f"header offset = {len(before)}\ndata type = {number}\ninterleave = {interleave}\n"
    header += f"byte order = {int(big_endian)}\n{more}"
    Path("cube.hdr").write_bytes(header.encode())
    return header


def written(archive, **options):
    """The bytes of back.img and back.hdr."""
    paths = Path("back.img"), Path("back.hdr")
    for path in paths:
        path.unlink(missing_ok=True)
    Path("a.npz").write_bytes(archive)
    decode_file("a.npz", "back.img", **options)
    return tuple(path.read_bytes() for path in paths)


def source():
    return Path("cube.img").read_bytes(), Path("cube.hdr").read_bytes()


def by_gdal(name):
    with rasterio.open(name) as dataset:
        return dataset.read()


def save_new(picture, name):
    row = FORMATS["TIFF" if name.endswith(".tif") else "ENVI"]
    for pattern, contents in new_files(row, picture).items():
        Path(pattern.format(name=name, stem=Path(name).stem)).write_bytes(as_bytes(contents))


@pytest.mark.parametrize("dtype", DATA_TYPES.values())
@pytest.mark.parametrize(
    ("interleave", "big_endian"), [("bsq", True), ("bil", False), ("bip", True)]
)
def test_every_type_and_layout(dtype, interleave, big_endian):
    cube = (CUBE * (1 - 2j) if "complex" in dtype else CUBE).astype(dtype)[:, :9, :11]
    save(cube, "", interleave, big_endian, b"an old header", b"the end")
    assert_same(by_gdal("cube.img"), cube)
    archive = encode("cube.img")
    assert_same(decode(archive), cube)
    assert written(archive) == source()
    assert restored(*taken_apart("cube.img")) == source()[0]
    for one_band in written(archive, frame=1), written(encode("cube.img", frame=1)):
        assert one_band[0] == cube[1].astype(cube.dtype.newbyteorder("<")).tobytes()
    assert_same(by_gdal("back.img"), cube[1:2])


@pytest.mark.parametrize("interleave", ORDERS)
@pytest.mark.parametrize(("most", "least"), [(100, 1000), (1000, 1000), (1000, 10)])
def test_one_band_is_read_in_pieces(interleave, most, least, monkeypatch):
    monkeypatch.setattr(array_io, "_MOST_BYTES", most)
    monkeypatch.setattr(array_io, "_LEAST_SEEK", least)
    save(interleave=interleave, before=b"abc")
    assert_same(read_picture("cube.img", ReadSettings(frame=2)).values(), CUBE[2])


@pytest.mark.parametrize("shape", [(1, 5, 6), (2, 5, 6), (4, 1, 6), (5, 6, 1)])
def test_few_bands_and_thin_cubes(shape):
    cube = noise(shape, np.uint8)
    save(cube)
    assert_same(decode(encode("cube.img")), cube[0] if len(cube) == 1 else cube)
    assert restored(*taken_apart("cube.img")) == source()[0]


def test_either_name_through_the_commands(run):
    save(more=BANDS + UTM)
    for name in "cube.hdr", "cube.img":
        assert "lossless" in run("encode", name, "-o", f"{name}.npz")
        run("decode", f"{name}.npz", "-o", f"from_{name[-3:]}.img")
        assert Path(f"from_{name[-3:]}.img").read_bytes() == source()[0]
        assert Path(f"from_{name[-3:]}.hdr").read_bytes() == source()[1]


def test_a_bound_keeps_no_data_and_the_header():
    cube = CUBE.copy()
    cube[1, 4, 5], cube[2, 0, 0] = -9999, -9998
    save(cube, BANDS, "bip")
    assert written(encode("cube.img", max_error=3))[1] == source()[1]
    back = by_gdal("back.img")
    assert np.array_equal(back == -9999, cube == -9999)
    assert 0 < np.abs(back - cube).max() <= 3


def test_classes_stay_exact_under_a_bound():
    save(CUBE[:1], "file type = ENVI Classification\n")
    assert_same(decode(encode("cube.img", max_error=3)), CUBE[0])


def test_one_band_keeps_its_place_its_wavelength_and_its_name():
    save(more=BANDS + UTM + "fwhm = {1, 2}\n")
    assert "'fwhm'" in read_picture("cube.img").notes[0]
    for archive, frame in (encode("cube.img"), 2), (encode("cube.img", frame=2), None):
        header = written(archive, frame=frame)[1].decode()
        assert "fwhm" not in header
        assert "default bands" not in header
        with rasterio.open("back.img") as back, rasterio.open("cube.img") as cube:
            assert (back.crs, back.transform, back.nodata) == (cube.crs, cube.transform, -9999)
            assert back.descriptions == ("near infrared (850 Nanometers)",)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("latin-1"),
        lambda text: text.replace("\n", " \t\n\n  "),
        lambda text: text.replace("s = ", "s\t=\t").replace("r = ", "r=").rstrip(),
        lambda text: text.replace("data type", "Data  TYPE").replace("bil", "BIL"),
        lambda text: text.replace("byte order", "byte_order").replace("ENVI", "envi"),
        lambda text: text.replace("lines = 30", "; lines = 31 {\nlines = 30 ; checked\nlines=30"),
        lambda text: text.replace("wavelength = {", "wavelength =\n{\n; from the lab\n"),
        lambda text: text.replace("= 40", "= 40.0").replace("850}", "850,\n}"),
    ],
)
def test_an_edited_header_gives_the_same_result(edit):
    def read():
        picture = read_picture("cube.hdr", ReadSettings(frame=2))
        fields = {key: value.split() for key, value in picture.metadata.science["envi"].items()}
        return picture.values().tolist(), picture.metadata.nodata, fields, picture.notes

    edited, clean = edit(save(more=BANDS + UTM)), read()
    Path("cube.hdr").write_bytes(edited if isinstance(edited, bytes) else edited.encode())
    assert read() == clean
    assert written(encode("cube.img")) == source()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lines = 30", "lines = 30\nLines = 15", "'lines' as '30', and on line 4 as '15'"),
        ("lines = 30", "lines = 31", "7,200 bytes, but its ENVI header needs 7,440"),
        ("lines = 30", "lines = 99999999999999", "cut short, or the header is wrong"),
        ("lines = 30", "lines = 1,024", "'lines' is '1,024'"),
        ("bands = 3", "bands = 0", "'bands' is '0'"),
        ("interleave = bil\n", "", "no 'interleave' line.*bsq, bil, bip"),
        ("byte order = 0\n", "", "no 'byte order' line"),
        ("data type = 2", "data type = 7", "'data type' is '7'"),
        ("header offset = 0", "header offset = -4", "'header offset' is '-4'"),
        ("-9999", "-9999,5", "'data ignore value' is '-9999,5'"),
        ("850}", "850", "'wavelength' on line 14 is never closed"),
        ("ENVI\n", "ENVI\nfile compression = 1\n", "gunzip"),
        ("ENVI\n", "ENVI\nmajor frame offsets = {4, 0}\n", "major frame offsets"),
    ],
)
def test_a_doubtful_header_is_refused_with_its_cause(old, new, message):
    Path("cube.hdr").write_bytes(save(more=BANDS).replace(old, new, 1).encode())
    with pytest.raises(ImageError, match=message):
        encode("cube.img")


def test_two_headers_must_agree():
    Path("cube.img.hdr").write_text(save().replace("bil", "bsq"))
    with pytest.raises(ImageError, match="two ENVI headers"):
        encode("cube.img")


def test_extra_bytes_are_noted_and_the_size_limit_is_checked():
    save(after=b"12345")
    assert "5 bytes longer" in read_picture("cube.img").notes[0]
    with pytest.raises(LimitError):
        encode("cube.img", max_pixels=2000)
    assert_same(decode(encode("cube.img", max_pixels=2000, frame=1)), CUBE[1])


@pytest.mark.parametrize("policy", ["safe", "none"])
def test_a_policy_removes_keys(policy):
    private = "Author = {the secret,\n secret author}\n; operator = secret\n"
    clean = save(more=BANDS + UTM).encode()
    save(more=BANDS + private + UTM)
    archive = encode("cube.img", metadata=policy)
    metadata = read_archive(io.BytesIO(archive), None).header.metadata
    assert "secret" not in str(metadata.science)
    assert not any(b"secret" in unpack_file(f, None) for f in metadata.carried.files.values())
    data, header = written(archive)
    assert data == source()[0]
    assert (header == clean) == (b"description" in header) == (policy == "safe")
    assert all(key in header for key in (b"map info", b"wavelength", b"data ignore value"))
    assert_same(by_gdal("back.img"), CUBE)


@pytest.mark.parametrize(
    ("array", "bands"),
    [
        (CUBE[0], CUBE[:1]),
        (CUBE.transpose(1, 2, 0).astype(np.uint8), CUBE.astype(np.uint8)),
        (np.stack([CUBE, -CUBE]), np.concatenate([CUBE, -CUBE])),
        (CUBE[0] * 1j, CUBE[:1] * 1j),
    ],
)
def test_any_array_can_be_written(array, bands):
    written(encode(array, lossless=True))
    assert_same(by_gdal("back.img"), bands)


def test_a_new_lossy_file_says_so():
    assert b"every sample within 2" in written(encode(CUBE, max_error=2))[1]


@pytest.mark.parametrize("place", PLACES)
def test_a_geotiff_has_the_place_and_the_bands_that_gdal_finds(place):
    save(more=BANDS + place)
    Path("a.npz").write_bytes(encode("cube.img"))
    assert decode_file("a.npz", "back.tif").notes == ()
    with rasterio.open("back.tif") as back, rasterio.open("cube.img") as cube:
        assert_same(back.read(), CUBE)
        assert back.transform.almost_equals(cube.transform, 1e-8)
        assert back.crs.to_dict() == cube.crs.to_dict() != {}
        assert back.descriptions == ("blue", "green", "near infrared")
        assert back.tags(1) == {"wavelength": "450.5", "wavelength_units": "Nanometers"}
        assert back.nodata == -9999


def window(more):
    save(more=more)
    picture = read_picture("cube.img")
    metadata = one_window(picture.metadata, Crop(11, 5, 20, 20))
    save_new(replace(picture, metadata=metadata), "back.img")
    return metadata.science["envi"]


@pytest.mark.parametrize("place", PLACES)
def test_a_window_stays_in_its_place(place):
    fields = window(place + "x start = 101\n")
    assert (fields["x start"], fields["y start"]) == ("112", "6")
    with rasterio.open("back.img") as back, rasterio.open("cube.img") as cube:
        assert back.xy(2, 3) == pytest.approx(cube.xy(7, 14), abs=1e-7)


def test_a_window_moves_control_points_and_drops_what_it_cannot_read():
    points = "geo points = {1, 1, 50, 10, 31, 21, 51, 11}\n"
    fields = window(points + "rpc info = {100, 200, 50}\nmap info = {UTM, here}\n")
    assert "map info" not in fields
    assert fields["rpc info"] == "{95.0, 189.0, 50.0}"
    assert fields["geo points"] == "{-10.0, -4.0, 50.0, 10.0, 20.0, 16.0, 51.0, 11.0}"


@pytest.mark.parametrize("interleave", ORDERS)
def test_a_large_cube_is_not_held_in_memory(interleave, folder, monkeypatch):
    save(interleave=interleave, big_endian=True, before=b"odd")
    monkeypatch.setattr(scratch, "LARGE_BYTES", 1000)
    with scratch.scratch_in(folder):
        assert is_read_into_files("cube.img")
        assert restored(*taken_apart("cube.img")) == source()[0]
        assert_same(read_picture("cube.img").values(), CUBE)


def test_an_array_must_match_the_restore_instructions():
    save()
    row, skeleton, _ = taken_apart("cube.img")
    plan = {"shape": [3, 30, 40], "data_type": 2, "interleave": "bil", "byte_order": 0}
    assert skeleton.instructions == plan  # archives hold it, so its form never changes
    with pytest.raises(ArchiveError, match="does not match"):
        restored(row, skeleton, {"data": read_picture(CUBE.astype(np.uint16))})


def test_damage_is_refused_or_harmless():
    header, random, read = save(more=BANDS + UTM, before=b"abc").encode(), Random(1), 0
    sizes = sizes_after_damage("cube.img", random, 300)
    assert 0 < len(sizes) < 300
    assert max(sizes) < 2 * CUBE.nbytes
    for _ in range(200):
        Path("cube.hdr").write_bytes(damaged_bytes(header, random))
        with contextlib.suppress(PCACompressError):
            save_new(read_picture("cube.img", ReadSettings(frame=1)), "back.img")
            read += 1
    assert 0 < read < 200
