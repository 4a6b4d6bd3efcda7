"""The quality of a JPEG, WebP, AVIF or HEIC output: as it is asked for, or as the source had it."""

import io
from dataclasses import replace
from pathlib import Path

import imagecodecs
import pytest
from PIL import Image, JpegImagePlugin

from pcacompress import OptionError, decode_file, encode, psnr
from pcacompress.formats.output_quality import QualityTarget, coded_to_fit
from pcacompress.formats.read import read_picture
from pcacompress.formats.write import OutputQuality, loss_notes
from pcacompress.settings.formats import FORMATS
from tests.formats.phones import lossy
from tests.pictures import assert_same, noise, photo, saved

PIXELS = photo(96, 128)


def decoded(folder, source, **options):
    """Decode from an archive that is nearly exact, but holds coded pixels and not the file."""
    (folder / "a.npz").write_bytes(encode(source, k=96))
    report = decode_file(folder / "a.npz", force=True, **options)
    data = report.output.read_bytes()
    report.output.unlink()
    return data, report


def jpeg_coding(data):
    image = Image.open(io.BytesIO(data))
    return image.quantization, JpegImagePlugin.get_sampling(image)


@pytest.mark.parametrize(("quality", "subsampling"), [(30, 2), (75, 1), (92, 2), (100, 0)])
def test_a_jpeg_comes_back_at_its_own_quality_and_subsampling(tmp_path, quality, subsampling):
    source = saved(PIXELS, "JPEG", quality=quality, subsampling=subsampling)
    data, report = decoded(tmp_path, source, format="source")
    assert jpeg_coding(data) == jpeg_coding(source)
    assert f"quality {quality})" in report.notes[0]
    usual = saved(PIXELS, "JPEG", quality=95, subsampling=0)
    assert jpeg_coding(decoded(tmp_path, source, format="jpg")[0]) == jpeg_coding(usual)
    asked = saved(PIXELS, "JPEG", quality=50, subsampling=subsampling)
    data, _ = decoded(tmp_path, source, format="source", quality=50)
    assert jpeg_coding(data) == jpeg_coding(asked)


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "HEIF"])
def test_other_lossy_files_come_back_at_about_their_own_size(tmp_path, kind):
    source = lossy(PIXELS, kind, quality=50)
    data, report = decoded(tmp_path, source, format="source")
    assert 0.5 < len(data) / len(source) < 1.15
    before, after = read_picture(source), read_picture(data)
    assert after.source_lossy and after.source_format == before.source_format
    assert after.metadata.coding[1] == before.metadata.coding[1] == 2  # 4:2:0
    assert "source's size" in report.notes[0]


def test_a_large_pictures_quality_is_found_on_a_sample():
    picture, tried = read_picture(noise((640, 1280, 3))), []

    def coded(picture, quality):
        tried.append(picture.colour.shape)
        return bytes(picture.colour.size * quality // 1000)

    size = picture.colour.size * 0.062
    data = coded_to_fit(picture, QualityTarget(95, size=size), coded, len)
    assert len(data) == picture.colour.size * 61 // 1000
    assert set(tried[:-1]) == {(512, 512, 3)}


def test_a_lossless_webp_stays_lossless(tmp_path):
    data, report = decoded(tmp_path, saved(PIXELS, "WEBP", lossless=True), format="source")
    assert not read_picture(data).source_lossy and not report.notes


@pytest.mark.parametrize("format", ["jpg", "webp", "avif", "heic"])
def test_a_higher_quality_is_larger_and_closer(tmp_path, format):
    low, high = (decoded(tmp_path, PIXELS, format=format, quality=q)[0] for q in (20, 90))
    assert len(low) < len(high)
    assert psnr(PIXELS, read_picture(low).colour) < psnr(PIXELS, read_picture(high).colour)


def test_a_quality_is_refused_where_it_means_nothing(run):
    Path("a.npz").write_bytes(encode(PIXELS, k=2))
    assert "PNG has no quality" in run("decode", "a.npz", "-o", "a.png", "-q", "50", code=2)
    for quality in 0, 101, float("nan"):
        with pytest.raises(OptionError, match="1 to 100"):
            decode_file("a.npz", "a.jpg", quality=quality)
    assert not Path("a.png").exists() and not Path("a.jpg").exists()


@pytest.mark.parametrize("record", [b"", b"\x32", b"\0\0", b"\xff\0", b"\x32\x09"])
def test_a_senseless_record_gives_the_usual_quality(record):
    picture = read_picture(saved(PIXELS, "JPEG"))
    picture = replace(picture, metadata=replace(picture.metadata, coding=record))
    assert "quality 95" in loss_notes(FORMATS["JPEG"], picture, OutputQuality(as_source=True))[0]


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_a_colour_space_given_by_numbers_comes_back_in_its_own_format(tmp_path, suffix):
    if suffix == ".heic":
        source = lossy(PIXELS, "HEIF", color_primaries=6, transfer_characteristics=6)
    else:
        source = imagecodecs.avif_encode(PIXELS, level=70, primaries=6, transfer=6)
    data, report = decoded(tmp_path, source, format="source")
    assert (report.output.suffix, len(report.notes)) == (suffix, 1)
    assert read_picture(data).metadata.png_colour == {"cICP": bytes([6, 6, 0, 1])}
    assert psnr(read_picture(source).colour, read_picture(data).colour) > 28


def test_lossy_webp_keeps_alpha_exact(tmp_path):
    pixels = photo(96, 128)[..., [0, 1, 2, 0]]
    data, _ = decoded(tmp_path, pixels, format="webp", quality=40)
    assert_same(read_picture(data).alpha, pixels[..., 3])
