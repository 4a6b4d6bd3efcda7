import io
import json
import re
import sys

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

from pcacompress import ImageError, LimitError
from pcacompress.formats.write import output_format
from pcacompress.samples.layout import DTYPES
from tests.formats.stacks import band, facts, saved_as, stored
from tests.pictures import assert_same, noise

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
    "CTYPE3": "FREQ",
    "CRVAL3": 1e9,
    "CRPIX3": 1.0,
    "CDELT3": 1e6,
    "BUNIT": "erg/s/cm2",
}


def file(*units, **options):
    stream = io.BytesIO()
    fits.HDUList(list(units)).writeto(stream, **options)
    return stream.getvalue()


def opened(data):
    units = fits.open(io.BytesIO(data), checksum=True)
    units.verify("exception")
    return units


def values(unit):
    return unit.data.astype(unit.data.dtype.newbyteorder("="))


def table(name, column):
    return fits.BinTableHDU(np.rec.fromarrays([column], names="value"), name=name)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != np.float16])
@pytest.mark.parametrize("shape", [(6, 7), (1, 1, 6, 7), (6, 7, 3)])
def test_every_type_and_degenerate_axes(dtype, shape):
    pixels = noise(shape, dtype)
    picture = stored(file(fits.PrimaryHDU(pixels), checksum=True))
    assert (picture.layout.stack is None) == (len(shape) == 2)
    assert_same(picture.to_array(), pixels)
    unit = opened(saved_as(picture))[0]
    assert_same(values(unit), pixels)
    assert "CHECKSUM" not in unit.header


@pytest.mark.parametrize("cards", [{"BSCALE": 0.5, "BZERO": 7.0}, {"BLANK": 3}])
def test_physical_values(cards):
    unit = fits.PrimaryHDU(np.arange(60, dtype=np.int16).reshape(3, 4, 5))
    unit.header.update(cards)
    data = file(unit)
    expected = values(opened(data)[0])
    assert_same(stored(data).to_array(), expected)
    assert_same(stored(data, frame=2).to_array(), expected[2])
    assert_same(values(opened(saved_as(stored(data)))[0]), expected)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_an_image_in_an_extension_with_a_table(kind):
    pixels = noise((4, 60, 70), np.uint16) // 9000
    primary, image = fits.PrimaryHDU(), kind(pixels, fits.Header(SKY), name="SCI")
    primary.header["TELESCOP"] = "the telescope"
    data = file(primary, table("BEAMS", np.arange(4.0)), image, checksum=True)
    back = opened(saved_as(stored(data)))
    assert back[0].header["TELESCOP"] == "the telescope"
    assert back["BEAMS"].data["value"].tolist() == [0, 1, 2, 3]
    assert_same(values(back["SCI"]), pixels)
    assert {name: back["SCI"].header[name] for name in SKY} == SKY
    assert_same(stored(data, frame=3).to_array(), pixels[3])


def test_a_large_table_is_named():
    picture = stored(file(fits.PrimaryHDU(CUBE), table("EVENTS", np.zeros(200_000))))
    assert "EVENTS" in picture.notes[0]


def test_several_images_need_a_choice():
    data = file(fits.PrimaryHDU(CUBE[0]), fits.ImageHDU(CUBE, name="ERR"))
    with pytest.raises(ImageError, match=r"2 images.*--frame"):
        stored(data)
    assert_same(stored(data, frame=0).to_array(), CUBE[0])
    assert_same(values(opened(saved_as(stored(data, frame=1)))["ERR"]), CUBE)


@pytest.mark.filterwarnings("ignore:The WCS transformation has more axes")
def test_one_band_is_at_its_own_frequency():
    data = file(fits.PrimaryHDU(CUBE, fits.Header(SKY)))
    expected = WCS(opened(data)[0].header).wcs_pix2world([[1, 2, 3]], 0)[0]
    for picture in stored(data, frame=3), band(stored(data), 3):
        unit = opened(saved_as(picture))[0]
        assert_same(values(unit), CUBE[3])
        assert WCS(unit.header, fix=False).wcs_pix2world([[1, 2, 0]], 0)[0] == pytest.approx(
            expected
        )


def test_the_policies():
    header = fits.Header(SKY | {"OBJECT": "M13", "OBSERVER": "the secret observer", "SITELAT": 1.5})
    header["CAMERA"] = 987654, "camera serial number"
    header["HIERARCH ESO OBS PI-COI NAME"] = "the secret proposer"
    header["FLAT"] = "x" * 60 + " /home/secret/flat.fits"
    header["EXPTIME"] = 5.0, "from /home/secret/log"
    header.add_history("dark subtracted; see http://example.org/darks/notes.html")
    header.add_history("read " + "x" * 60 + " /home/secret/raw.fits")
    header.add_comment(r"C:\secret\raw")
    header.add_comment("checked with the secret observer")
    data = file(fits.PrimaryHDU(CUBE, header), table("LOG", np.array(["secret"])))
    safe = stored(data)
    assert not re.search("secret|987654", json.dumps(safe.metadata.science))
    assert all(kind in safe.notes[0] for kind in ("names", "paths", "serial", "position", "free"))
    kept = opened(saved_as(safe))[0].header
    assert (kept["OBJECT"], kept["EXPTIME"], len(kept["HISTORY"])) == ("M13", 5.0, 1)
    whole = opened(saved_as(stored(data, metadata="all")))[0].header
    assert list(whole.items()) == list(opened(data)[0].header.items())
    bare = opened(saved_as(stored(data, metadata="none")))[0].header
    assert {name: bare[name] for name in list(bare)[6:]} == SKY


def test_other_formats_say_that_the_header_is_lost():
    picture = stored(file(fits.PrimaryHDU(CUBE, fits.Header(SKY))))
    assert output_format(".tif", *facts(picture)).notes(picture) == (
        "left out of the TIFF: FITS header; .fits keeps all",
    )


def test_bad_files():
    data = file(fits.PrimaryHDU(noise((9, 40, 40))), table("LOG", np.arange(3)))
    for length in 100, 5000, len(data) - 4000:
        with pytest.raises(ImageError, match="cut short"):
            stored(data[:length])
    with pytest.raises(LimitError):
        stored(data, max_pixels=2000)
    with pytest.raises(ImageError, match="no image"):
        stored(file(fits.PrimaryHDU(np.arange(5))))


def test_only_reading_needs_the_extra(monkeypatch):
    data = file(fits.PrimaryHDU(CUBE))
    picture = stored(data)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "astropy.io", None)
        with pytest.raises(ImageError, match=r'pip install "\.\[fits\]"'):
            stored(data)
        written = saved_as(picture)
    assert_same(values(opened(written)[0]), CUBE)
