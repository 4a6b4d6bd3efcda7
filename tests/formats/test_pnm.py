import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pcacompress import ImageError, decode, decode_file, encode
from tests.formats.restoring import (
    everything_in,
    ramp,
    refusals_of_damaged_skeletons,
    refusals_of_damaged_sources,
    round_trip,
)
from tests.pictures import assert_same, noise, photo, saved

pytestmark = pytest.mark.usefixtures("folder")


def pnm(pixels, maxval, comment=b""):
    magic = b"P5" if pixels.ndim == 2 else b"P6"
    header = b"%s\n%s%d %d\n%d\n" % (magic, comment, *pixels.shape[1::-1], maxval)
    return header + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()


@pytest.mark.parametrize("shape", [(60, 70), (60, 70, 3)])
@pytest.mark.parametrize(("maxval", "dtype"), [(15, "u1"), (200, "u1"), (256, "u2"), (4095, "u2")])
def test_own_values_and_maxval(shape, maxval, dtype):
    pixels = ramp(shape, dtype, maxval)
    data = pnm(pixels, maxval, b"# gain 2\r\n#\xe9\n")
    report, back = round_trip("a.pnm", data)
    assert (report.method, str(report.guarantee), back) == ("bounded", "lossless", data)
    assert_same(decode("a.npz"), pixels)
    assert decode_file("a.npz").output.suffix == ".pnm"
    assert f"maxval of {maxval}" in " ".join(decode_file("a.npz", "a.png").notes)


def test_lossy_samples_stay_under_the_maxval():
    pixels = (noise((60, 70)) > 127) * np.uint8(100)
    back = round_trip("a.pgm", pnm(pixels, 100), quality=30)[1]
    assert back.startswith(b"P5\n70 60\n100\n")
    assert max(back[13:]) == 100 < decode("a.npz").max()


def test_an_ordinary_photo_stays_lossy_and_follows_the_policy():
    data = pnm(photo(), 255, b"# My garden\n# lat=51.5 lon=0.12\n# serial=51.5\n") + b"lat=51.5"
    report, back = round_trip("a.ppm", data)
    assert report.method == "patch"
    assert b"51.5" not in everything_in("a.npz") + back
    assert b"# My garden" in back
    assert "comments that may be private, the data after" in report.notes[0]
    assert b"#" not in round_trip("a.ppm", data, "none")[1][:40]
    assert Image.open(io.BytesIO(back)).size == (64, 48)
    assert round_trip("a.ppm", data, lossless=True)[1] == data


def test_plain_files_stay_plain():
    pixels = ramp((60, 70), "u2", 1023)
    rows = [" ".join(map(str, row)).encode() for row in pixels]
    data = b"P2 70 60 1023#one\n" + b"\n".join([*rows[:9], b"# two 77", *rows[9:]])
    report, back = round_trip("a.pgm", data)
    assert report.method == "bounded"
    assert back.startswith(b"P2\n# two 77\n 70 60 1023#one\n")
    assert max(map(len, back.splitlines())) <= 70
    assert list(map(int, back.split(b"#one")[1].split())) == pixels.ravel().tolist()
    assert_same(decode("a.npz"), pixels)


def test_bitmaps():
    white = ramp((300, 203), "u1") > 40
    data = saved(white, "PPM")
    assert round_trip("a.pbm", data)[1] == data
    plain = b"P1 203 300\n" + np.where(white, b"0", b"1").tobytes()
    back = round_trip("a.pbm", plain)[1]
    assert back.startswith(b"P1")
    assert_same(np.asarray(Image.open(io.BytesIO(back))), white)
    assert_same(decode("a.npz"), white * np.uint8(255))


def test_several_pictures_all_come_back():
    pictures = [ramp((60, 70), "u1"), ramp((50, 40, 3), "u2", 999)]
    data = pnm(pictures[0], 255) + b"\n" + pnm(pictures[1], 999) + b"the end"
    report, back = round_trip("a.pnm", data)
    assert (report.method, back) == ("bounded", data)
    assert_same(decode("a.npz", frame=1), pictures[1])
    assert_same(decode(encode(data, frame=1)), pictures[1])


@pytest.mark.parametrize(
    ("header", "shape", "order"),
    [(b"Pf\n70 60\n-0.25\n", (60, 70), "<"), (b"PF\n70 60\n0.25\n", (60, 70, 3), ">")],
)
def test_pfm_keeps_its_scale(header, shape, order):
    pixels = ramp(shape, "f4") / 8
    data = header + pixels[::-1].astype(order + "f4").tobytes()
    assert round_trip("a.pfm", data)[1] == data
    assert_same(decode("a.npz"), pixels)
    assert decode_file("a.npz").output == Path("a.decoded.pfm")
    assert "scale of 0.25" in " ".join(decode_file("a.npz", "a.tif").notes)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"P5 99999 99999 255\n\0", "fewer samples"),
        (b"P2 2 1 9\n1 2 3", "3 samples, not 2"),
        (b"P2 2 1 255\n1 256", "over its maxval"),
        (b"P5 1 1 0\n\0", "maxval is 0"),
        (b"P5 0 1 255\n", "shape"),
        (b"P5 one", "header"),
    ],
)
def test_refusals(data, cause):
    with pytest.raises(ImageError, match=cause):
        encode(data)


def test_damage_is_refused_or_harmless():
    data = pnm(ramp((60, 70), "u2", 999), 999, b"# gain 2\n")
    assert refusals_of_damaged_sources(data, within=30) > 10
    assert refusals_of_damaged_skeletons(data) > 10
