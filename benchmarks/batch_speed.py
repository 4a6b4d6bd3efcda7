"""Time encoding a folder of 1,000 mixed pictures, some damaged, on one core and on two.

It needs Linux. Usage: python benchmarks/batch_speed.py PHOTOS [COUNT]
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

KINDS = (("RGB", ".jpg"), ("RGB", ".png"), ("L", ".png"), ("RGBA", ".webp"), ("I;16", ".tif"))
BAD_EVERY = 47  # one file in this many is cut short


def make_folder(photos, folder, count):
    """Write crops of 64 to 320 pixels a side to ten subfolders, and cut some of the files short."""
    chance = random.Random(0)
    sources = [Image.open(path).convert("RGB") for path in sorted(Path(photos).glob("*.png"))]
    for number in range(count):
        mode, suffix = KINDS[number % len(KINDS)]
        left, top = chance.randint(0, 190), chance.randint(0, 190)
        width, height = chance.randint(64, 320), chance.randint(64, 320)
        crop = chance.choice(sources).crop((left, top, left + width, top + height))
        path = folder / str(number // 100 % 10) / f"{number}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        (crop.convert("L") if mode == "I;16" else crop).convert(mode).save(path)
        if number % BAD_EVERY == 0:
            path.write_bytes(path.read_bytes()[:300])


def timed(folder, output, count):
    """The seconds that the whole process takes when it may run on `count` cores."""
    cores = sorted(os.sched_getaffinity(0))[:count]
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "pcacompress", "encode", folder, "-o", output],
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    seconds = time.perf_counter() - start
    print(f"{count} of the cores: {seconds:.1f} s; {result.stdout.splitlines()[-1]}")
    shutil.rmtree(output)
    return seconds


def main(photos, count=1000):
    with tempfile.TemporaryDirectory() as scratch:
        folder, output = Path(scratch, "in"), Path(scratch, "out")
        make_folder(photos, folder, int(count))
        print(f"{timed(folder, output, 1) / timed(folder, output, 2):.2f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
