"""Measure the patch codec's BD-rate against other codecs: its change in size at equal quality.

Usage: python benchmarks/rate_distortion.py FOLDER [--tune psnr] [--control cosines.npz]

Butteraugli needs libjxl's `butteraugli_main` on the path, and is left out without it.
"""

import hashlib
import io
import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click
import imagecodecs
import numpy as np
import PIL
from matplotlib.figure import Figure
from PIL import Image
from scipy.interpolate import PchipInterpolator

from pcacompress.archive import header_for, write_archive
from pcacompress.formats.read import read_picture
from pcacompress.measure.peers import AVIF, JPEG, JPEG_XL, WEBP
from pcacompress.metrics.error import psnr, ssim
from pcacompress.metrics.ssimulacra import ssimulacra2
from pcacompress.patch import decoder, encoder
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.models import before_shipped, shipped_models
from pcacompress.system.threads import single_thread

OURS, CONTROL = "patch PCA", "cosine control"
VERSIONS = PIL.__version__, imagecodecs.__version__
QUALITIES = {
    "perceptual": (16, 32, 55, 75, 91),
    "psnr": (1, 8, 16, 25, 37, 50, 63, 75, 84, 92, 100),
}


def butteraugli(original, decoded, _):
    """Minus the log of its 3-norm, so that more is better."""
    if not shutil.which("butteraugli_main"):
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "a.ppm"), Path(folder, "b.ppm")
        for path, pixels in zip(paths, (original, decoded), strict=True):
            Image.fromarray(pixels.repeat(3 // pixels.shape[2], 2)).save(path)
        output = subprocess.check_output(
            ["butteraugli_main", *paths, "--pnorm", "3"], stderr=subprocess.DEVNULL
        )
    return -np.log(float(output.split()[-1]) + 1e-9)


def ssim_decibels(original, decoded, peak):
    return -10 * np.log10(1 - ssim(original, decoded, peak) + 1e-12)


MEASURES = {
    # By tuning and name: the measure, and the range that a BD-rate covers.
    "perceptual": {
        "SSIMULACRA 2": (lambda original, decoded, _: ssimulacra2(original, decoded), (50, 85)),
        "Butteraugli, -log of the 3-norm": (butteraugli, (-0.8, 0.4)),
    },
    "psnr": {"PSNR, dB": (psnr, (28, 40)), "Luma SSIM, dB": (ssim_decibels, (7, 20))},
}


@dataclass(frozen=True)
class Jpeg2000:
    """A peer whose quality is a PSNR, and which takes 16 bits too."""

    def encode(self, pixels, decibels):
        file, options = io.BytesIO(), {"quality_mode": "dB", "quality_layers": [decibels]}
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.save(file, "JPEG2000", irreversible=True, mct=1, **options)
        return file.getvalue()

    def decode(self, data, like):
        return np.asarray(Image.open(io.BytesIO(data))).reshape(like.shape)


def slower(peer):
    return replace(peer, options={**peer.options, "speed": 4})


PEERS = {
    "perceptual": {
        "JPEG": (JPEG, (15, 35, 70, 88, 97)),
        "WebP": (WEBP, (10, 45, 80, 92, 99)),
        "JPEG XL": (JPEG_XL, (20, 55, 78, 88, 94)),
        "AVIF": (AVIF["perceptual"], (28, 46, 62, 77, 90)),
        "AVIF speed 4": (slower(AVIF["perceptual"]), (28, 52, 73, 90)),
    },
    "psnr": {
        "JPEG": (JPEG, (2, 5, 10, 18, 30, 50, 70, 82, 90, 95, 98)),
        "WebP": (WEBP, (0, 3, 10, 25, 50, 75, 85, 92, 98)),
        "JPEG 2000": (Jpeg2000(), (22, 25, 28, 31, 34, 37, 40, 43, 46, 50, 60)),
        "AVIF": (AVIF["psnr"], (0, 8, 18, 30, 42, 54, 66, 76, 85, 93)),
        "AVIF speed 4": (slower(AVIF["psnr"]), (0, 14, 34, 54, 74, 90)),
    },
}


def point(size, picture, decoded, tune):
    """One point of a curve: the size in bytes, and then each measure of quality."""
    measures = [measure for measure, _ in MEASURES[tune].values()]
    return size, *(float(f(picture.colour, decoded, picture.layout.peak)) for f in measures)


def peer_curve(picture, tune, peer, qualities):
    for quality in qualities:
        data = peer.encode(picture.colour, quality)
        yield point(len(data), picture, peer.decode(data, picture.colour), tune)


def own_curve(picture, tune, models):
    layout, light = picture.layout, Light() if tune == "perceptual" else None
    for quality in QUALITIES[tune]:
        payload = encoder.encode(
            picture.colour, layout, quality, models=models, light=light
        ).payload
        archive = write_archive(header_for(picture, "patch", quality), payload=payload)
        yield point(len(archive), picture, decoder.decode(payload, layout, models=models), tune)


def kept(cache, key, make):
    """Load a curve from the cache, or else make it and save it there."""
    path = cache and cache / f"{hashlib.sha256(key).hexdigest()}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    curve = list(make())
    if path:
        path.write_text(json.dumps(curve))
    return curve


def curves_of(path, tune, peers, control, cache):
    """Every codec's points for one picture. Metadata is dropped, since the peers get none."""
    picture = read_picture(read_picture(path).colour)
    with single_thread():
        curves = {OURS: list(own_curve(picture, tune, shipped_models()))}
        if control:
            curves[CONTROL] = list(own_curve(picture, tune, before_shipped(control.read_bytes())))
        for name in peers:
            key = path.read_bytes() + repr((tune, PEERS[tune][name], VERSIONS)).encode()
            curves[name] = kept(cache, key, partial(peer_curve, picture, tune, *PEERS[tune][name]))
    return curves


def rising(points, column):
    """The quality and log bytes of each point that is better than every smaller one."""
    sizes, quality = np.array(sorted(points))[:, [0, column]].T
    keep = np.isfinite(quality) & (quality > np.maximum.accumulate(np.r_[-np.inf, quality[:-1]]))
    return quality[keep], np.log(sizes[keep])


def gap(points, reference, column, limits):
    """The mean difference in log bytes where both curves cover the limits, or NaN."""
    both = [rising(curve, column) for curve in (points, reference)]
    low = max(limits[0], *(quality.min(initial=np.inf) for quality, _ in both))
    high = min(limits[1], *(quality.max(initial=-np.inf) for quality, _ in both))
    if high <= low:
        return np.nan
    own, other = (PchipInterpolator(*curve).integrate(low, high) for curve in both)
    return (own - other) / (high - low)


def report(curves, ranges, each):
    print("| Against |", " | ".join(ranges), "| Worst picture, by the first |\n|---|---|---|---|")
    for name in list(next(iter(curves.values())))[1:]:
        gaps = [
            np.array([gap(one[OURS], one[name], column, limits) for one in curves.values()])
            for column, limits in enumerate(ranges.values(), 1)
        ]
        means = " | ".join(f"{np.expm1(np.nanmean(found)):+.1%}" for found in gaps)
        shown = range(len(curves)) if each else [np.nanargmax(gaps[0])]
        note = "; ".join(f"{list(curves)[at]}, {np.expm1(gaps[0][at]):+.0%}" for at in shown)
        if missing := np.isnan(gaps[0]).sum():
            note += f" ({missing} not comparable)"
        print(f"| {name} | {means} | {note} |")


def draw(curves, ranges, areas, path):
    """The geometric mean, over the pictures, of the bits per pixel that each quality takes."""
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    for column, (axes, measure) in enumerate(zip(figure.subplots(1, 2), ranges, strict=True), 1):
        levels = np.linspace(*ranges[measure], 60)
        for name in next(iter(curves.values())):
            found = [rising(one[name], column) for one in curves.values()]
            if all(len(quality) > 1 for quality, _ in found):
                sizes = np.exp(
                    [PchipInterpolator(*curve)(levels, extrapolate=False) for curve in found]
                )
                rates = np.exp(np.log(8 * sizes / np.array(areas)[:, None]).mean(0))
                axes.plot(rates, levels, label=name, linewidth=2.5 if name == OURS else 1.2)
        axes.set(xlabel="bits per pixel", ylabel=measure)
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="lower right")
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--tune", type=click.Choice(list(PEERS)), default="perceptual", show_default=True)
@click.option("--peer", "peers", multiple=True, help="By default, all but AVIF speed 4.")
@click.option("--control", type=Path, help="A model file trained with --cosines.")
@click.option("--plot", type=Path, default="rate_distortion.png", show_default=True)
@click.option("--cache", type=Path, help="A folder that keeps the peers' results between runs.")
@click.option("--each", is_flag=True, help="Give each picture's BD-rate, not just the worst.")
@click.option("--range", "limits", nargs=2, type=float, help="Another range for the first measure.")
def main(folder, tune, peers, control, plot, cache, each, limits):
    peers = peers or list(PEERS[tune])[:-1]
    if unknown := set(peers) - set(PEERS[tune]):
        raise click.UsageError(f"{unknown.pop()} is not one of {', '.join(PEERS[tune])}")
    ranges = {name: own for name, (_, own) in MEASURES[tune].items()}
    first = next(iter(ranges))
    ranges[first] = limits or ranges[first]
    paths = sorted(
        path for path in folder.iterdir() if path.suffix.lower() in Image.registered_extensions()
    )
    if cache:
        cache.mkdir(exist_ok=True)
    with ProcessPoolExecutor() as pool:
        work = partial(curves_of, tune=tune, peers=peers, control=control, cache=cache)
        curves = dict(zip((path.name for path in paths), pool.map(work, paths), strict=True))
    report(curves, ranges, each)
    default = [one[OURS][QUALITIES[tune].index(75)][1] for one in curves.values()]
    print(f"At quality 75, {first}: {min(default):.1f} to {max(default):.1f}", end="; ")
    print(f"the mean is {np.mean(default):.1f}")
    draw(curves, ranges, [np.prod(Image.open(path).size) for path in paths], plot)


if __name__ == "__main__":
    main()
