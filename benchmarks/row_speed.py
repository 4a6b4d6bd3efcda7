"""Time row PCA's commands against the scripts in row_peers.py, each as a whole process.

Usage: python benchmarks/row_speed.py PHOTO [JOB...]

The jobs are encode, variants, variance, decode, sweep, growth and help; by default all run.
PHOTO is a colour JPEG of about 12 MP. Needs the test extra, and Linux or macOS.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

OURS = [sys.executable, "-m", "pcacompress"]
PEER = [sys.executable, str(Path(__file__).with_name("row_peers.py").resolve())]
JOBS = ["encode", "decode", "variants", "variance", "sweep", "growth", "help"]
QUIETLY = ["--force", "--quiet"]


def run(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak memory in bytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def medians(commands: list[list[str]], repeats: int) -> list[tuple[float, float]]:
    """Each command's median time and peak memory.

    They take turns, so any load affects all alike.
    """
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    return [
        (statistics.median(seconds for seconds, _ in runs), max(memory for _, memory in runs))
        for runs in zip(*rounds, strict=True)
    ]


def race(label: str, ours: list[str], peer: list[str], repeats: int) -> None:
    (mine, memory), (theirs, their_memory) = medians([OURS + ours + QUIETLY, PEER + peer], repeats)
    print(
        f"{label:28} {mine:6.2f} s {memory / 1e6:5.0f} MB   "
        f"script {theirs:6.2f} s {their_memory / 1e6:5.0f} MB   {theirs / mine:5.1f}x"
    )


def write_sizes(photo: str) -> int:
    """Write the photo at a quarter of its pixels, and tiled to ten times as many."""
    with Image.open(photo) as image:
        image.reduce(2).save("small.jpg", quality=90)
        large = Image.new("RGB", (image.width * 10 // 3, image.height * 3))
        for index in range(12):
            # The tiles must differ, or the large picture would have the rank of the small one.
            tile = image.rotate(index * 2)
            large.paste(tile, (index % 4 * image.width, index // 4 * image.height))
        large.save("large.jpg", quality=85)
    return large.width * large.height


def write_cube(photo: str) -> None:
    """Write a cube of 200 noisy bands, mixed from parts of the photo, as large as a 12 MP photo."""
    random = np.random.default_rng(0)
    with Image.open(photo) as image:
        parts = np.asarray(image.resize((1500, 480))).reshape(4, 120, 1500, 3)
    scores = parts.transpose(0, 3, 1, 2).reshape(12, 360, 500).astype(np.float32)
    cube = np.tensordot(random.random((200, 12), np.float32), scores, 1)
    cube += random.standard_normal(cube.shape, np.float32) * random.uniform(2, 50, (200, 1, 1))
    np.save("cube.npy", (cube + 500).astype(np.uint16))


def variants(photo: str) -> None:
    for source, options, peer in (
        (photo, "-k 40 --block 16", ["block"]),
        (photo, "-k 10 --block 8", ["block", "8", "10"]),
        (photo, "-k 100,10,10 --colour ycbcr", ["ycbcr"]),
        (photo, "-k 40 --colour grey", ["grey"]),
        ("cube.npy", "-k 8 --mnf", ["mnf"]),
    ):
        ours = ["encode", source, *options.split(), "-o", "a.npz"]
        race(options, ours, [peer[0], source, "b.npz", *peer[1:]], repeats=3)


def growth(photo: str, pixels: int) -> None:
    for job, sources, options in (
        ("encode", (photo, "large.jpg"), ["-k", "40"]),
        ("decode", ("base.npz", "large.npz"), []),
    ):
        suffix = ".npz" if job == "encode" else ".png"
        commands = [
            [*OURS, job, source, *options, "-o", name + suffix, *QUIETLY]
            for source, name in zip(sources, ("base", "large"), strict=True)
        ]
        (base, _), (large, memory) = medians(commands, repeats=3)
        print(
            f"{job} at {pixels / 1e6:.0f} MP: {large:.2f} s, {large / base:.1f}x the time, "
            f"{memory / pixels:.1f} bytes per pixel"
        )


def main(photo: str, jobs: list[str]) -> None:
    # In another process, because a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        large_pixels = pool.submit(write_sizes, photo).result()
        pool.submit(write_cube, photo).result()
    encode = ["encode", photo, "-k", "40", "-o", "a.npz"], ["encode", photo, "b.npz"]
    if "encode" in jobs or "decode" in jobs:
        race("encode -k 40", *encode, repeats=5)
    if "decode" in jobs:
        race("decode", ["decode", "a.npz"], ["decode", "b.npz", "b.png"], repeats=3)
    if "variants" in jobs:
        variants(photo)
    if "variance" in jobs:
        ours = ["encode", photo, "--variance", "0.95", "-o", "a.npz"]
        race("encode --variance 0.95", ours, ["variance", photo, "b.npz"], repeats=1)
    if "sweep" in jobs:
        for label, source, repeats in ("sweep, quarter size", "small.jpg", 3), ("sweep", photo, 1):
            race(label, ["sweep", source, "-o", "a.png"], ["sweep", source, "b.png"], repeats)
    if "growth" in jobs:
        growth(photo, large_pixels)
    if "help" in jobs:
        print(f"--help: {medians([[*OURS, '--help']], repeats=9)[0][0]:.3f} s")


if __name__ == "__main__":
    path = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(path, sys.argv[2:] or JOBS)
