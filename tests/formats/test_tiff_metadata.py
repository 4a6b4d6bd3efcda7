"""GeoTIFF, GDAL, ImageJ and OME metadata, under each policy and for a band or a window."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile
from rasterio.transform import Affine

from pcacompress import ImageError, decode_file, encode
from pcacompress.formats.metadata.scientific_headers import frame_of, one_frame
from pcacompress.formats.write import PictureInfo, default_suffix, loss_notes, named_format
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.formats import FORMATS
from tests.formats.maps import PLACE, RPCS, by_gdal, describe_bands, geotiff
from tests.formats.restoring import everything_in, round_trip
from tests.formats.stacks import band, facts, saved_as, stored, tiff
from tests.pictures import assert_same, noise


@pytest.mark.parametrize("interleave", ["band", "pixel"])
@pytest.mark.parametrize(
    ("count", "dtype", "options"),
    [
        (1, np.float32, {"nodata": np.nan}),
        (1, np.uint8, {"photometric": "miniswhite"}),
        (2, np.int16, {"nodata": -9999, "compress": "lzw"}),
        (2, np.uint8, {"alpha": "yes"}),
        (3, np.uint8, {}),
        (3, np.uint16, {}),
        (4, np.uint8, {}),
        (4, np.uint16, {"photometric": "rgb"}),
        (5, np.uint8, {"photometric": "rgb", "alpha": "yes"}),
        (7, np.float64, {"tiled": True, "blockxsize": 16, "blockysize": 16}),
    ],
)
def test_gdal_reads_the_output_as_the_source(count, dtype, options, interleave):
    data = geotiff(noise((count, 20, 30), dtype), describe_bands, interleave=interleave, **options)
    picture = stored(data)
    assert not picture.notes
    assert by_gdal(saved_as(picture)) == by_gdal(data)


def test_a_map_of_classes_keeps_its_numbers_and_its_colours():
    colours = {0: (0, 0, 0), 1: (10, 200, 30), 2: (1, 2, 3)}
    data = geotiff(
        noise((1, 9, 9)) % 3,
        lambda out: out.write_colormap(1, colours),
        nodata=0,
        photometric="palette",
    )
    picture = stored(data)
    assert picture.source_indexed
    assert by_gdal(saved_as(picture)) == by_gdal(data)
    assert by_gdal(data)["colorinterp"] == (ColorInterp.palette,)


def test_one_band_of_a_geotiff():
    pixels = noise((4, 9, 9), np.uint16)
    data = geotiff(pixels, describe_bands, photometric="rgb", nodata=7)
    for picture in stored(data, frame=2), band(stored(data), 2):
        seen = by_gdal(saved_as(picture))
        assert seen["values"] == pixels[2:3].tobytes()
        assert (seen["descriptions"], seen["scales"]) == (("band <3> in µm",), (3,))
        assert (seen["tags"][1], seen["nodata"]) == ({"wavelength": "403"}, "7.0")
        assert seen["transform"] == PLACE["transform"]


def test_gdal_items_follow_the_policy(folder):
    def edit(dataset):
        describe_bands(dataset)
        dataset.update_tags(source="/data/a.tif", OPERATOR="secret")
        dataset.write_mask(noise((40, 40)) > 99)

    data = geotiff(np.ones((2, 40, 40), np.uint16), edit)
    assert any("mask" in note for note in stored(data, frame=0).notes)
    assert round_trip("a.tif", data)[1] == data
    report, back = round_trip("a.tif", data, "safe")
    assert b"secret" not in everything_in("a.npz")
    assert any("OPERATOR" in note for note in report.notes)
    expected = by_gdal(data)
    del expected["tags"][0]["OPERATOR"]
    assert by_gdal(back) == expected
    bare = by_gdal(round_trip("a.tif", data, "none")[1])
    assert (bare["descriptions"], bare["scales"], bare["rpcs"]) == ((None, None), (1, 2), RPCS)
    assert bare["masks"] == expected["masks"]


def cropped(data, window=(3, 2, 4, 3)):
    Path("a.npz").write_bytes(encode(data))
    return decode_file("a.npz", "part.tif", crop=window, force=True).output.read_bytes()


@pytest.mark.parametrize("transform", [PLACE["transform"], Affine(30, 0, 5e5, 0, -20, 1e5)])
def test_a_window_of_a_geotiff_keeps_its_place(folder, transform):
    pixels = noise((2, 9, 9), np.uint16)
    a, b, c, d, e, f = transform[:6]
    moved = c + 3 * a + 2 * b, a, b, f + 3 * d + 2 * e, d, e
    seen = by_gdal(cropped(geotiff(pixels, describe_bands, transform=transform)))
    assert seen["values"] == pixels[:, 2:5, 3:7].tobytes()
    assert seen["transform"] == Affine.from_gdal(*moved)
    assert (seen["rpcs"].samp_off, seen["rpcs"].line_off) == (RPCS.samp_off - 3, RPCS.line_off - 2)


def test_a_window_moves_control_points(folder):
    points = [GroundControlPoint(row, column, row, -column) for row, column in [(0, 0), (5, 8)]]
    data = geotiff(noise((1, 9, 9)), transform=None, gcps=points)
    with MemoryFile(cropped(data)) as file, file.open() as dataset:
        found = [(point.row, point.col, point.x, point.y) for point in dataset.gcps[0]]
    assert found == [(-2, -3, 0, 0), (3, 5, 5, -8)]


def test_a_window_of_a_microscopes_cube(folder):
    with opened(cropped(imagej())) as back:
        found = back.imagej_metadata
        assert (back.series[0].shape, found["xorigin"], found["yorigin"]) == ((2, 2, 3, 4), -3, -2)
    values, pixels = ome_pixels(cropped(ome()))
    assert_same(values, PLANES[:, 2:5, 3:7])
    assert (pixels["SizeX"], pixels["SizeY"], pixels["PhysicalSizeX"]) == (4, 3, 0.3)


def opened(data):
    return tifffile.TiffFile(io.BytesIO(data))


def imagej():
    metadata = {
        "axes": "ZCYX",
        "unit": "um",
        "spacing": 0.5,
        "finterval": 2.0,
        "mode": "composite",
        "Info": "lens = 20x\nuser = secret",
        "Labels": ["a", "b", "c", "d"],
        "LUTs": list(noise((2, 3, 256))),
        "Ranges": (1.0, 2.0, 3.0, 4.0),
    }
    return tiff(noise((2, 2, 6, 7), np.uint16), imagej=True, resolution=(2.5, 4), metadata=metadata)


@pytest.fixture(params=["restored", "translated"])
def written_again(request, folder):
    """A function that round-trips a file, through its skeleton or by writing a new file."""

    def written_again(data, policy=None):
        if request.param == "translated":
            return saved_as(stored(data, metadata=policy))
        back = round_trip("a.tif", data, policy, max_error=1e-3)[1]
        assert policy is None or b"secret" not in everything_in("a.npz")
        return back

    return written_again


def test_imagej_follows_the_policy(written_again):
    with opened(imagej()) as source, opened(written_again(imagej())) as back:
        np.testing.assert_equal(back.imagej_metadata, source.imagej_metadata)
    safe = written_again(imagej(), "safe")
    assert "secret".encode("utf-16-le") not in safe
    with opened(safe) as back:
        assert back.imagej_metadata["Info"] == "lens = 20x\n"
        assert back.imagej_metadata["Labels"] == ["a", "b", "c", "d"]
    with opened(written_again(imagej(), "none")) as back:
        assert not {"Labels", "LUTs"} & back.imagej_metadata.keys()
        assert (back.imagej_metadata["spacing"], back.series[0].axes) == (0.5, "ZCYX")
        assert back.pages.first.resolution == (2.5, 4)


def test_one_band_of_imagej():
    for picture in stored(imagej(), frame=3), band(stored(imagej()), 3):
        with opened(saved_as(picture)) as back:
            found = back.imagej_metadata
            assert (back.series[0].axes, back.pages.first.resolution) == ("YX", (2.5, 4))
        assert (found["unit"], "".join(found["Labels"]), found["Ranges"]) == ("um", "d", (3, 4))
        assert_same(np.squeeze(found["LUTs"]), noise((2, 3, 256))[1])


OME = """<?xml version="1.0" encoding="UTF-8"?>
<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:5ec2e7">
<Experimenter ID="Experimenter:0" LastName="secret"/>
<Instrument ID="Instrument:0"><Detector ID="Detector:0" Model="X" SerialNumber="secret"/>
</Instrument>
<Image ID="Image:0" Name="cells"><ExperimenterRef ID="Experimenter:0"/>
<Description>day 3</Description><InstrumentRef ID="Instrument:0"/>
<Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" SizeX="7" SizeY="6" SizeC="2" SizeZ="1"
 SizeT="1" PhysicalSizeX="0.3" PhysicalSizeXUnit="µm">
<Channel ID="Channel:0:0" Name="DAPI"/>
<Channel ID="Channel:0:1" Name="GFP" EmissionWavelength="509"/>
<TiffData IFD="1" FirstC="0"><UUID FileName="a.tif">urn:uuid:5ec2e7</UUID></TiffData>
<TiffData IFD="0" FirstC="1"><UUID FileName="a.tif">urn:uuid:5ec2e7</UUID></TiffData>
<Plane TheC="0" TheZ="0" TheT="0" DeltaT="1"/><Plane TheC="1" TheZ="0" TheT="0" DeltaT="2"/>
</Pixels><AnnotationRef ID="Annotation:0"/></Image>
<StructuredAnnotations><TagAnnotation ID="Annotation:0"><Value>control</Value></TagAnnotation>
</StructuredAnnotations></OME>"""
PLANES = noise((2, 6, 7))


def ome(text=OME):
    return tiff(PLANES[::-1], description=text.encode(), metadata=None, photometric="minisblack")


def ome_pixels(data):
    with tifffile.TiffFile(io.BytesIO(data), name="a.tif") as file:
        return file.asarray(), tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]


@pytest.mark.parametrize("text", [OME, OME.replace(' UUID="urn:uuid:5ec2e7"', "")])
@pytest.mark.parametrize("policy", [None, "safe", "none"])
def test_ome_follows_the_policy(written_again, text, policy):
    data = written_again(ome(text), policy)
    values, pixels = ome_pixels(data)
    assert_same(values, PLANES)
    assert (pixels["PhysicalSizeXUnit"], pixels["Channel"][1]["EmissionWavelength"]) == ("µm", 509)
    assert (b"GFP" in data) == (policy != "none")
    assert (b"AnnotationRef" in data) == (policy != "none")
    for private in b"secret", b"ExperimenterRef":
        assert (private in data) == (policy is None)


def test_one_band_of_ome():
    for picture in stored(ome(), frame=1), band(stored(ome()), 1):
        values, pixels = ome_pixels(saved_as(picture))
        assert_same(values, PLANES[1])
        assert (pixels["SizeC"], pixels["Channel"]["Name"]) == (1, "GFP")
        assert (pixels["Plane"]["TheC"], pixels["Plane"]["DeltaT"]) == (0, 2)


def test_one_file_of_an_ome_set_gives_its_own_pages():
    picture = stored(ome(OME.replace("5ec2e7</UUID>", "0</UUID>", 1)))
    assert_same(picture.to_array(), PLANES[::-1])
    assert picture.metadata.carried.contents == ("its OME metadata",)


def test_tifffiles_description_follows_the_policy(written_again):
    fields = {"axes": "YX", "exposure": 2, "run": {"operator": "secret", "gain": 3}}
    with opened(written_again(tiff(noise((6, 7)), metadata=fields), "safe")) as back:
        assert back.shaped_metadata == (
            {"shape": [6, 7], "axes": "YX", "exposure": 2, "run": {"gain": 3}},
        )


def test_calibration_decides_the_default_format():
    pixels = noise((6, 7))
    assert default_suffix(PictureInfo(*facts(stored(tiff(pixels, imagej=True))))) == ".png"
    assert (
        default_suffix(PictureInfo(*facts(stored(tiff(pixels, resolution=(300, 300)))))) == ".png"
    )
    picture = stored(tiff(pixels, resolution=(1e7, 1e7), resolutionunit="centimeter"))
    with opened(saved_as(picture)) as back:
        assert (back.pages.first.resolution, back.pages.first.resolutionunit) == ((1e7, 1e7), 3)
    assert loss_notes(named_format(".png"), picture) == [
        "left out of the PNG file: pixel size; decode to .tif to keep everything"
    ]


@pytest.mark.parametrize("kind", [*FORMATS["TIFF"].dialects, "storage"])
@pytest.mark.parametrize("value", [7, "<", [[]], {"units": [], "image": 1, "planar": 1, "1": 1}])
def test_damaged_science_gives_a_file_or_one_line(kind, value):
    picture = replace(stored(noise((3, 6, 7))), metadata=Metadata(science={kind: value}))
    for attempt in (
        lambda: saved_as(picture, ".tif"),
        lambda: one_frame(picture.metadata, frame_of(picture.layout.cube, picture.metadata, 1)),
    ):
        try:
            assert attempt()
        except ImageError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("text", ["saved to /home/secret/a.tif", "<Settings name='secret'/>"])
def test_an_instruments_description_follows_the_policy(written_again, text):
    data = tiff(noise((5, 6, 7)), description=text, metadata=None)
    assert b"secret" in written_again(data)
    assert b"secret" not in written_again(data, "none")


def test_private_keys_inside_a_list_are_removed(written_again):
    fields = {"runs": [{"operator": "secret", "gain": 3}]}
    with opened(written_again(tiff(noise((6, 7)), metadata=fields), "safe")) as back:
        assert back.shaped_metadata[0]["runs"] == [{"gain": 3}]
