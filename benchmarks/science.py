"""Scientific images and cubes against SZ3, SPERR, JPEG-LS, JPEG XL and PCA with JPEG 2000.

python benchmarks/science.py [--table NAME]... FILE...

Sizes are whole files, made from the bare array. Times are the best of several turns in one process.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import imagecodecs
import numpy as np

import pcacompress
from pcacompress.formats.read import read_picture
from pcacompress.measure.science_peers import BOUNDED, SZ3, PcaJpeg2000, as_floats, as_samples
from pcacompress.samples.infill import fill
from pcacompress.search import seek
from pcacompress.system.threads import limited_threads

SHARES, TIMED_SHARES, RMS_SHARES = (1e-4, 1e-3, 1e-2), (1e-3, 1e-2), (0.002, 0.006)
TIMED_FROM, CHUNK_SIDE = 1_000_000, 32
FIELDS = {
    *("indian_pines", "jasper_ridge", "era_wind", "era5_temperature", "cam_temperature"),
    *("hybrid_height", "ostia_monthly", "vorticity", "fmri"),
}
"""The cubes and fields that have a table and a mean of their own."""
SPECTRA = "indian_pines", "jasper_ridge", "landsat7"
"""The cubes on which remote sensing's usual method is tried."""


@dataclass
class Data:
    name: str
    planes: np.ndarray
    """(bands, height, width)"""

    @classmethod
    def read(cls, path):
        """Of a NIfTI series, only the first volume, as it lies in the file."""
        picture = read_picture(path)
        planes, cube = picture.colour.transpose(2, 0, 1), picture.layout.cube
        if cube and cube.axes.endswith("ZT"):
            planes = planes[:: cube.shape[-1]].transpose(0, 2, 1)
        if picture.masked:
            planes = np.where(picture.masked.mask.transpose(2, 0, 1), np.nan, planes)
        if (nodata := picture.metadata.nodata_in(planes.dtype)) and planes.dtype.kind == "f":
            planes = np.where(planes == nodata, np.nan, planes)
        return cls(path.name.split(".")[0], np.ascontiguousarray(planes))

    def filled(self):
        """With NaN filled in smoothly, for the peers."""
        planes = self.planes.copy()
        fill(planes, np.isnan(planes))
        return planes

    def span(self):
        return float(np.ptp(np.nanpercentile(self.planes, [1, 99])))

    def bound(self, share):
        bound = share * self.span()
        return bound if self.planes.dtype.kind == "f" else max(int(bound), 1)

    def peer(self, peer, bound):
        """Its two functions. Its output is rounded, so integers get nearly half a level more."""
        floats, theirs = as_floats(self.filled()), bound + 0.499 * (self.planes.dtype.kind != "f")
        return partial(peer.encode, floats, theirs), lambda data: peer.decode(data, floats)

    def own(self, **options):
        return partial(ours, self.planes, **options), pcacompress.decode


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


def heading(title, *cells):
    print(f"\n## {title}\n")
    row(*cells)
    print("|" + "---|" * len(cells))


def pair(numbers, digits=2):
    return " / ".join(f"{number:.{digits}f}" for number in numbers)


def sizes(everything, turns):
    """Bytes, and how many times as large the smaller of SZ3's and SPERR's files is."""
    for title, are_fields in ("Cubes and fields", True), ("Other data", False):
        heading(title, "Data", *(f"{share:.2%}" for share in SHARES))
        leads = []
        for data in (one for one in everything if (one.name in FIELDS) == are_fields):
            cells = []
            for bound in map(data.bound, SHARES):
                archive = ours(data.planes, max_error=bound)
                errors = np.abs(pcacompress.decode(archive) - data.planes.astype(float))
                assert np.nanmax(errors) <= bound
                best = min(len(data.peer(peer, bound)[0]()) for peer in BOUNDED.values())
                leads.append(best / len(archive))
                cells.append(f"{len(archive):,} ({leads[-1]:.2f})")
            row(data.name, *cells)
        if leads:
            print(f"\nGeometric mean {math.exp(np.log(leads).mean()):.2f}, least {min(leads):.2f}")


def random_field(shape, slope, seed=1):
    """Gaussian noise whose spectrum falls with this power of the frequency. Steeper is smoother."""
    axes = np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij", sparse=True)
    frequency = np.sqrt(sum(np.square(axis) for axis in axes))
    spectrum = np.fft.fftn(np.random.default_rng(seed).normal(size=shape))
    field = np.fft.ifftn(spectrum / (frequency + 0.02) ** slope).real
    return (field / field.std()).astype(np.float32)


def synthetic(everything, turns):
    """Random fields, from rough to very smooth: the better peer's size over ours."""
    shares = (*SHARES, 0.05)
    heading("Synthetic fields", "Field", *(f"{share:.2%}" for share in shares))
    for name, planes in {
        "Rough volume": random_field((60, 128, 128), 1.8),
        "Smooth volume": random_field((100, 100, 100), 3),
        "Very smooth volume": random_field((100, 100, 100), 6),
        "Rough image": random_field((1, 1000, 1000), 2),
        "Very smooth image": random_field((1, 1000, 1000), 6),
        "One long row": random_field((1, 1, 500_000), 5),
        "4,000 planes of 12x12": random_field((4000, 12, 12), 5),
        "90% saturated": np.clip(8 * random_field((20, 200, 200), 5), -1, 1),
    }.items():
        data, leads = Data(name, planes), []
        for bound in map(data.bound, shares):
            best = min(len(data.peer(peer, bound)[0]()) for peer in BOUNDED.values())
            leads.append(f"{best / len(ours(planes, max_error=bound)):.2f}")
        row(name, *leads)


def speed(everything, turns):
    heading("Speed", "Data", "Bound", "Ours, ms", "SZ3, ms", "Our time over SZ3's")
    timed = [data for data in everything if data.planes.size >= TIMED_FROM]
    deepest = max(everything, key=lambda data: data.planes.size)
    chunk = np.ascontiguousarray(deepest.planes[:, :CHUNK_SIDE, :CHUNK_SIDE])
    for data in *timed, Data("x".join(map(str, chunk.shape)) + " chunk", chunk):
        for share in TIMED_SHARES:
            bound = data.bound(share)
            found = race({"ours": data.own(max_error=bound), "SZ3": data.peer(SZ3, bound)}, turns)
            own, theirs = (1e3 * times for _, _, times in found.values())
            row(data.name, f"{share:.1%}", pair(own, 1), pair(theirs, 1), pair(own / theirs))


def lossless(everything, turns):
    """The peers take integers band by band. JPEG XL has its usual effort, 7."""
    heading("Lossless", "Data", "Ours", "JPEG-LS", "JPEG XL", "Ours, MB/s", "JPEG-LS, MB/s")
    for data in everything:
        planes, codecs, peers = data.planes, {"ours": data.own(lossless=True)}, ["", ""]
        unsigned = planes.view(f"u{planes.itemsize}")
        if planes.dtype.kind != "f":
            codecs["JPEG-LS"] = (
                lambda planes=unsigned: list(map(imagecodecs.jpegls_encode, planes)),
                lambda files: list(map(imagecodecs.jpegls_decode, files)),
            )
        found = race(codecs, turns)
        archive, decoded, _ = found["ours"]
        assert decoded.tobytes() == planes.tobytes()
        if "JPEG-LS" in found:
            jpeg_xl = [imagecodecs.jpegxl_encode(one, lossless=True, effort=7) for one in unsigned]
            peers = [f"{sum(map(len, files)):,}" for files in (found["JPEG-LS"][0], jpeg_xl)]
        rates = [pair(planes.nbytes / 1e6 / times, 0) for _, _, times in found.values()]
        row(data.name, f"{len(archive):,}", *peers, *[*rates, ""][:2])


def threads(everything, turns):
    """On the largest data set. Dask gives each chunk a thread, as the pool does here."""
    data = max(everything, key=lambda one: one.planes.size)
    encode, decode = data.own(max_error=data.bound(0.01))

    def within(count, function, *arguments):
        with limited_threads(count):
            return function(*arguments)

    def pooled(count, function, items):
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(lambda item: within(1, function, *item), items))

    heading("Threads", "Work", "Two threads over one")
    whole = {n: (partial(within, n, encode), partial(within, n, decode)) for n in (1, 2)}
    chunks = {
        n: (
            partial(pooled, n, encode, [()] * 4),
            lambda files, n=n: pooled(n, decode, zip(files)),
        )
        for n in (1, 2)
    }
    for name, codecs in (data.name, whole), ("Four such chunks in a pool", chunks):
        found = race(codecs, turns)
        row(name, pair(found[1][2] / found[2][2]))


def start(everything, turns):
    """Whole commands on a small piece of the largest data set, from an empty cache."""
    data = max(everything, key=lambda one: one.planes.size)
    heading("Starting", "Command", "First run, s", "Later runs, s")
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "cube.npy"), data.planes[:, :CHUNK_SIDE, :CHUNK_SIDE])
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}

        def seconds(command):
            begun, arguments = (
                time.perf_counter(),
                [sys.executable, "-m", "pcacompress", *command.split()],
            )
            subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, check=True)
            return time.perf_counter() - begun

        for command in (
            "encode cube.npy --max-error 1% -f",
            "decode cube.npz -o back.npy -f",
            "info cube.npz",
        ):
            first, *later = (seconds(command) for _ in range(1 + turns))
            row(f"`{command.split()[0]}`", f"{first:.2f}", f"{min(later):.2f}")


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


def rms(everything, turns):
    """Cubes under --psnr, at an RMS error that is a share of the range."""
    titles = "Data", "RMS error", "Ours", "PCA + JPEG 2000", "SPERR", "Against PCA + JPEG 2000"
    heading("At equal RMS error", *titles)
    for data in (one for one in everything if one.name in SPECTRA):
        for share in RMS_SHARES:
            sizes = rms_sizes(data.filled(), share * data.span())
            row(
                data.name,
                f"{share:.1%}",
                *(f"{n:,}" for n in sizes),
                f"{sizes[0] / sizes[1] - 1:+.1%}",
            )


TABLES = {
    table.__name__: table for table in (sizes, synthetic, speed, lossless, threads, start, rms)
}


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--table", "tables", multiple=True, type=click.Choice(TABLES), help="[default: all]")
@click.option("--turns", default=7, show_default=True)
def main(paths, tables, turns):
    everything = list(map(Data.read, paths))
    for name in tables or TABLES:
        TABLES[name](everything, turns)


if __name__ == "__main__":
    main()
