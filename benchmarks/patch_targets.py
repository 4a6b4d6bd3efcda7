"""Measure how near the patch codec, tuned for PSNR, comes to its targets, and how long it takes.

Usage: python benchmarks/patch_targets.py FOLDER
"""

import io
import statistics
import sys
from pathlib import Path

import numpy as np
from patch_speed import timed
from PIL import Image

import pcacompress

TARGETS = {"max_size": (12_000, 50_000, 150_000), "psnr": (30, 38)}


def measure_search(pixels, option, target):
    """The margin to the target, and the time as a multiple of a plain encode's at that quality."""
    archive, searching = timed(lambda: pcacompress.encode(pixels, tune="psnr", **{option: target}))
    quality = pcacompress.archive_info(io.BytesIO(archive)).quality
    _, plain = timed(lambda: pcacompress.encode(pixels, quality=quality, tune="psnr"))
    if option == "max_size":
        return 100 * (1 - len(archive) / target), searching / plain
    return pcacompress.psnr(pixels, pcacompress.decode(archive)) - target, searching / plain


if __name__ == "__main__":
    pictures = [np.asarray(Image.open(path)) for path in sorted(Path(sys.argv[1]).glob("*.png"))]
    pcacompress.encode(pictures[0], tune="psnr")  # loads the model
    for option, targets in TARGETS.items():
        found = [
            measure_search(pixels, option, target) for pixels in pictures for target in targets
        ]
        spares, ratios = zip(*found, strict=True)
        unit = "% under" if option == "max_size" else " dB over"
        print(
            f"{option} {targets}: {min(spares):.3f} to {max(spares):.3f}{unit}; "
            f"{statistics.mean(ratios):.2f}x a plain encode, {max(ratios):.2f}x at worst"
        )
