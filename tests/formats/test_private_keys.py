"""Private keys in a TIFF's own tags, in OME's annotations and in an .aux.xml."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import Base

from pcacompress import archive_info, decode_file, encode
from tests.formats.phones import packet
from tests.formats.restoring import everything_in, ramp, round_trip
from tests.formats.stacks import tiff
from tests.pictures import photo, saved

pytestmark = pytest.mark.usefixtures("folder")

CUBE = ramp((5, 40, 50), np.int16)
TAGS = [(Base.Artist, "s", 0, "SECRET Ada", True), (Base.HostComputer, "s", 0, "SECRET pc", True)]
AUX_XML = """<PAMDataset><GeoTransform>1, 2, 0, 3, 0, -2</GeoTransform>
<Metadata><MDI key="COMMENT">a remark</MDI><MDI key="TIFFTAG_ARTIST">SECRET</MDI></Metadata>
<Metadata domain="RPC"><MDI key="LINE_OFF">17</MDI></Metadata>
<Metadata domain="xml:XMP" format="xml"><packet>a remark</packet></Metadata>
<PAMRasterBand band="1"><Description>a remark</Description><Scale>0.25</Scale>
<Metadata><MDI key="wavelength">450</MDI></Metadata></PAMRasterBand></PAMDataset>"""


@pytest.mark.parametrize("pixels", [CUBE, CUBE[0], CUBE[0, :3, :3]])
def test_a_measurement_loses_its_artist_only_when_asked(pixels):
    data = tiff(pixels, extratags=TAGS)
    assert round_trip("in.tif", data)[1] == data
    assert archive_info("a.npz").private_keys == ("Artist", "HostComputer")
    report, back = round_trip("in.tif", data, "safe")
    assert b"SECRET" not in back + everything_in("a.npz")
    assert "removed from its header: Artist, HostComputer" in report.notes
    assert not any("paths" in note for note in report.notes)


def test_so_does_one_frame_of_it():
    Path("a.npz").write_bytes(encode(tiff(CUBE, extratags=TAGS), frame=0, metadata="safe"))
    back = decode_file("a.npz", "out.tif").output.read_bytes()
    assert b"SECRET" not in back + everything_in("a.npz")


def test_a_photo_keeps_its_artist():
    _, back = round_trip("in.tif", tiff(photo(), photometric="rgb", extratags=TAGS), "safe")
    assert b"SECRET Ada" in back
    assert b"SECRET pc" not in back


def test_a_map_annotation_of_ome():
    annotation = {"Operator": "SECRET", "Stain": "DAPI"}
    tifffile.imwrite("s.ome.tif", CUBE, metadata={"axes": "ZYX", "MapAnnotation": annotation})
    report, back = round_trip("in.ome.tif", Path("s.ome.tif").read_bytes(), "safe")
    assert b"SECRET" not in back + everything_in("a.npz")
    assert b"DAPI" in back
    assert "removed from its header: Operator" in report.notes


@pytest.mark.parametrize("policy", ["safe", "none"])
def test_an_aux_xml(policy):
    Path("in.tif.aux.xml").write_text(AUX_XML)
    round_trip("in.tif", tiff(CUBE), policy)
    kept = Path("back.tif.aux.xml").read_text()
    assert all(needed in kept for needed in ("1, 2, 0, 3", ">17<", ">0.25<", ">450<"))
    assert kept.count("a remark") == (3 if policy == "safe" else 0)
    assert "SECRET" not in kept


COPIED = {
    "EXIF_GPSLatitude": "(48) (51) (4711)",
    "EXIF_GPSMapDatum": "SECRET",
    "EXIF_BodySerialNumber": "94711",
    "EXIF_LensSerialNumber": "SECRET",
    "EXIF_UserComment": "SECRET",
    "EXIF_Model": "EOS R5",
    "EXIF_FNumber": "(2.8)",
}
XMP = packet('exif:GPSLatitude="48,51.4711N" exif:BodySerialNumber="SECRET" xmp:Rating="4"')


def through_gdal(where):
    """The name and the bytes of a photo whose EXIF has been copied by GDAL."""
    if where == "sidecar":
        items = "".join(f'<MDI key="{key}">{text}</MDI>' for key, text in COPIED.items())
        xmp = f'<Metadata domain="xml:XMP" format="xml">{XMP.decode()}</Metadata>'
        text = f"<PAMDataset><Metadata>{items}</Metadata>{xmp}</PAMDataset>"
        Path("in.png.aux.xml").write_text(text)
        return "in.png", saved(photo(), "PNG")
    items = "".join(f'<Item name="{key}">{text}</Item>' for key, text in COPIED.items())
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)]
    if where == "inks":
        inks = np.dstack([photo(), photo()[..., 0]])
        return "in.tif", tiff(inks, photometric="separated", extratags=tags)
    return "in.tif", tiff(photo(), photometric="rgb", extratags=tags)


@pytest.mark.parametrize("where", ["tag", "inks", "sidecar"])
@pytest.mark.parametrize("policy", [None, "safe", "none", "all"])
def test_exif_that_gdal_copied_follows_the_policy_for_photos(where, policy):
    _, kept = round_trip(*through_gdal(where), policy)
    kept += everything_in("a.npz")
    if where == "sidecar":
        root = ElementTree.parse("back.png.aux.xml").getroot()
        assert (b"Rating" in ElementTree.tostring(root)) == (policy != "none")
    for secret in b"SECRET", b"(4711)", b"94711", b".4711N":
        assert policy == "all" or secret not in kept
    assert (b"SECRET" in kept) == (policy == "all")
    assert (b"EOS R5" in kept and b"(2.8)" in kept) == (policy != "none")


def test_a_jpeg_is_still_held_whole_when_its_sidecar_loses_a_key():
    through_gdal("sidecar")
    Path("in.png.aux.xml").rename("in.jpg.aux.xml")
    data = saved(photo(), "JPEG")
    report, back = round_trip("in.jpg", data)
    assert back == data
    assert b"SECRET" not in everything_in("a.npz") + Path("back.jpg.aux.xml").read_bytes()
    assert any("EXIF_GPSLatitude" in note for note in report.notes)


def test_a_tiff_gets_the_orientation_of_a_picture_on_a_map():
    (tags := Image.Exif())[Base.Orientation] = 6
    Path("in.pgw").write_text("1\n0\n0\n-1\n5\n5\n")
    round_trip("in.png", saved(photo(), "PNG", exif=tags))
    with tifffile.TiffFile(decode_file("a.npz", "out.tif").output) as file:
        assert file.pages.first.tags["Orientation"].value == 6
        assert np.array_equal(file.asarray(), photo())
