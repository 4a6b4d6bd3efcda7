"""Compute a vegetation index straight from an archive, on a Dask cluster.

Usage: python examples/ndvi.py ARCHIVE RED NEAR_INFRARED OUTPUT.npy

The archive holds a cube, and RED and NEAR_INFRARED are the numbers of two of its bands, from 0.
Each worker opens the archive by its path, and decodes only the chunks that it is given.
"""

import sys

import dask.array as da
import numpy as np
from dask.distributed import Client

import pcacompress

if __name__ == "__main__":
    path, red_band, infrared_band, output = sys.argv[1:]
    with (
        Client(n_workers=2, threads_per_worker=1, dashboard_address=None),
        pcacompress.open(path) as archive,
    ):
        cube = da.from_array(archive, chunks=archive.chunks)
        band_axis = next(axis for axis, letter in enumerate(archive.axes) if letter not in "YX")
        red, infrared = (
            da.take(cube, int(band), band_axis).astype(np.float32)
            for band in (red_band, infrared_band)
        )
        ndvi = ((infrared - red) / (infrared + red)).compute()
    np.save(output, ndvi)
    print(f"The mean NDVI is {np.nanmean(ndvi):.3f}")
