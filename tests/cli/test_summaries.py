"""The numbers that commands print are right, and their advice works when it is followed."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

import pcacompress
from pcacompress import ImageError, OptionError, archive_info, compare_with, encode
from tests.batch.test_library import command
from tests.measurements import cube, frame
from tests.pictures import photo, saved


@pytest.fixture
def two_arrays(folder):
    with tifffile.TiffWriter("two.tif") as writer:
        writer.write(frame((40, 50)))
        writer.write(frame((20, 30), seed=1))


def test_bits_per_sample_and_raw_size_count_every_array(run, two_arrays):
    record = json.loads(run("encode", "two.tif", "--json"))
    samples = 40 * 50 + 20 * 30
    assert record["raw_bytes"] == 2 * samples
    bits = f"{8 * record['bytes'] / samples:.3f} bits per sample"
    assert bits in run("encode", "two.tif", "--force")
    assert bits in run("info", "two.npz", "--array", record["arrays"][1]["name"])


def test_an_error_names_the_python_argument_too(two_arrays):
    with pytest.raises(ImageError, match="In Python, --array is the argument array="):
        pcacompress.open(encode("two.tif"))


def test_a_bound_that_rounds_to_zero_gets_a_note(run):
    np.save("a.npy", cube(8))
    assert "rounded down to 0" in run("encode", "a.npy", "--max-error", 0.5)
    for bound in 0, 2:
        assert "rounded" not in run("encode", "a.npy", "--max-error", bound, "--force")


@pytest.mark.parametrize("option", [{"max_error": 3}, {"relative_error": "1%"}, {"lossless": True}])
def test_compare_says_whether_the_guarantee_held(run, option):
    original = cube(8, dtype=np.float32)
    original[0, 0, :2] = np.nan, 1
    np.save("a.npy", original)
    pcacompress.encode_file("a.npy", **option)
    assert "guarantee holds" in run("compare", "a.npy", "a.npz")
    original[0, 0, 1] += 0.5 if "max_error" not in option else 7
    assert compare_with(original, "a.npz").guarantee_held is False


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.complex64])
@pytest.mark.parametrize(("band", "change"), [(0, 1), (1, 7)])
def test_compare_checks_each_band_against_its_own_bound(dtype, band, change):
    original = cube(5, dtype=np.float32).astype(dtype)
    archive = encode(original, max_error=[0, 3, 50, 50, 50])
    comparison = compare_with(original, archive)
    assert comparison.guarantee_held and "largest bound" not in str(comparison)
    original[band, 5, 5] += change
    assert compare_with(original, archive).guarantee_held is False


@pytest.mark.parametrize("bound", ["noise", [0, "1%", 9, 9, 9]])
def test_compare_says_which_bounds_it_cannot_check(bound):
    original = cube(5, sigma=[8, 16, 32, 64, 128])
    comparison = compare_with(original, encode(original, max_error=bound))
    assert comparison.guarantee_held
    assert "largest bound only" in comparison.notes[-1]


def test_compare_checks_a_colour_archive_of_a_grey_original():
    archive = encode(np.dstack([frame()] * 3), max_error=[0, 1, 2])
    assert compare_with(frame(), archive).guarantee_held


def test_a_lossy_archive_has_no_guarantee_to_check():
    assert compare_with(photo(), encode(photo(), k=3)).guarantee_held is None


def test_force_is_not_advised_where_it_would_fail(run):
    run("encode", "photo.png", "-q", 50)
    assert "is the original" in run("decode", "photo.npz", "--format", "source", code=1)


def test_the_advice_for_one_folder_works(run):
    advice = command("compare", ".", "-j1", code=1).stdout
    assert "--skip-existing" in advice
    assert "--copy-others" not in advice
    assert "--tune" in run("compare", ".", "--tune", "psnr", code=2)


def test_an_interrupted_folder_run_says_how_to_resume(run, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("pcacompress.batch.run.encode_file", interrupt)
    assert "--skip-existing" in run("encode", ".", "-j1", code=130)


def test_info_shows_a_caption_as_safe_text(run):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "A heron\x1b[2J"
    Path("a.npz").write_bytes(encode(saved(photo(), "JPEG", exif=exif), 3, metadata="all"))
    printed = run("info", "a.npz")
    assert "caption  A heron" in printed
    assert "\x1b" not in printed


def test_encode_file_takes_the_keywords_of_encode(folder):
    pcacompress.encode_file("photo.png", k=4, metadata="none")
    assert Path("photo.npz").read_bytes() == encode("photo.png", k=4, metadata="none")
    assert archive_info("photo.npz").k == 4
    with pytest.raises(TypeError, match="rank"):
        pcacompress.encode_file("photo.png", rank=4)


def test_a_crop_that_is_a_number_is_refused():
    with pytest.raises(OptionError, match="crop"):
        pcacompress.decode(encode(photo(), k=3), crop=5)
    with pytest.raises(OptionError, match="crop"):
        compare_with(photo(), photo(), crop=5)
