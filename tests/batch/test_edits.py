"""A second run after edits neither loses an original nor brings back an old picture."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from pcacompress import decode_picture, encode
from pcacompress.formats.metadata.private_text import POSITION, private_kind_in
from tests.pictures import noise, photo, sample, saved

MIRROR = "encode", "in", "-o", "out", "--copy-others", "-j", 1, "--skip-existing"


def animate(path):
    frames = [Image.fromarray(noise((20, 20, 3), seed=seed)) for seed in (0, 1)]
    frames[0].save(path, save_all=True, append_images=frames[1:])


@pytest.mark.parametrize(("name", "option"), [("a.jpg", "-q50"), ("a.gif", "--frame=0")])
def test_decoding_never_replaces_the_original(run, name, option):
    animate(name) if name.endswith("gif") else Image.fromarray(photo()).save(name)
    before = Path(name).read_bytes()
    run("encode", name, option)
    assert "original" in run("decode", "a.npz", "--format", "source", "--force", code=1)
    assert Path(name).read_bytes() == before


def test_an_outdated_twin_is_moved_aside_only_under_force(run):
    Path("in").mkdir()
    Image.fromarray(sample("chelsea.png")).save("in/still.png")
    Image.fromarray(photo(4, 4)).save("in/icon.png")
    run(*MIRROR)
    animate("in/still.png")
    Image.fromarray(sample("chelsea.png")).save("in/icon.png")
    with pytest.raises(AssertionError, match="add --force to move it aside"):
        run(*MIRROR)
    assert {"icon.png", "still.npz"} <= {path.name for path in Path("out").iterdir()}
    run(*MIRROR, "--force")
    names = sorted(path.name for path in Path("out").iterdir())
    assert names == ["icon.kept-1.png", "icon.npz", "still.kept-1.npz", "still.png"]


def test_a_picture_from_a_backup_is_decoded_again(run):
    again = "--skip-existing", "--force", "-j", 1
    for pixels, date in (photo(), 1.7e9), (photo()[::-1], 1.6e9):
        Image.fromarray(pixels).save("photo.png")
        os.utime("photo.png", (date, date))
        run("encode", "photo.png", "--lossless", *again)
        run("decode", "photo.npz", *again)
        with Image.open("photo.decoded.png") as found:
            assert np.array_equal(found, pixels)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_a_figure_of_a_private_picture_is_private(run):
    Path("photo.png").chmod(0o600)
    run("spectrum", "photo.png")
    assert Path("photo.spectrum.png").stat().st_mode & 0o777 == 0o600


def test_the_comment_that_windows_writes_is_left_out():
    exif = Image.Exif()
    exif[ExifTags.Base.XPComment] = comment = "door code".encode("utf-16-le")
    data = saved(photo(), "JPEG", exif=exif)
    assert comment not in (decode_picture(encode(data)).metadata.exif or b"")
    assert comment in decode_picture(encode(data, metadata="all")).metadata.exif


@pytest.mark.parametrize(
    "caption",
    [
        "Taken at N 48.13743 E 11.57549",
        "N 48° 08.246 E 011° 34.529",
        """48 deg 8' 14.75" N, 11 deg 34' 31.76" E""",
        "48.137, 11.575",
    ],
)
def test_coordinates_in_a_caption(caption):
    assert private_kind_in(caption) == POSITION
    assert private_kind_in("Class of 2019, 12.5 km from the start, at 20°") is None
