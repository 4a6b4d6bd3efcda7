"""Compare how much added noise is left by eight components of plain PCA and by eight of MNF.

Usage: python benchmarks/row_mnf.py CUBE.npy

The cube is (bands, height, width). 15 of its bands get noise with a standard deviation of 500.
"""

import sys

import numpy as np

from pcacompress import decode, encode

clean, random = np.load(sys.argv[1]).astype(np.float32), np.random.default_rng(0)
noisy, spoilt = clean.copy(), random.choice(len(clean), 15, replace=False)
noisy[spoilt] += random.normal(0, 500, noisy[spoilt].shape)
for name, cube in ("without added noise", clean), ("with it", noisy):
    for mnf in False, True:
        archive = encode(cube, 8, mnf=mnf, band_axis=0)
        error = np.sqrt(np.mean(np.square(decode(archive) - clean)))
        print(f"{name}, mnf={mnf}: RMS error {error:.1f} in {len(archive):,} bytes")
