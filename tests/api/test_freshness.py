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
