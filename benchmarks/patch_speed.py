"""The patch codec at its default quality, beside AVIF at the same SSIMULACRA 2 and JPEG 2000 at
the same PSNR.

Usage: python benchmarks/patch_speed.py PICTURE...

Times are medians, in one process, from pixels in memory to bytes in memory and back.
"""

import io
import statistics
import sys
import time
from functools import partial

import numpy as np
from PIL import Image
from rate_distortion import Jpeg2000

import pcacompress
from pcacompress.measure.peers import AVIF
from pcacompress.samples.ssimulacra import ssimulacra2
from pcacompress.system.threads import single_thread

REPEATS = 7
ONE_CORE = "one core"


def opened(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def avif_at(pixels, score):
    """The encoder at the quality that gives about this score."""
    encode, tried = partial(AVIF["perceptual"].encode, pixels), (60, 80)
    scores = [ssimulacra2(pixels, opened(encode(quality))) for quality in tried]
    return partial(encode, round(np.polyval(np.polyfit(scores, tried, 1), score).clip(0, 100)))


def on_one_core(data):
    with single_thread():
        return pcacompress.decode(data)


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def race(path):
    pixels = np.asarray(Image.open(path).convert("RGB"))
    archive = pcacompress.encode(pixels)
    ours = pcacompress.decode(archive)
    codecs = {
        "patch PCA": (partial(pcacompress.encode, pixels), pcacompress.decode),
        ONE_CORE: (lambda: archive, on_one_core),
        "AVIF": (avif_at(pixels, ssimulacra2(pixels, ours)), opened),
        "JPEG 2000": (partial(Jpeg2000().encode, pixels, pcacompress.psnr(pixels, ours)), opened),
    }
    runs, found = {name: [] for name in codecs}, {}
    for _ in range(REPEATS):  # They take turns, so they share any noise.
        for name, (encode, decode) in codecs.items():
            data, encoding = timed(encode)
            decoded, decoding = timed(decode, data)
            runs[name].append((encoding, decoding))
            found[name] = len(data), decoded
    medians = {name: np.median(times, 0) for name, times in runs.items()}
    print(f"{path}, {pixels.shape[1]}x{pixels.shape[0]}")
    for name, (size, decoded) in found.items():
        quality = f"{pcacompress.psnr(pixels, decoded):.2f} dB, {ssimulacra2(pixels, decoded):.1f}"
        times = "encode {:.3f} s  decode {:.3f} s".format(*medians[name])
        print(f"  {name:10} {size:9,} B  {quality}  {times}")
    return medians


if __name__ == "__main__":
    results = [race(path) for path in sys.argv[1:]]
    for job, column, peer in (
        ("encoding", 0, "AVIF"),
        ("decoding", 1, "JPEG 2000"),
        ("decoding", 1, "AVIF"),
        ("decoding", 1, ONE_CORE),
    ):
        ratios = [result["patch PCA"][column] / result[peer][column] for result in results]
        print(f"{job}: {statistics.mean(ratios):.2f}x {peer}'s time; {max(ratios):.2f}x at worst")
