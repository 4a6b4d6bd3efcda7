"""Write and read example GeoTIFFs with GDAL, which shares no code with our reader."""

import warnings

from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile
from rasterio.rpc import RPC
from rasterio.transform import Affine

PLACE = {"crs": "EPSG:32631", "transform": Affine(30, 1, 5e5, 2, -30, 1e5)}
TERMS = [0.5] * 20
RPCS = RPC(1, 2, 3, 4, TERMS, TERMS, 5, 6, 7, 8, TERMS, TERMS, 9, 10, 1, 1)


def geotiff(pixels, edit=lambda dataset: None, driver="GTiff", **options):
    """A GeoTIFF's bytes, from (bands, H, W). `edit` is called with the open, filled dataset."""
    count, height, width = pixels.shape
    options = {"dtype": pixels.dtype, **PLACE, **options}
    with MemoryFile() as file:
        with file.open(driver, width, height, count, **options) as out:
            out.write(pixels)
            edit(out)
        return file.read()


def values_of(data, **options):
    with warnings.catch_warnings(), MemoryFile(data) as file:
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with file.open(**options) as dataset:
            return dataset.read()


def by_gdal(data):
    """What GDAL finds in a file, in a form that can be compared."""
    with MemoryFile(data) as file, file.open() as dataset:
        names = "crs transform dtypes colorinterp descriptions scales offsets units rpcs"
        return {name: getattr(dataset, name) for name in names.split()} | {
            "values": dataset.read().tobytes(),
            "masks": dataset.read_masks().tobytes(),
            "nodata": str(dataset.nodata),
            "tags": [  # tifffile always writes a resolution, if only of 1 in no unit
                {name: text for name, text in dataset.tags(index).items() if "RESOL" not in name}
                for index in range(dataset.count + 1)
            ],
        }


def storage_of(data):
    """A file's tile sizes, compression and overviews, as GDAL reports them."""
    with MemoryFile(data) as file, file.open() as dataset:
        return dataset.block_shapes, dataset.tags(ns="IMAGE_STRUCTURE"), dataset.overviews(1)


def describe_bands(dataset):
    dataset.descriptions = [f"band <{index}> in µm" for index in dataset.indexes]
    dataset.scales, dataset.units = dataset.indexes, ["W/m2/sr"] * dataset.count
    dataset.rpcs = RPCS
    for index in dataset.indexes:
        dataset.update_tags(index, wavelength=400 + index)
