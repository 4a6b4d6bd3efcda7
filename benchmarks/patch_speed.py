"""The patch codec at its default quality, beside AVIF and JPEG 2000 at the same PSNR.

Usage: python benchmarks/patch_speed.py PICTURE...

Times are medians, in one process, from pixels in memory to bytes in memory and back.
"""

import io
import statistics
import sys
import time

import numpy as np
from PIL import Image
from rate_distortion import jpeg2000

import pcacompress
from pcacompress.measure.peers import AVIF

REPEATS = 5


def pillow_codec(image, file_format, options):
    def encode():
        file = io.BytesIO()
        image.save(file, file_format, **options)
        return file.getvalue()

    return encode, lambda data: np.asarray(Image.open(io.BytesIO(data)))


def avif_at(image, decibels):
    """The lowest quality that reaches the PSNR."""
    low, high = 0, 100
    while low < high:
        middle = (low + high) // 2
        encode, decode = pillow_codec(image, "AVIF", {"quality": middle, **AVIF.options})
        reached = pcacompress.psnr(np.asarray(image), decode(encode())) >= decibels
        low, high = (low, middle) if reached else (middle + 1, high)
    return pillow_codec(image, "AVIF", {"quality": low, **AVIF.options})


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def race(path):
    image = Image.open(path).convert("RGB")
    pixels = np.asarray(image)
    codecs = {"patch PCA": (lambda: pcacompress.encode(pixels), pcacompress.decode)}
    decibels = pcacompress.psnr(pixels, pcacompress.decode(pcacompress.encode(pixels)))
    codecs["AVIF"] = avif_at(image, decibels)
    codecs["JPEG 2000"] = pillow_codec(image, "JPEG2000", jpeg2000(decibels))
    runs = {name: [] for name in codecs}
    for _ in range(REPEATS):  # They take turns, so they share any noise.
        for name, (encode, decode) in codecs.items():
            data, encoding = timed(encode)
            decoded, decoding = timed(decode, data)
            runs[name].append((len(data), pcacompress.psnr(pixels, decoded), encoding, decoding))
    medians = {
        name: list(map(statistics.median, zip(*rows, strict=True))) for name, rows in runs.items()
    }
    print(f"{path}, {image.width}x{image.height}")
    for name, (size, psnr, encoding, decoding) in medians.items():
        times = f"encode {encoding:.3f} s  decode {decoding:.3f} s"
        print(f"  {name:10} {size:9,} B {psnr:6.2f} dB  {times}")
    return medians


if __name__ == "__main__":
    results = [race(path) for path in sys.argv[1:]]
    for job, column, peer in (
        ("encoding", 2, "AVIF"),
        ("decoding", 3, "JPEG 2000"),
        ("decoding", 3, "AVIF"),
    ):
        ratios = [result["patch PCA"][column] / result[peer][column] for result in results]
        print(f"{job}: {statistics.mean(ratios):.2f}x {peer}'s time; {max(ratios):.2f}x at worst")
