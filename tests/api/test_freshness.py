"""An old archive counts as up to date only if it keeps the bound that is asked for now."""

import numpy as np
import pytest

from pcacompress import EncodeSettings, encode_file
from pcacompress.api.freshness import archive_fault
from tests.formats.maps import geotiff
from tests.measurements import cube


@pytest.mark.parametrize("scale", [0.1, 1, 3, 10])
def test_a_tighter_bound_on_bands_that_have_a_scale(folder, scale):
    def set_scales(dataset):
        dataset.scales = [scale] * dataset.count

    (folder / "a.tif").write_bytes(geotiff(cube(3, sigma=200, dtype=np.int16), set_scales))
    encode_file("a.tif", settings=EncodeSettings(max_error=50))
    assert archive_fault("a.npz", "a.tif", EncodeSettings(max_error=50)) is None
    assert "error bound" in archive_fault("a.npz", "a.tif", EncodeSettings(max_error=20))


@pytest.mark.parametrize(
    ("used", "asked", "is_up_to_date"),
    [
        ("0,2,2", "0,2,2", True),
        ("0,2,2", "1,2,3", True),
        ("0,2,2", 2, True),
        ("0,2,2", "2,2,0", False),
        ("0,1%,2", "0,1%,2", True),
        ("0,1%,2", "0,2,1%", False),
        (2, "2,3,2", True),
        (2, "2,1,9", False),
    ],
)
def test_a_bound_for_each_band(folder, used, asked, is_up_to_date):
    np.save("a.npy", cube(3, sigma=200, dtype=np.int16))
    encode_file("a.npy", settings=EncodeSettings(max_error=used))
    assert (
        archive_fault("a.npz", "a.npy", EncodeSettings(max_error=asked)) is None
    ) == is_up_to_date
