"""Large cubes, made by tiling a small one with fresh noise: the commands, and reading parts.

python benchmarks/large_cube.py CUBE FOLDER MEGABYTES...
"""

import io
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import pcacompress
from pcacompress.formats.read import read_picture

JOBS = {
    "encode (exact)": "encode cube.npy -o exact.npz -f",
    "decode (exact)": "decode exact.npz -o back.npy -f",
    "encode --max-error 1%": "encode cube.npy --max-error 1% -f",
    "decode": "decode cube.npz -o back.npy -f",
    "decode to TIFF": "decode cube.npz -o back.tif -f",
    "decode --frame 7": "decode cube.npz --frame 7 -o band.tif -f",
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
    """Seconds, and peak bytes on Linux."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "pcacompress", *job.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, job
    return time.perf_counter() - start, usage.ru_maxrss * 1024


class CountingFile(io.FileIO):
    count = 0

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        return data


def timed(path, job, repeats):
    """The best time, and the share of the file that is read, with nothing in the cache."""
    times = []
    for _ in range(repeats):
        with CountingFile(path) as file:
            start = time.perf_counter()
            job(pcacompress.open(file))
            times.append(time.perf_counter() - start)
    return min(times), file.count / path.stat().st_size


def print_parts(path):
    with pcacompress.open(path) as cube:
        # The window lies across a corner, where it touches four chunks.
        top, left = (3 * side - 32 for side in cube.chunks[1:])
        cube[:, 0, 0], cube.components(1)  # loads the compiled loops
    parts = {
        "open": lambda cube: None,
        "one spectrum": lambda cube: cube[:, top, left],
        "a 64x64 window": lambda cube: cube[:, top : top + 64, left : left + 64],
        "band 7": lambda cube: cube[7],
        "band 100": lambda cube: cube[100],
        "three score images": lambda cube: cube.components(3),
    }
    whole = timed(path, np.asarray, 2)[0]
    print(f"  the whole array: {whole:.2f} s")
    for name, job in parts.items():
        seconds, share = timed(path, job, 3)
        shares = f"{seconds / whole:.1%} of that time, {share:.1%} of the file"
        print(f"  {name}: {1000 * seconds:.1f} ms, {shares}")


if __name__ == "__main__":
    source, folder = read_picture(sys.argv[1]).colour, Path(sys.argv[2])
    for size in map(int, sys.argv[3:]):
        write_cube(source, size, folder / "cube.npy")
        print(f"{size:,} MB")
        for name, job in JOBS.items():
            seconds, peak = run(job, folder)
            print(f"  {name}: {seconds:.1f} s, {peak / 1e6:.0f} MB", flush=True)
            for output in folder.glob("back.*"):
                output.unlink()
        for name in "exact.npz", "cube.npz":
            print(f"  {name}: {(folder / name).stat().st_size / 1e6:,.1f} MB")
    print_parts(folder / "cube.npz")
