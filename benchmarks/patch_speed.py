"""Time the patch codec against AVIF, WebP and JPEG 2000.

It runs at its default quality. 10-bit AVIF and WebP are set to the same SSIMULACRA 2, and JPEG 2000
to the same PSNR. Times are medians, in one process, from pixels in memory to bytes in memory and
back. The ratios depend on the number of cores, which `taskset` can limit.
"""

import io
import time
from functools import partial

import click
import numpy as np
from PIL import Image
from rate_distortion import Jpeg2000

import pcacompress
from pcacompress.measure.peers import AVIF, WEBP
from pcacompress.metrics.ssimulacra import ssimulacra2

OURS = "patch PCA"


def opened(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def at_score(peer, pixels, score):
    """A peer's encoder at the quality that gives about this score, and its decoder."""
    encode, tried = partial(peer.encode, pixels), (65, 88)
    scores = [ssimulacra2(pixels, opened(encode(quality))) for quality in tried]
    quality = np.polyval(np.polyfit(scores, tried, 1), score).clip(0, peer.highest_quality)
    return partial(encode, round(quality)), opened


def timed(function, *args, clock=time.perf_counter):
    start = clock()
    return function(*args), clock() - start


def race(pixels, repeats, clock):
    encode = partial(pcacompress.encode, pixels, quality=75)
    ours = pcacompress.decode(encode())
    score = ssimulacra2(pixels, ours)
    codecs = {
        OURS: (encode, pcacompress.decode),
        "AVIF": at_score(AVIF["perceptual"], pixels, score),
        "WebP": at_score(WEBP, pixels, score),
        "JPEG 2000": (partial(Jpeg2000().encode, pixels, pcacompress.psnr(pixels, ours)), opened),
    }
    runs, found = {name: [] for name in codecs}, {}
    for _ in range(repeats):  # The codecs take turns, so that any load on the machine affects all.
        for name, (encode, decode) in codecs.items():
            data, encoding = timed(encode, clock=clock)
            decoded, decoding = timed(decode, data, clock=clock)
            runs[name].append((encoding, decoding))
            found[name] = len(data), decoded
    medians = {name: 1000 * np.median(times, 0) for name, times in runs.items()}
    for name, (size, decoded) in found.items():
        quality = f"{pcacompress.psnr(pixels, decoded):.2f} dB, {ssimulacra2(pixels, decoded):.1f}"
        times = "encode {:.2f} ms  decode {:.2f} ms".format(*medians[name])
        ratios = "ours takes {:.2f}x and {:.2f}x".format(*medians[OURS] / medians[name])
        print(f"  {name:10} {size:9,} B  {quality}  {times}  {ratios}")


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
@click.option("--side", type=int, help="Reduce each picture to a square of this side.")
@click.option("--repeats", default=7, show_default=True)
@click.option("--cpu-time", is_flag=True, help="Count the processor's time, not the clock's.")
def main(paths, side, repeats, cpu_time):
    for path in paths:
        image = Image.open(path).convert("RGB")
        image = image.resize((side, side)) if side else image
        print(f"{path}, {image.width}x{image.height}")
        race(np.asarray(image), repeats, time.process_time if cpu_time else time.perf_counter)


if __name__ == "__main__":
    main()
