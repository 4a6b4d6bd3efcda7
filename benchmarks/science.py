"""Scientific frames and cubes against SZ3, SPERR, JPEG XL, PNG and PCA with JPEG 2000.

python benchmarks/science.py bounded|lossless|rms FILE...

Sizes are whole files, made from the bare array. Times are the best of several turns in one process.
"""

import math
import time
from pathlib import Path

import click
import imagecodecs
import numpy as np

import pcacompress
from pcacompress.formats.read import read_picture
from pcacompress.measure.science_peers import BOUNDED, PcaJpeg2000, as_floats, as_samples
from pcacompress.picture.reference import Reference
from pcacompress.samples.search import seek

SHARES, RMS_SHARES = (0.003, 0.01, 0.04), (0.002, 0.006)
files = click.argument("paths", nargs=-1, required=True, type=Path)
turns_option = click.option("--turns", default=5, show_default=True)


def load(path):
    """(bands, height, width) samples, the same with NaN filled in smoothly for the peers, and the
    range from the 1st to the 99th percentile."""
    picture = read_picture(path)
    planes = np.ascontiguousarray(picture.colour.transpose(2, 0, 1))
    filled = np.where(np.isnan(planes), Reference.of(picture).colour.transpose(2, 0, 1), planes)
    return planes, filled, np.ptp(np.nanpercentile(planes, [1, 99]))


def ours(planes, **options):
    if len(planes) == 1:
        return pcacompress.encode(planes[0], **options)
    return pcacompress.encode(planes, band_axis=0, **options)


def race(codecs, turns):
    """Each codec's file, what it decodes to, and its best times. They take turns."""
    results = {}
    for _ in range(turns):
        for name, (encode, decode) in codecs.items():
            start = time.perf_counter()
            data = encode()
            middle = time.perf_counter()
            decoded = decode(data)
            times = np.array([middle - start, time.perf_counter() - middle])
            results[name] = data, decoded, np.minimum(times, results.get(name, [times])[-1])
    return results


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    row(*cells)
    print("|" + "---|" * len(cells))


def ratios(own, other):
    return " / ".join(f"{ratio:.2f}" for ratio in own / other)


@click.group(help=__doc__)
def main():
    pass


def bounded_race(planes, filled, bound, turns):
    # A peer's output is rounded too, so for integers it gets nearly half a level more.
    floats, theirs = as_floats(filled), bound + 0.499 * (planes.dtype.kind != "f")
    codecs = {"ours": (lambda: ours(planes, max_error=bound), pcacompress.decode)}
    for name, peer in BOUNDED.items():
        codecs[name] = (
            lambda p=peer: p.encode(floats, theirs),
            lambda d, p=peer: p.decode(d, floats),
        )
    return race(codecs, turns)


@main.command()
@files
@turns_option
def bounded(paths, turns):
    """At 0.3, 1 and 4% of the range. Times are ours over the peer's, to encode and to decode."""
    heading("Data", "Bound", "Ours", "SZ3", "SPERR", "Best over ours", "Time, SPERR", "Time, SZ3")
    leads = []
    for path in paths:
        planes, filled, span = load(path)
        for share in SHARES:
            bound = share * span if planes.dtype.kind == "f" else max(int(share * span), 1)
            found = bounded_race(planes, filled, bound, turns)
            assert np.nanmax(np.abs(found["ours"][1] - planes.astype(float))) <= bound
            sizes = [len(data) for data, _, _ in found.values()]
            leads.append(min(sizes[1:]) / sizes[0])
            times = (ratios(found["ours"][2], found[name][2]) for name in ("SPERR", "SZ3"))
            row(path.stem, f"{share:.1%}", *(f"{n:,}" for n in sizes), f"{leads[-1]:.2f}", *times)
    print(f"\nGeometric mean: {1 - math.exp(-np.log(leads).mean()):.1%} smaller")


@main.command()
@files
def lossless(paths):
    """Integer data against JPEG XL at effort 7 and PNG at level 9, band by band."""
    heading("Data", "Ours", "Codec", "JPEG XL", "PNG", "Against JPEG XL")
    for path in paths:
        planes = load(path)[0]
        if planes.dtype.kind == "f":
            continue
        archive, unsigned = ours(planes, lossless=True), planes.view(f"u{planes.itemsize}")
        assert np.array_equal(pcacompress.decode(archive).reshape(planes.shape), planes)
        jxl = sum(len(imagecodecs.jpegxl_encode(p, lossless=True, effort=7)) for p in unsigned)
        png = sum(len(imagecodecs.png_encode(plane, level=9)) for plane in unsigned)
        codec = pcacompress.archive_info(archive).details["codec"]
        row(
            path.stem,
            f"{len(archive):,}",
            codec,
            f"{jxl:,}",
            f"{png:,}",
            f"{len(archive) / jxl - 1:+.1%}",
        )


def size_at(run, planes, wanted):
    """The bytes at which `run(setting)`, which gives bytes and samples, has this RMS error."""

    def attempt(setting):
        size, decoded = run(setting)
        return size, math.log(wanted / (np.sqrt(np.mean(np.square(decoded - planes))) + 1e-30))

    return seek(attempt, 2 * wanted, (wanted / 100, wanted * 100), -0.7, 0.004)


def rms_sizes(planes, wanted):
    floats, exact, recipe = as_floats(planes), planes.astype(float), PcaJpeg2000(planes)
    peak = read_picture(planes, pcacompress.ReadSettings(band_axis=0)).layout.peak

    def sperr(bound):
        data = imagecodecs.sperr_encode(floats, 20 * math.log10(np.ptp(floats) / bound), "psnr")
        return len(data), as_samples(imagecodecs.sperr_decode(data), planes)

    own = len(ours(planes, psnr=20 * math.log10(peak / wanted)))
    return own, size_at(lambda e: recipe.run(e)[::2], exact, wanted), size_at(sperr, exact, wanted)


@main.command()
@files
def rms(paths):
    """Cubes under --psnr, at an RMS error of 0.2 and 0.6% of the range."""
    heading("Data", "RMS error", "Ours", "PCA + JPEG 2000", "SPERR", "Against PCA + JPEG 2000")
    for path in paths:
        _, planes, span = load(path)
        for share in RMS_SHARES:
            sizes = rms_sizes(planes, share * span)
            row(
                path.stem,
                f"{share:.1%}",
                *(f"{n:,}" for n in sizes),
                f"{sizes[0] / sizes[1] - 1:+.1%}",
            )


if __name__ == "__main__":
    main()
