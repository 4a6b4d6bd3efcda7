"""What is kept with no option, and what `lossless` promises."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray as xr
from imagecodecs import png_encode
from PIL import Image

from pcacompress import (
    EncodeSettings,
    ReadSettings,
    archive_info,
    decode,
    decode_file,
    encode,
    encode_file,
    psnr,
)
from tests.formats.phones import lossy
from tests.measurements import cube, frame
from tests.pictures import assert_same, noise, photo, sample, saved

CONTAINER = 450


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def tiff(array, **options):
    tifffile.imwrite(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


GREY = photo(96, 128)[..., 1]
MEASUREMENTS = {
    "deep": (frame(), np.asarray),
    "deep PNG": (frame(), lambda array: bytes(png_encode(array))),
    "floats": (frame(dtype=np.float32), np.asarray),
    "a table": (noise((500, 6), np.float64) * 10.0 ** np.arange(6), npy),
    "a cube of bytes": ((cube() // 32).astype(np.uint8), np.asarray),
    "bytes in .npy": (photo(96, 128), npy),
    "two channels in .npy": (photo(96, 128)[..., :2] // 128 * GREY[..., None], npy),
    "no-data": (GREY, lambda array: tiff(array, extratags=[(42113, "s", 0, "255", True)])),
    "on a map": (GREY, lambda array: tiff(array, extratags=[(33550, "d", 3, (9, 9, 0), True)])),
    "named axes": (GREY, lambda array: xr.DataArray(array, dims=("y", "x"))),
    "masked": (GREY, lambda array: np.ma.masked_less(array, 60)),
    "complex": (frame() * np.complex64(1 + 2j), npy),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_a_measurement_is_exact(name):
    array, wrap = MEASUREMENTS[name]
    archive = encode(wrap(array))
    assert_same(np.asarray(decode(archive)), array)
    assert archive_info(archive).guarantee.lossless
    assert not archive_info(archive).has_alpha


@pytest.mark.parametrize("wrap", [np.asarray, Image.fromarray, tiff, lambda one: saved(one, "PNG")])
def test_an_8_bit_picture_with_no_sign_of_measuring_is_a_photo(wrap):
    assert archive_info(encode(wrap(photo(96, 128)))).quality == 75


def test_a_world_file_makes_any_picture_a_map(folder):
    Path("photo.pgw").write_text("30\n0\n0\n-30\n1000\n2000\n")
    assert encode_file("photo.png").guarantee.lossless
    decode_file("photo.npz")
    assert Path("photo.decoded.pgw").read_text() == Path("photo.pgw").read_text()
    decode_file("photo.npz", "part.png", crop=(10, 4, 20, 20))
    assert list(map(float, Path("part.pgw").read_text().split())) == [30, 0, 0, -30, 1300, 1880]
    assert "the .pgw file" in decode_file("photo.npz", "other.bmp").notes[0]


def test_only_an_8_bit_array_has_alpha_by_its_shape():
    assert archive_info(encode(noise((9, 9, 4)))).has_alpha
    assert archive_info(encode(noise((9, 9, 4), np.uint16))).layout.axes == "YXQ"


def test_the_summary_of_an_exact_archive_offers_the_noise_bound(run):
    np.save("frame.npy", frame())
    assert "--max-error noise" in run("encode", "frame.npy")
    assert "noise" not in run("encode", "photo.png")
    assert "half of the noise" in run("encode", "frame.npy", "--max-error", "noise", "-f")


@pytest.mark.parametrize(
    ("kind", "quality"), [("JPEG", 10), ("WEBP", 10), ("AVIF", 20), ("HEIF", 20)]
)
def test_a_small_lossy_file_keeps_its_own_data_and_not_a_lower_quality(folder, kind, quality):
    data = lossy(sample("chelsea.png"), kind, quality=quality)
    Path("source").write_bytes(data)
    report = encode_file("source")
    assert (report.method, report.quality) == ("stored", None)
    assert report.size <= len(data) + CONTAINER
    assert decode_file("source.npz", format="source").output.read_bytes() == data
    assert decode_file("source.npz").output.suffix == ".png"
    assert_same(decode("source.npz"), decode(encode("source.decoded.png", lossless=True)))


def located_jpeg(quality):
    exif = Image.Exif()
    exif[271] = "Maker"
    exif.get_ifd(0x8825).update({1: "N", 2: (12, 34, 56)})
    exif.get_ifd(0x8769)[0xA431] = "SERIAL-77"
    return saved(sample("chelsea.png"), "JPEG", exif=exif, quality=quality)


def test_lossless_gives_back_the_very_jpeg_and_says_that_it_has_a_position(run):
    Path("a.jpg").write_bytes(data := located_jpeg(90))
    summary = run("encode", "a.jpg", "--lossless")
    assert "lossless" in summary
    assert "where it was taken" in summary
    assert "GPS position" in run("info", "a.npz")
    run("decode", "a.npz", "--format", "source", "-o", "back/")
    assert Path("back/a.jpg").read_bytes() == data


@pytest.mark.parametrize(
    ("quality", "options"), [(10, []), (90, ["--lossless", "--metadata", "safe"])]
)
def test_a_stored_photo_loses_its_position_and_is_not_called_lossless(run, quality, options):
    Path("a.jpg").write_bytes(located_jpeg(quality))
    printed = run("encode", "a.jpg", *options) + run("info", "a.npz")
    assert "stored" in printed
    assert "lossless" not in printed
    run("decode", "a.npz", "-o", "back.jpg")
    assert b"SERIAL" not in Path("back.jpg").read_bytes()
    with Image.open("back.jpg") as back, Image.open("a.jpg") as source:
        assert (back.getexif()[271], back.getexif().get_ifd(0x8825)) == ("Maker", {})
        assert_same(np.asarray(back), np.asarray(source))


@pytest.mark.parametrize(
    "data",
    [
        npy(noise((40, 50, 5), np.uint32)),
        npy(np.tile(noise((3, 41), np.float64) * np.pi, (90, 9))),
        saved(noise((60, 70, 3)), "PNG"),
        saved(Image.fromarray(noise((60, 70, 3))).quantize(7), "GIF"),
        tiff(noise((2, 2), np.uint16)),
    ],
    ids=range(5),
)
def test_an_exact_archive_is_no_larger_than_its_source_and_the_container(data):
    assert len(encode(data, lossless=True)) <= len(data) + CONTAINER


def test_the_peak_of_an_8_bit_picture_is_always_255(run):
    dark = sample("chelsea.png") // 6
    Image.fromarray(dark).save("dark.png")
    record = json.loads(run("encode", "dark.png", "--json"))
    assert (record["peak"], record["psnr"]) == (255, pytest.approx(psnr(dark, decode("dark.npz"))))
    for method in "patch", "rows":
        assert 0 <= psnr(dark, decode(encode(dark, psnr=45, method=method))) - 45 < 0.3
    compared = json.loads(run("compare", "dark.png", "dark.npz", "--json"))
    assert compared["entries"][0]["psnr"] == pytest.approx(record["psnr"])
    swept = json.loads(run("sweep", "dark.png", "-k", "5", "--json"))
    expected = encode_file("dark.png", "k.npz", EncodeSettings(k=5), ReadSettings()).psnr
    assert swept["points"][0]["psnr"] == pytest.approx(expected, abs=0.05)
    assert expected == pytest.approx(psnr(dark, decode("k.npz")))


def test_force_does_not_pick_another_programs_npz_for_the_output(run):
    np.save("run.npy", frame())
    np.savez("run.npz", mine=np.arange(9))
    for force in [], ["--force"]:
        assert "another program's file" in run("encode", "run.npy", *force, code=1)
    with np.load("run.npz") as mine:
        assert list(mine) == ["mine"]
