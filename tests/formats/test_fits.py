"""FITS files come back with their headers, tables, tiles and world coordinates."""

import contextlib
import gzip
import io
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable

from pcacompress import (
    ArchiveError,
    ImageError,
    LimitError,
    OptionError,
    PCACompressError,
    ReadSettings,
    archive_info,
    decode,
    decode_file,
    encode,
)
from pcacompress.archive import read_archive
from pcacompress.formats.fits.write import write_fits
from pcacompress.formats.frames import Crop
from pcacompress.formats.metadata.scientific_headers import one_window
from pcacompress.formats.read import read_picture
from pcacompress.picture.packing import unpack_file
from pcacompress.samples.layout import DTYPES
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

pytestmark = pytest.mark.usefixtures("folder")

FIELD = np.random.default_rng(0).normal(1000, 20, (40, 50)).astype(np.float32)
CUBE = noise((4, 6, 7), np.float32)
SKY = {
    "CTYPE1": "RA---TAN",
    "CRVAL1": 10.0,
    "CRPIX1": 3.0,
    "CDELT1": -0.01,
    "CTYPE2": "DEC--TAN",
    "CRVAL2": 20.0,
    "CRPIX2": 2.0,
    "CDELT2": 0.01,
}
SPECTRUM = {"CTYPE3": "FREQ", "CRVAL3": 1e9, "CRPIX3": 1.0, "CDELT3": 1e6, "BUNIT": "erg/s/cm2"}


def file(*units, **options):
    stream = io.BytesIO()
    fits.HDUList(list(units)).writeto(stream, **options)
    return stream.getvalue()


def opened(data, **options):
    units = fits.open(io.BytesIO(data), checksum=True, **options)
    units.verify("exception")
    return units


def values(unit):
    return unit.data.astype(unit.data.dtype.newbyteorder("="))


def table(name, column):
    return fits.BinTableHDU(np.rec.fromarrays([column], names="value"), name=name)


def with_cards(unit, cards):
    unit.header.update(cards)
    return unit


def written(archive, name="back.fits", **options):
    """The bytes of the file that the archive decodes to."""
    Path("a.npz").write_bytes(archive)
    Path(name).unlink(missing_ok=True)
    return decode_file("a.npz", name, **options).output.read_bytes()


def rebuilt(data):
    """Restore the file from its skeleton, even where an archive would store it whole."""
    return restored(*taken_apart(data))


def header_of(archive):
    return read_archive(io.BytesIO(archive), None).header


def exposure(**options):
    primary = with_cards(fits.PrimaryHDU(), {"TELESCOP": "the telescope", "DATAMD5": "0" * 32})
    science = fits.ImageHDU(FIELD, fits.Header(SKY), name="SCI")
    errors, flags = fits.ImageHDU(FIELD / 50, name="ERR"), FIELD.astype(np.int16)
    others = errors, table("LOG", np.arange(5)), fits.ImageHDU(flags, name="DQ")
    return file(primary, science, *others, **options)


def distorted():
    wcs = WCS(fits.Header(SKY))
    grids = np.random.default_rng(1).normal(size=(2, 8, 8)).astype(np.float32)
    wcs.cpdis1, wcs.cpdis2 = (DistortionLookupTable(g, (1, 1), (1, 1), (7, 6)) for g in grids)
    units = wcs.to_fits()
    units[0].data = FIELD
    return file(*units)


def positions(data, pixels):
    units = opened(data)
    return WCS(units[0].header, units, fix=False).all_pix2world(pixels, 0)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != np.float16])
@pytest.mark.parametrize("shape", [(6, 7), (1, 1, 6, 7), (6, 7, 3)])
def test_every_type_and_degenerate_axes(dtype, shape):
    pixels = noise(shape, dtype)
    data = file(fits.PrimaryHDU(pixels), checksum=True)
    assert_same(decode(encode(data)), pixels)
    assert rebuilt(data) == data
    new = opened(as_bytes(write_fits(read_picture(data))))[0]
    assert_same(values(new), pixels)
    assert "CHECKSUM" not in new.header


@pytest.mark.parametrize(
    ("dtype", "cards"),
    [
        (np.int16, {"BSCALE": 1e-4, "BZERO": 5000.0}),  # float32 merges neighbouring integers
        (np.int32, {"BSCALE": -0.5, "BZERO": 7.0, "BLANK": 3}),
        (np.uint8, {"BLANK": 3}),
        (np.float32, {"BSCALE": 2.5, "BZERO": 1.0}),
    ],
)
def test_scaled_samples_are_kept_as_stored_and_decode_to_physical_values(dtype, cards):
    data = file(with_cards(fits.PrimaryHDU(np.arange(60, dtype=dtype).reshape(3, 4, 5)), cards))
    expected, archive = values(opened(data)[0]), encode(data)
    assert written(archive) == data
    assert_same(decode(archive), expected)
    assert_same(decode(encode(data, frame=2)), expected[2])
    assert_same(values(opened(written(archive, frame=0))[0]), expected[0])


@pytest.mark.parametrize("zero", [0, 32768])
def test_a_blank_of_zero_is_missing_data_and_stays_under_a_bound(zero):
    stored = (FIELD - 1000).astype(np.int16)
    data = file(with_cards(fits.PrimaryHDU(stored), {"BZERO": zero, "BLANK": 0}))
    archive = encode(data, max_error=3)
    assert np.array_equal(np.isnan(decode(archive)), stored == 0)
    back = opened(written(archive), do_not_scale_image_data=True)[0].data
    assert np.array_equal(back == 0, stored == 0)
    assert 0 < np.abs(back - stored).max() <= 3


def test_a_bound_is_in_physical_units():
    data = file(with_cards(fits.PrimaryHDU(FIELD.astype(np.int16)), {"BSCALE": 0.01}))
    back = opened(written(encode(data, max_error=0.05)))[0]
    assert back.header["BITPIX"] == 16
    assert 0.02 < np.abs(back.data - opened(data)[0].data).max() <= 0.05


def test_an_unusable_scale_is_named():
    data = file(with_cards(fits.PrimaryHDU(CUBE), {"BSCALE": 0}))
    assert "BSCALE" in read_picture(data).notes[0]
    assert rebuilt(data) == data


def test_every_image_is_there_under_its_name():
    data = exposure(checksum=True)
    archive = encode(data)
    assert written(archive) == data
    assert_same(decode(archive), FIELD)
    assert_same(decode(archive, array="err"), FIELD / 50)
    for part in written(archive, array="ERR"), written(encode(data, array="ERR")):
        assert opened(part)[0].header["TELESCOP"] == "the telescope"
        assert_same(values(opened(part)["ERR"]), FIELD / 50)
    assert "the HDU LOG" in read_picture(data, ReadSettings(array="SCI")).notes[0]


def test_a_bound_leaves_errors_and_flags_alone_and_is_recorded():
    data = exposure(checksum=True)
    source, back = opened(data), opened(written(encode(data, max_error=2)))
    assert 0 < np.abs(back["SCI"].data - FIELD).max() <= 2
    assert "every sample within 2" in str(back["SCI"].header["HISTORY"])
    assert not {"CHECKSUM", "DATASUM", "DATAMD5"} & {*back["SCI"].header}
    assert not {"CHECKSUM", "DATAMD5"} & {*back[0].header}
    for name in "ERR", "LOG", "DQ":
        assert back[name].data.tobytes() == source[name].data.tobytes()
        assert back[name].header == source[name].header


@pytest.mark.parametrize("count", range(27, 32))
def test_the_history_may_need_another_record(count):
    image = with_cards(fits.PrimaryHDU(FIELD), {f"KEY{n}": n for n in range(count)})
    back = opened(written(encode(file(image, table("LOG", np.arange(5))), max_error=2)))
    assert back[0].header[f"KEY{count - 1}"] == count - 1
    assert back["LOG"].data["value"].tolist() == [0, 1, 2, 3, 4]


def test_a_new_lossy_file_has_a_history_and_no_false_limit():
    assert "within 2" in str(opened(written(encode(FIELD, max_error=2)))[0].header["HISTORY"])
    picture = read_picture(
        file(with_cards(fits.PrimaryHDU(FIELD), {"DATAMIN": 0, "DATAMAX": 1000}))
    )
    header = opened(as_bytes(write_fits(replace(picture, loss="row PCA"))))[0].header
    assert ("DATAMIN" in header, "DATAMAX" in header) == (True, False)


def test_names_and_roles():
    counts = FIELD.astype(np.uint16)
    images = [
        ("SCI", 1, counts, "SCI,1", True),
        ("SCI", 2, counts, "SCI,2", True),
        ("CCD_3", 1, counts, "CCD_3", True),
        ("", 1, counts, "HDU4", False),
        ("MODEL", 1, FIELD, "MODEL,HDU5", True),
        ("MODEL", 1, FIELD, "MODEL,HDU6", True),
        ("VAR_POISSON", 1, FIELD, "VAR_POISSON", False),
        ("WHT", 1, FIELD, "WHT", False),
        ("OTHER", 1, counts, "OTHER", False),
    ]
    units = [fits.ImageHDU(array, name=name, ver=version) for name, version, array, *_ in images]
    archive = encode(file(fits.PrimaryHDU(np.arange(5)), *units), max_error={"SCI,2": 2})
    arrays = header_of(archive).metadata.carried.arrays
    assert [(array.name, array.is_data) for array in arrays] == [row[3:] for row in images]
    assert_same(decode(archive, array="SCI,1"), counts)
    assert not np.array_equal(decode(archive, array="SCI,2"), counts)
    with pytest.raises(PCACompressError, match="--array"):
        decode(archive)


def test_one_bound_cannot_serve_different_units():
    units = [with_cards(fits.ImageHDU(FIELD), {"BUNIT": unit}) for unit in ("Jy", "K")]
    with pytest.raises(OptionError, match="HDU1 in Jy, HDU2 in K"):
        encode(file(fits.PrimaryHDU(), *units), max_error=1)


@pytest.mark.parametrize(
    ("decoding", "encoding"),
    [({}, {}), ({}, {"metadata": "none"}), ({"array": "PRIMARY"}, {}), ({}, {"array": "PRIMARY"})],
)
def test_distortions_give_the_same_positions(decoding, encoding):
    data, pixels = distorted(), [[3, 4], [30, 20]]
    back = written(encode(data, max_error=2, **encoding), **decoding)
    assert np.array_equal(positions(back, pixels), positions(data, pixels))


def window(data, crop):
    picture = read_picture(data)
    return as_bytes(write_fits(replace(picture, metadata=one_window(picture.metadata, crop))))


def test_a_window_moves_the_coordinates_and_their_distortions():
    data, pixels = distorted(), np.array([[0, 0], [13, 17]])
    expected = positions(data, pixels + np.array([11, 5]))
    assert positions(window(data, Crop(11, 5, 20, 20)), pixels) == pytest.approx(expected, abs=1e-9)


def test_a_window_moves_other_systems_and_drops_what_it_cannot_move():
    cards = {"CRPIX1A": 9.5, "CTYPE2A": "LINEAR", "LTV1": -2.0, "LTM2_2": 1.0, "CNPIX1": 100}
    cards |= {"DATASEC": "[1:50,1:40]", "CPDIS1": "TPD", "DP1": "NAXES: 2"}
    data = file(with_cards(fits.PrimaryHDU(FIELD), cards))
    header = opened(window(data, Crop(11, 5, 20, 20)))[0].header
    moved = {"CRPIX1A": -1.5, "CRPIX2A": -5, "LTV1": -13, "LTV2": -5, "CNPIX1": 111}
    assert dict(header[5:]) == moved | {"CTYPE2A": "LINEAR", "LTM2_2": 1}


def test_a_window_of_an_array_with_its_bands_last():
    cards = {"ARRAXES": "YXQ", "CRPIX1": 1.0, "CRPIX2": 1.0, "CRPIX3": 1.0}
    data = file(with_cards(fits.PrimaryHDU(CUBE), cards))
    header = opened(window(data, Crop(2, 1, 2, 2)))[0].header
    assert [header[f"CRPIX{number}"] for number in (1, 2, 3)] == [1, -1, 0]


def test_one_band_is_at_its_own_frequency():
    data = file(fits.PrimaryHDU(CUBE, fits.Header(SKY | SPECTRUM)))
    for back in written(encode(data, frame=3)), written(encode(data), frame=3):
        assert_same(values(opened(back)[0]), CUBE[3])
        with pytest.warns(Warning, match="more axes"):
            assert positions(back, [[1, 2, 0]]) == pytest.approx(positions(data, [[1, 2, 3]]))


def test_malformed_cards_trailing_bytes_and_missing_padding_come_back():
    cards = {f"ODD{number}": number for number in range(4)}
    data = file(with_cards(fits.PrimaryHDU(FIELD), cards))
    odd = b"lower   = 'unclosed", b"CAF\xc9    = 1 2 3 \xb0\t\0", b"NOEQUALS 5", b"CONTINUE  'x'"
    for number, card in enumerate(odd):
        start = data.index(b"ODD%d" % number)
        data = data[:start] + card.ljust(80) + data[start + 80 :]
    data = data[:2870] + bytes(10) + data[2880:]
    for source in data, data + b"some trailing bytes", data[: 2880 + FIELD.nbytes]:
        assert rebuilt(source) == source
        assert all(card in written(encode(source, max_error=2)) for card in odd)


def test_hdus_that_are_not_images_come_back():
    groups = fits.GroupData(CUBE.astype(">f4"), parnames=["UU"], pardata=[np.arange(4)], bitpix=-32)
    ragged = fits.Column("ragged", "PJ()", array=np.array([[1], [2, 3]], object))
    text = fits.TableHDU.from_columns([fits.Column("text", "A3", array=["abc"])])
    units = [fits.GroupsHDU(groups), fits.BinTableHDU.from_columns([ragged]), text]
    fits.HDUList([*units, fits.ImageHDU(np.arange(9)), fits.ImageHDU(FIELD)]).writeto("uv.fits")
    data = Path("uv.fits").read_bytes()
    assert list(taken_apart(data)[2]) == ["HDU4"]
    assert rebuilt(data) == data


def test_a_gzipped_file_comes_back_and_its_size_is_checked(run):
    data = exposure()
    Path("frame.fits.gz").write_bytes(gzip.compress(data))
    run("encode", "frame.fits.gz", "-o", "frame.npz")
    run("decode", "frame.npz")
    assert gzip.decompress(Path("frame.decoded.fits.gz").read_bytes()) == data
    with pytest.raises(ImageError, match="cut short"):
        encode(gzip.compress(data)[:-2000])
    with pytest.raises(LimitError):
        encode(gzip.compress(data + bytes(9 << 20), 1), max_pixels=10_000)


def tiled(pixels, **options):
    image = fits.CompImageHDU(pixels, fits.Header(SKY), name="SCI", **options)
    return file(fits.PrimaryHDU(), image, table("LOG", np.arange(3)), checksum=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, np.int32, np.uint32])
@pytest.mark.parametrize("tile", [None, (2, 4, 3)])
def test_rice_tiles_come_back_byte_for_byte(dtype, tile):
    pixels = noise((3, 9, 40), dtype) // 4
    data = tiled(pixels, tile_shape=tile)
    assert rebuilt(data) == data
    assert_same(decode(encode(data)), pixels)
    assert_same(values(opened(written(encode(data, frame=2)))["SCI"]), pixels[2])


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (np.int16, {"compression_type": "GZIP_1"}),
        (np.int64, {"compression_type": "GZIP_2"}),
        (np.int16, {"compression_type": "PLIO_1"}),
        (np.int16, {"compression_type": "NOCOMPRESS"}),
        (np.int16, {"compression_type": "HCOMPRESS_1", "hcomp_scale": 4}),
        (np.float32, {"quantize_method": 1, "dither_seed": 5}),
        (np.float64, {"compression_type": "GZIP_2", "quantize_level": 0}),
    ],
)
def test_other_tiles_come_back_as_tiles_with_the_same_values(dtype, options):
    pixels = FIELD.astype(dtype)
    if pixels.dtype.kind == "f":
        pixels[3, 4] = np.nan
    data = tiled(pixels, **options)
    source = opened(data)["SCI"]
    for back, bound in (rebuilt(data), 0), (written(encode(data, max_error=8)), 8):
        units = opened(back)
        assert isinstance(units["SCI"], fits.CompImageHDU)
        assert units["SCI"].tile_shape == source.tile_shape
        np.testing.assert_allclose(units["SCI"].data, source.data, rtol=0, atol=bound)
        assert ("HISTORY" in units["SCI"].header) == bool(bound)
        assert units["LOG"].data["value"].tolist() == [0, 1, 2]


def test_an_exact_archive_of_quantised_tiles_holds_the_file():
    data = tiled(FIELD)
    assert written(encode(data)) == data


def test_only_reading_tiles_needs_astropy(monkeypatch):
    data, plain = tiled(FIELD.astype(np.int16)), exposure()
    parts = taken_apart(data)
    for name in "astropy", "astropy.io":
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImageError, match=r'pip install "\.\[fits\]"'):
        encode(data)
    assert restored(*parts) == data
    assert written(encode(plain)) == plain


def private():
    cards = SKY | {"OBJECT": "M13", "OBSERVAT": "Palomar", "FLATFILE": "/data/flat.fits"}
    cards |= {"OBSERVER": "secret " * 30 + "end", "SITELAT": 12.34567, "HIERARCH Pi Name": "secret"}
    log = with_cards(table("LOG", np.arange(3)), {"AUTHOR": "secret"})
    return file(fits.PrimaryHDU(FIELD, fits.Header(cards)), log, checksum=True)


def test_headers_are_whole_by_default_and_info_names_private_keys(run):
    data = private()
    assert written(encode(data)) == data
    assert "AUTHOR, OBSERVER, PI NAME, SITELAT" in run("info", "a.npz")


@pytest.mark.parametrize("policy", ["safe", "none"])
def test_a_policy_removes_keys_from_every_hdu(policy):
    archive = encode(private(), metadata=policy)
    metadata = header_of(archive).metadata
    for held in str(metadata.science).encode(), unpack_file(metadata.carried.files["{name}"], None):
        assert b"secret" not in held
        assert b"12.34567" not in held
    back = opened(written(archive))
    assert {name: back[0].header[name] for name in SKY} == SKY
    for name in "OBJECT", "OBSERVAT", "FLATFILE":
        assert (name in back[0].header) == (policy == "safe")
    assert_same(values(back[0]), FIELD)
    assert back["LOG"].data["value"].tolist() == [0, 1, 2]


def test_other_formats_say_what_they_lack(run):
    written(encode(exposure()))
    said = run("decode", "a.npz", "-o", "a.tif")
    assert all(part in said for part in ("FITS header", "the HDU LOG", "ERR, DQ"))


@pytest.mark.parametrize("make", [fits.PrimaryHDU, tiled])
@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_a_large_image_is_not_held_in_memory(make, dtype, folder, monkeypatch):
    pixels = noise((5, 20, 30), dtype) // 4
    data = make(pixels) if make is tiled else file(make(pixels))
    Path("large.fits").write_bytes(data)
    monkeypatch.setattr(scratch, "LARGE_BYTES", 1000)
    with scratch.scratch_in(folder):
        assert is_read_into_files("large.fits")
        row, skeleton, pictures = taken_apart("large.fits")
        assert restored(row, skeleton, pictures) == data
    assert_same(next(iter(pictures.values())).values(), pixels)


def test_truncated_impossible_and_huge_files_are_refused():
    data = file(fits.PrimaryHDU(noise((9, 40, 40))), table("LOG", np.arange(3)))
    for length in 100, 5000, len(data) - 5500, len(data) - 2870:
        with pytest.raises(ImageError, match="cut short"):
            encode(data[:length])
    with pytest.raises(ImageError, match="run past its end"):
        encode(data.replace(b"          40", b"999999999999"))
    with pytest.raises(ImageError, match="NAXIS1 is '-40'"):
        encode(data.replace(b" 40", b"-40", 1))
    with pytest.raises(LimitError):
        encode(data, max_pixels=2000)
    with pytest.raises(ImageError, match="no array"):
        encode(file(fits.PrimaryHDU(np.arange(5))))


@pytest.mark.parametrize("other", [FIELD[1:], FIELD.astype(np.int32)])
def test_an_array_must_match_its_header(other):
    row, skeleton, _ = taken_apart(file(fits.PrimaryHDU(FIELD)))
    assert skeleton.instructions == {"images": [["PRIMARY", 2880]]}  # archives hold it in this form
    with pytest.raises(ArchiveError, match="does not match"):
        restored(row, skeleton, {"PRIMARY": read_picture(other)})


@pytest.mark.parametrize(
    "data", [exposure(), tiled(FIELD.astype(np.int16))], ids=["plain", "tiled"]
)
def test_damage_is_refused_or_harmless(data):
    random, read = Random(1), 0
    sizes = sizes_after_damage(data, random, 300)
    assert 0 < len(sizes) < 300
    assert max(sizes) < 2 * len(data)
    for _ in range(100):
        with contextlib.suppress(PCACompressError):
            read_picture(damaged_bytes(data, random, 7000), ReadSettings(max_pixels=10**5))
            read += 1
    assert 0 < read < 100


def test_a_private_key_is_found_inside_a_namespace():
    hidden = ["ESO OBS OBSERVER", "ESO TEL GEOLON", "CAM.SERIAL_NUMBER", "ESO OBS PI-COI NAME"]
    cards = {f"HIERARCH {key}": "secret" for key in hidden}
    cards |= {"HIERARCH ESO OBSERVER MODE": "visitor", "HIERARCH ESO DET DIFFUSER": "opal"}
    data = file(fits.PrimaryHDU(FIELD, fits.Header(cards)))
    assert written(encode(data)) == data
    assert archive_info("a.npz").private_keys == tuple(sorted(hidden))
    back = written(encode(data, metadata="safe"))
    assert b"secret" not in back
    assert b"visitor" in back
    assert b"opal" in back
