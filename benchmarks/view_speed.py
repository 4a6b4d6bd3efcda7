"""Measure how quickly a reduced picture decodes, and how quickly the viewer shows a large folder.

Usage: python benchmarks/view_speed.py PICTURE...

Decoding times are the least processor time of several runs on one thread. The folder holds copies
of the first picture's archive, and its times are by the clock, in the Chromium on the PATH.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from timeit import repeat

from playwright.sync_api import sync_playwright

import pcacompress
from pcacompress.system.threads import single_thread

COPIES, PER_FOLDER = 2000, 100
# Scripts that become true when the tiles, the visible thumbnails, and all the facts have arrived.
STAGES = (
    "document.querySelector('.tile')?.offsetTop > 0",
    """[...document.querySelectorAll('.tile')].slice(0, 50)
        .every((tile) => tile.querySelector('img') || tile.offsetTop > innerHeight)""",
    "document.querySelector('#grid').ariaBusy === 'false'",
)


def decode_time(archive, max_side=None):
    decode = partial(pcacompress.decode, archive, max_side=max_side)
    with single_thread():
        return min(repeat(decode, timer=time.process_time, number=1, repeat=7))


def print_decoding(name, archive):
    info = pcacompress.archive_info(archive)
    width, height, full = info.layout.width, info.layout.height, decode_time(archive)
    shares = [f"{decode_time(archive, max(width, height) // n) / full:.0%}" for n in (4, 8)]
    cells = name, f"{width}x{height}", f"{info.bits_per_pixel:.2f}", f"{1000 * full:.0f} ms"
    print("|", " | ".join([*cells, *shares]), "|")


def print_visit(name, browser, top):
    command = [sys.executable, "-m", "pcacompress", "view", top / "album", "--no-browser"]
    environment = {**os.environ, "XDG_CACHE_HOME": str(top / "cache")}
    tab, start = browser.new_page(viewport={"width": 1280, "height": 800}), time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            times, start = [time.perf_counter() - start], time.perf_counter()
            tab.goto(url)
            for stage in STAGES:
                while not tab.evaluate(stage):
                    time.sleep(0.02)
                times.append(time.perf_counter() - start)
        finally:
            tab.close()
            server.terminate()
    print("|", " | ".join([name, *(f"{seconds:.2f} s" for seconds in times)]), "|")


def main(paths):
    archives = [pcacompress.encode(path, quality=75) for path in paths]
    print("| Picture | Size | Bits per pixel | Full decode | A quarter | An eighth |")
    for path, archive in zip(paths, archives, strict=True):
        print_decoding(Path(path).name, archive)
    print("\n| Visit | Server starts | Tiles | Visible thumbnails | All dates and keywords |")
    with tempfile.TemporaryDirectory() as top, sync_playwright() as driver:
        for number in range(COPIES):
            folder = Path(top, "album", str(number // PER_FOLDER))
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.npz").write_bytes(archives[0])
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for name in "First", "Second":
            print_visit(name, browser, Path(top))


if __name__ == "__main__":
    main(sys.argv[1:])
