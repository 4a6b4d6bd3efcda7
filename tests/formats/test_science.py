import io
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile
from rasterio.rpc import RPC
from rasterio.transform import Affine

from pcacompress import ImageError
from pcacompress.formats.privacy import private_field
from pcacompress.formats.science import SCIENCE_NAMES, one_band
from pcacompress.formats.write import default_suffix, output_format
from pcacompress.picture.metadata import Metadata
from tests.formats.stacks import band, facts, saved_as, stored, tiff
from tests.pictures import assert_same, noise

PLACE = {"crs": "EPSG:32631", "transform": Affine(30, 1, 5e5, 2, -30, 1e5)}
TERMS = [0.5] * 20
RPCS = RPC(1, 2, 3, 4, TERMS, TERMS, 5, 6, 7, 8, TERMS, TERMS, 9, 10, 1, 1)


def geotiff(pixels, edit=lambda dataset: None, **options):
    count, height, width = pixels.shape
    with MemoryFile() as file:
        with file.open(
            "GTiff", width, height, count, dtype=pixels.dtype, **PLACE, **options
        ) as out:
            edit(out)
            out.write(pixels)
        return file.read()


def by_gdal(data):
    with MemoryFile(data) as file, file.open() as dataset:
        names = "crs transform dtypes colorinterp descriptions scales offsets units rpcs"
        return {name: getattr(dataset, name) for name in names.split()} | {
            "values": dataset.read().tolist(),
            "nodata": str(dataset.nodata),
            "tags": [  # tifffile always writes a resolution, if only of 1 in no unit
                {name: text for name, text in dataset.tags(index).items() if "RESOL" not in name}
                for index in range(dataset.count + 1)
            ],
        }


def describe_bands(dataset):
    dataset.descriptions = [f"band <{index}> in µm" for index in dataset.indexes]
    dataset.scales, dataset.units = dataset.indexes, ["W/m2/sr"] * dataset.count
    dataset.rpcs = RPCS
    for index in dataset.indexes:
        dataset.update_tags(index, wavelength=400 + index)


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
    data = geotiff(noise((1, 9, 9)) % 3, lambda out: out.write_colormap(1, colours), nodata=0)
    picture = stored(data)
    assert picture.source_indexed
    assert by_gdal(saved_as(picture)) == by_gdal(data)
    assert by_gdal(data)["colorinterp"] == (ColorInterp.palette,)


def test_one_band_of_a_geotiff():
    pixels = noise((4, 9, 9), np.uint16)
    data = geotiff(pixels, describe_bands, photometric="rgb", nodata=7)
    for picture in stored(data, frame=2), band(stored(data), 2):
        seen = by_gdal(saved_as(picture))
        assert seen["values"] == pixels[2:3].tolist()
        assert (seen["descriptions"], seen["scales"]) == (("band <3> in µm",), (3,))
        assert (seen["tags"][1], seen["nodata"]) == ({"wavelength": "403"}, "7.0")
        assert seen["transform"] == PLACE["transform"]


def test_gdal_items_follow_the_policy():
    def edit(dataset):
        describe_bands(dataset)
        dataset.update_tags(source="/home/secret/a.tif", analyst="secret", WRS_PATH=12)
        dataset.update_tags(1, STATISTICS_MEAN=3)
        dataset.write_mask(True)

    data = geotiff(noise((2, 9, 9)), edit)
    assert any("mask" in note for note in stored(data).notes)
    assert b"secret" not in saved_as(stored(data))
    assert by_gdal(saved_as(stored(data)))["tags"][0]["WRS_PATH"] == "12"
    everything = by_gdal(saved_as(stored(data, metadata="all")))["tags"]
    assert (everything[0]["analyst"], everything[1]) == ("secret", {"wavelength": "401"})
    bare = by_gdal(saved_as(stored(data, metadata="none")))
    assert (bare["descriptions"], bare["scales"], bare["rpcs"]) == ((None, None), (1, 2), RPCS)


def opened(data):
    return tifffile.TiffFile(io.BytesIO(data))


def imagej():
    metadata = {
        "axes": "ZCYX",
        "unit": "um",
        "spacing": 0.5,
        "finterval": 2.0,
        "mode": "composite",
        "Info": "user = secret",
        "Labels": ["a", "b", "/home/secret/c.tif", "d\nPatient: secret"],
        "LUTs": list(noise((2, 3, 256))),
        "Ranges": (1.0, 2.0, 3.0, 4.0),
    }
    return tiff(noise((2, 2, 6, 7), np.uint16), imagej=True, resolution=(2.5, 4), metadata=metadata)


def test_imagej_follows_the_policy():
    with opened(imagej()) as source, opened(saved_as(stored(imagej(), metadata="all"))) as back:
        np.testing.assert_equal(back.imagej_metadata, source.imagej_metadata)
    safe = stored(imagej())
    assert "free-form text, paths" in safe.notes[0]
    with opened(saved_as(safe)) as back:
        assert "Info" not in back.imagej_metadata
        assert back.imagej_metadata["Labels"] == ["a", "b", "", "d"]
    with opened(saved_as(stored(imagej(), metadata="none"))) as back:
        assert not {"Labels", "LUTs"} & back.imagej_metadata.keys()
        assert (back.imagej_metadata["spacing"], back.series[0].axes) == (0.5, "ZCYX")
        assert back.pages.first.resolution == (2.5, 4)


def test_one_band_of_imagej():
    for picture in stored(imagej(), frame=3), band(stored(imagej()), 3):
        with opened(saved_as(picture)) as back:
            found = back.imagej_metadata
            assert (back.series[0].axes, back.pages.first.resolution) == ("YX", (2.5, 4))
        assert (found["unit"], found["Labels"], found["Ranges"]) == ("um", "d", (3, 4))
        assert_same(found["LUTs"], noise((2, 3, 256))[1])


OME = """<?xml version="1.0" encoding="UTF-8"?>
<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:5ec2e7">
<Experimenter ID="Experimenter:0" LastName="secret"/>
<Instrument ID="Instrument:0"><Detector ID="Detector:0" Model="X" SerialNumber="secret"/>
</Instrument>
<Image ID="Image:0" Name="D:\\secret\\a.czi"><ExperimenterRef ID="Experimenter:0"/>
<Description>secret</Description><InstrumentRef ID="Instrument:0"/>
<Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" SizeX="7" SizeY="6" SizeC="2" SizeZ="1"
 SizeT="1" PhysicalSizeX="0.3" PhysicalSizeXUnit="µm">
<Channel ID="Channel:0:0" Name="DAPI"/>
<Channel ID="Channel:0:1" Name="GFP" EmissionWavelength="509"/>
<TiffData IFD="1" FirstC="0"><UUID FileName="secret.tif">urn:uuid:5ec2e7</UUID></TiffData>
<TiffData IFD="0" FirstC="1"><UUID FileName="secret.tif">urn:uuid:5ec2e7</UUID></TiffData>
<Plane TheC="0" TheZ="0" TheT="0" DeltaT="1"/><Plane TheC="1" TheZ="0" TheT="0" DeltaT="2"/>
</Pixels><AnnotationRef ID="Annotation:0"/></Image>
<StructuredAnnotations><TagAnnotation ID="Annotation:0"><Value>secret</Value></TagAnnotation>
</StructuredAnnotations></OME>"""
PLANES = noise((2, 6, 7))


def ome(text=OME):
    return tiff(PLANES[::-1], description=text.encode(), metadata=None, photometric="minisblack")


def ome_pixels(data):
    with opened(data) as file:
        return file.asarray(), tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]


@pytest.mark.parametrize("text", [OME, OME.replace(' UUID="urn:uuid:5ec2e7"', "")])
@pytest.mark.parametrize("policy", ["safe", "all", "none"])
def test_ome_follows_the_policy(text, policy):
    data = saved_as(stored(ome(text), metadata=policy))
    values, pixels = ome_pixels(data)
    assert_same(values, PLANES)
    assert (pixels["PhysicalSizeXUnit"], pixels["Channel"][1]["EmissionWavelength"]) == ("µm", 509)
    assert (b"GFP" in data) == (policy != "none")
    for private in b"secret", b"ExperimenterRef", b"AnnotationRef":
        assert (private in data) == (policy == "all")
    assert b"5ec2e7" not in data or policy == "all"


def test_one_band_of_ome():
    for picture in stored(ome(), frame=1), band(stored(ome()), 1):
        values, pixels = ome_pixels(saved_as(picture))
        assert_same(values, PLANES[1])
        assert (pixels["SizeC"], pixels["Channel"]["Name"]) == (1, "GFP")
        assert (pixels["Plane"]["TheC"], pixels["Plane"]["DeltaT"]) == (0, 2)


def test_one_file_of_an_ome_set_gives_its_own_pages():
    picture = stored(ome(OME.replace("5ec2e7</UUID>", "0</UUID>", 1)))
    assert_same(picture.to_array(), PLANES[::-1])
    assert "OME" in picture.notes[0]
    assert b"secret" not in saved_as(picture)


def test_tifffiles_description_follows_the_policy():
    fields = {"exposure": 2, "run": {"operator": "secret", "gain": 3}, "raw": ["/home/secret/a"]}
    with opened(saved_as(stored(tiff(noise((6, 7)), metadata=fields)))) as back:
        assert back.shaped_metadata == (
            {"shape": [6, 7], "axes": "YX", "exposure": 2, "run": {"gain": 3}},
        )


def test_calibration_decides_the_default_format():
    pixels = noise((6, 7))
    assert default_suffix(*facts(stored(tiff(pixels, imagej=True)))) == ".png"
    assert default_suffix(*facts(stored(tiff(pixels, resolution=(300, 300))))) == ".png"
    picture = stored(tiff(pixels, resolution=(1e7, 1e7), resolutionunit="centimeter"))
    with opened(saved_as(picture)) as back:
        assert (back.pages.first.resolution, back.pages.first.resolutionunit) == ((1e7, 1e7), 3)
    assert output_format(".png", *facts(picture)).notes(picture) == (
        "left out of the PNG: pixel size; .tif keeps all",
    )


@pytest.mark.parametrize(
    ("name", "value", "private"),
    [
        ("OBSERVER", "the observer", True),
        ("PR_INV_L", "the proposer", True),
        ("SERIALNO", "12", True),
        ("NOTE", "~/data", True),
        ("NOTE", r"\\server\share", True),
        ("NOTE", "night/raw.fits", True),
        ("NOTE", "observer@example.org", True),
        ("OBSERVER_DISTANCE", "1.5e11", False),
        ("SERIALBIN", "2", False),
        ("PIXSCALE", "0.2 arcsec/pixel", False),
        ("FLUX", "erg/s/cm**2/A", False),
        ("DATE", "22/12/90", False),
        ("SEE", "https://example.org/a/b.html", False),
    ],
)
def test_which_fields_are_private(name, value, private):
    assert bool(private_field(name, value)) == private


@pytest.mark.parametrize("kind", [*SCIENCE_NAMES, "pages"])
@pytest.mark.parametrize("value", [7, "<", [[]], {"units": [], "image": 1, "planar": 1, "1": 1}])
def test_damaged_science_gives_a_file_or_one_line(kind, value):
    picture = replace(stored(noise((3, 6, 7))), metadata=Metadata(science={kind: value}))
    for attempt in (
        lambda: saved_as(picture),
        lambda: one_band(picture.metadata, picture.layout.stack, 1),
    ):
        try:
            assert attempt()
        except ImageError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("text", ["saved to /home/secret/a.tif", "<Settings name='secret'/>"])
def test_an_instruments_description_follows_the_policy(text):
    data = tiff(noise((5, 6, 7)), description=text, metadata=None)
    assert b"secret" not in saved_as(stored(data))
    assert "description" in stored(data).notes[0]
    assert b"secret" in saved_as(stored(data, metadata="all"))
