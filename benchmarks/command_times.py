"""Measure the time and the peak memory of every command, for each size and type of picture.

Usage: python benchmarks/command_times.py PHOTO MEGAPIXELS [TYPE,...] [JOB,...]

PHOTO is cropped or tiled to the size. The types are grey, rgb, rgba and 16-bit.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from row_speed import OURS, run

JOBS = {
    "encode": "encode in.tif -o default.npz",
    "decode": "decode default.npz",
    "info": "info default.npz",
    "-q 10": "encode in.tif -q 10 -o low.npz",
    "decode -q 10": "decode low.npz",
    "-q 95": "encode in.tif -q 95 -o high.npz",
    "decode -q 95": "decode high.npz",
    "--max-size": "encode in.tif --max-size 2% -o size.npz",
    "--psnr": "encode in.tif --psnr 38 -o psnr.npz",
    "-k 10": "encode in.tif -k 10 -o few.npz",
    "-k 400": "encode in.tif -k 400 -o many.npz",
    "decode -k 400": "decode many.npz",
    "sweep": "sweep in.tif",
    "slider": "sweep in.tif -o in.html",
    "components": "components in.tif",
    "spectrum": "spectrum in.tif",
    "compare": "compare in.tif",
}


def write_picture(photo, megapixels, kind):
    source = np.asarray(Image.open(photo).convert("RGB"))
    height = round((megapixels * 0.75e6) ** 0.5)
    extra = (
        (0, max(height - len(source), 0)),
        (0, max(height * 4 // 3 - source.shape[1], 0)),
        (0, 0),
    )
    pixels = np.pad(source, extra, "wrap")[:height, : height * 4 // 3]
    if kind == "grey":
        pixels = pixels[..., 1]
    elif kind == "16-bit":
        pixels = pixels.sum(2, dtype=np.uint16) * np.uint16(85)
    elif kind == "rgba":
        pixels = np.dstack([pixels, np.uint8(255) * (pixels[..., 1] > 20)])
    tifffile.imwrite("in.tif", pixels, extrasamples=["unassalpha"] if kind == "rgba" else None)


def run_job(job):
    force = [] if job == "info" else ["--force"]
    return run([*OURS, *JOBS[job].split(), *force])


def main(photo, megapixels, kinds="grey,rgb,rgba,16-bit", jobs=""):
    photo, jobs = Path(photo).resolve(), jobs.split(",") if jobs else list(JOBS)
    print("| Picture |", " | ".join(jobs), "|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for kind in kinds.split(","):
            # In another process, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_picture, photo, float(megapixels), kind).result()
            runs = [run_job(job) for job in jobs]
            cells = (f"{seconds:.1f} s, {memory / 1e6:.0f} MB" for seconds, memory in runs)
            print(f"| {megapixels} MP {kind} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
