"""Measure how near row PCA comes to `max_size` and `psnr` targets, over a folder of photos.

Usage: python benchmarks/row_targets.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from pcacompress import decode, encode, psnr

SIZES = (5_000, 12_000, 50_000, 200_000)
FLOORS = (22, 30, 38, 48)


def main(folder):
    photos = [np.asarray(Image.open(path)) for path in sorted(Path(folder).glob("*.png"))]
    for most in SIZES:
        under = [1 - len(encode(one, max_size=most, method="rows")) / most for one in photos]
        print(f"max_size={most}: from {min(under):.1%} to {max(under):.1%} under")
    for least in FLOORS:
        over = [psnr(one, decode(encode(one, psnr=least, method="rows"))) - least for one in photos]
        print(f"psnr={least}: from {min(over):.3f} to {max(over):.3f} dB over")


if __name__ == "__main__":
    main(*sys.argv[1:])
