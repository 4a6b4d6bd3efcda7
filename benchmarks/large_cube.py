"""Time and peak memory of the commands on large cubes, made by tiling a small one with fresh noise.

python benchmarks/large_cube.py CUBE FOLDER MEGABYTES...
"""

import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from pcacompress.formats.read import read_picture

JOBS = {
    "encode": "encode cube.npy -f",
    "decode": "decode cube.npz -o back.tif -f",
    "decode --frame 7": "decode cube.npz --frame 7 -o band.tif -f",
    "encode --lossless": "encode cube.npy --lossless -f --quiet",
    "encode -k 20": "encode cube.npy -k 20 -f --quiet",
}


def write_cube(small, megabytes, path):
    side = math.isqrt(megabytes * 10**6 // (small.shape[2] * small.itemsize))
    random = np.random.default_rng(0)
    header = {
        "descr": small.dtype.str,
        "fortran_order": False,
        "shape": (small.shape[2], side, side),
    }
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for band in small.transpose(2, 0, 1):
            tiled = np.pad(band, [(0, side - size) for size in band.shape], "symmetric")
            file.write((tiled + random.integers(0, 8, tiled.shape, small.dtype)).tobytes())


def run(job, folder):
    """Seconds, seconds of all threads together, and peak bytes on Linux."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "pcacompress", *job.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, job
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


if __name__ == "__main__":
    source, folder = read_picture(sys.argv[1]).colour, Path(sys.argv[2])
    for size in map(int, sys.argv[3:]):
        write_cube(source, size, folder / "cube.npy")
        for name, job in JOBS.items():
            seconds, busy, peak = run(job, folder)
            print(
                f"{size} MB, {name}: {seconds:.1f} s ({busy:.1f} s busy), {peak / 1e6:.0f} MB",
                flush=True,
            )
