"""Write a cube to Zarr under an error bound on a Dask cluster, and read it back.

Usage: python examples/dask_cube.py OUTPUT.zarr

It needs the `zarr` extra and Dask. Give `Client` a scheduler's address to go beyond one machine.
"""

import sys

import dask.array as da
import numpy as np
import zarr
from dask.distributed import Client

from pcacompress import ZarrCodec

BANDS, SIDE, TILE, BOUND = 64, 256, 128, 10


def synthetic_cube():
    """Make a cube of three materials, mixed differently in each pixel, plus sensor noise."""
    random = da.random.default_rng(0)
    spectra = 900 * np.cos(np.outer(np.linspace(0, 3, BANDS), [1, 2, 3]))
    shares = random.random((3, SIDE, SIDE), chunks=(3, TILE, TILE))
    noise = random.normal(0, 5, (BANDS, SIDE, SIDE), chunks=(BANDS, TILE, TILE))
    return (4000 + da.tensordot(spectra, shares, 1) + noise).astype(np.uint16)


if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        cube = synthetic_cube()
        store = zarr.create_array(
            sys.argv[1],
            shape=cube.shape,
            dtype=cube.dtype,
            chunks=(BANDS, TILE, TILE),  # A chunk with all the bands gives PCA the most to work on.
            serializer=ZarrCodec(max_error=BOUND, write_once=True),
            compressors=None,
        )
        da.to_zarr(cube, store)
        worst = abs(da.from_zarr(sys.argv[1]).astype(int) - cube).max().compute()
    print(f"{cube.nbytes / store.nbytes_stored():.1f} times smaller, largest error {worst}")
