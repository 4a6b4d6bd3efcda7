"""The attributes that xarray gets from a GeoTIFF's header."""

import numpy as np
import pytest

from pcacompress.formats.header_labels import header_labels
from pcacompress.formats.read import read_picture
from tests.formats.maps import geotiff

MOLLWEIDE_ON_4326 = (
    'PROJCS["ours",GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]],'
    'PROJECTION["Mollweide"],PARAMETER["central_meridian",0],UNIT["metre",1]]'
)


@pytest.mark.parametrize(
    ("crs", "expected"),
    [
        ("EPSG:4326", "EPSG:4326"),
        ("EPSG:32631", "EPSG:32631"),
        ("+proj=moll +datum=WGS84", None),
        pytest.param(MOLLWEIDE_ON_4326, None, id="Mollweide on EPSG:4326"),
        ("+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84", None),
    ],
)
def test_a_projected_map_never_gets_the_code_of_its_geographic_crs(crs, expected):
    science = read_picture(geotiff(np.ones((1, 8, 9), "i2"), crs=crs)).metadata.science
    assert header_labels(science, {}, {"y": 8, "x": 9}).attributes.get("crs") == expected


def test_a_user_defined_projection_without_a_key_for_its_code_gets_no_crs():
    projected_model, on_wgs_84 = [1024, 0, 1, 1], [2048, 0, 1, 4326]
    science = {"geotiff": {"34735": [1, 1, 0, 2, *projected_model, *on_wgs_84]}}
    assert "crs" not in header_labels(science, {}, {"y": 8, "x": 9}).attributes
